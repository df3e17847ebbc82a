"""The joint distribution of a latent model's two conditionals: its chains and its density."""

import functools
import warnings
from typing import Any

import numpy as np
from keras import ops

from cyclekeras.backend import Seed, Tensor, as_number, as_seed, split_seed
from cyclekeras.backend.noise import draw, normal_like, seeds_for
from cyclekeras.cygen import density, inputs
from cyclekeras.cygen.mixture import FEWEST_ROWS, rows_to_fit
from cyclekeras.errors import InputError
from cyclekeras.io.frames import (
    as_frame,
    like_input,
)
from cyclekeras.samplers import Chains, Sampler, State

_TYPICAL_CODES = 512


class Joint:
    """The methods of `LatentModel` that draw from the joint or score under it."""

    def fit_mixture(self: Any, x: Any, labels: Any = None, sample_weight: Any = None) -> None:
        """Fits the start of sampling to the codes of an array, or of a pipeline's first rows."""
        batch = (
            self._as_batch(x, labels, sample_weight)
            if inputs.in_memory(x)
            else inputs.first_rows(x)
        )
        if batch is None:
            warnings.warn("The data is used up; call `fit_mixture` before `sample`.", stacklevel=2)
            return
        batch, weights = self.split_sample_weight(batch)
        scaled, indices = map(ops.convert_to_numpy, self._unpack(batch))
        weights = (
            None if weights is None else inputs.checked_weights(weights, len(scaled)).astype(float)
        )
        counts = np.bincount(
            indices, None if weights is None else weights > 0, self.mixture.classes
        )
        if counts.min() < FEWEST_ROWS:
            where = f"class {self.classes[counts.argmin()]!r}" if self.classes else "the data"
            raise InputError(f"{where} has {counts.min():.0f} rows; sampling needs {FEWEST_ROWS}")
        rows = rows_to_fit(indices, weights)
        ids = np.unique([hash(row.tobytes()) for row in scaled[rows]], return_inverse=True)[1]
        z = self._in_chunks("_draw_codes", scaled[rows], ops.convert_to_numpy(seeds_for(rows, 0)))
        self.mixture.fit(z, indices[rows], ids, np.bincount(indices, weights))
        self.mixture.tie_to(self.encoder)

    def require_start(self: Any, sampler: Sampler | None = None) -> None:
        """Refuse to sample from a mixture that training has left behind."""
        if (sampler or self.sampler).start != "mixture" or self.mixture.describes(self.encoder):
            return
        if self.mixture.fitted or as_number(self.progress):
            raise InputError(
                "the encoder has been trained since the sampler's start was fitted, as in a "
                "checkpoint; call `model.fit_mixture(x)` with the training rows first"
            )
        warnings.warn("Starting from noise: call `fit_mixture` first.", stacklevel=3)

    def sample(
        self: Any,
        count: int,
        seed: int | None = None,
        given: Any = None,
        sampler: Sampler | None = None,
    ) -> Any:
        """`count` new rows, or for classes `given`, an array of shape (len(given), count, ...).

        A model that was fitted on named columns gives a DataFrame, with any class as `label`.
        """
        x = self.sample_chains(count, seed, given, sampler).x
        if not self.columns:
            return x if given is None else x.reshape(-1, count, *self.row_shape)
        frame = as_frame(x, self.columns, "x")
        return frame if given is None else frame.assign(label=np.repeat(np.ravel(given), count))

    def sample_chains(
        self: Any,
        count: int,
        seed: int | None = None,
        given: Any = None,
        sampler: Sampler | None = None,
    ) -> Chains:
        """`sample`, with the code and the diagnostics of each chain, all as flat lists of rows."""
        sampler = sampler or self.sampler
        if count < 1:
            raise InputError(f"the count must be at least 1, not {count}")
        self._require_built()
        self.require_start(sampler)
        if given is None:
            labels = ops.convert_to_numpy(self.mixture.sample_labels(count, as_seed(seed)))
        else:
            labels = np.repeat(self.class_indices(given), count)
        return self._run_chains("_sample", sampler, labels, seed)

    def continue_chains(
        self: Any,
        x: Any,
        labels: Any = None,
        seed: int | None = None,
        sampler: Sampler | None = None,
    ) -> Chains:
        """`sample_chains`, with a chain that starts at each row of x."""
        scaled, indices = self.scaled_rows(x, labels)
        return self._run_chains("_continue", sampler or self.sampler, indices, seed, scaled)

    def log_density(
        self: Any, x: Any, labels: Any = None, draws: int = density.DRAWS, seed: int = 0
    ) -> Any:
        """log p(x), or log p(x | class), for each row in the data's units. Outliers score low.

        It is log p(x|z) - log q(z|x) + log p(z), averaged as a density over `draws` of z, with the
        fitted mixture for p(z). The less compatible the conditionals, the more it falls short.
        """
        if draws < 1:
            raise InputError(f"draws must be at least 1, not {draws}")
        self._require_built()
        self.require_start(Sampler(start="mixture"))
        rows = self.scaled_rows(x, labels)
        found = self._in_chunks("_log_density", *rows, copies=draws, noise=seed, draws=draws)
        return like_input(found, x, "log_density", ["log_density"])

    def _sample(self: Any, labels: Tensor, seed: Seed, sampler: Sampler) -> Chains:
        z_seed, x_seed, chain_seed = split_seed(seed, 3)
        z = self.mixture.sample(labels, z_seed)
        if sampler.start == "noise":
            z = normal_like(z, z_seed)
        x = draw(self.conditionals(labels)[0](z), x_seed)
        return self._walk(State(x, z), labels, chain_seed, sampler)

    def _continue(self: Any, x: Tensor, labels: Tensor, seed: Seed, sampler: Sampler) -> Chains:
        z_seed, chain_seed = split_seed(seed)
        return self._walk(State(x, self._draw_codes(x, z_seed)), labels, chain_seed, sampler)

    def _walk(self: Any, start: State, labels: Tensor, seed: Seed, sampler: Sampler) -> Chains:
        decoder, encoder = self.conditionals(labels)
        chains = sampler.run(decoder, encoder, start, seed, self._step_size(sampler))
        return chains if self.noisy_samples else chains._replace(x=decoder(chains.z).mean())

    def _step_size(self: Any, sampler: Sampler) -> Tensor:
        """From fixed draws of the mixture, so that no chain depends on the others."""
        if not sampler.fits_step_size:
            return sampler.step_size
        label_seed, z_seed = split_seed(0)
        labels = self.mixture.sample_labels(_TYPICAL_CODES, label_seed)
        z = self.mixture.sample(labels, z_seed)
        decoder, encoder = self.conditionals(labels)
        return sampler.suited_step_size(decoder, encoder, z)

    def _run_chains(
        self: Any, name: str, sampler: Sampler, labels: np.ndarray, seed: int | None, *x: np.ndarray
    ) -> Chains:
        seeds = ops.convert_to_numpy(seeds_for(labels, seed))
        xla = sampler.steps > 0 and self.gains_from_xla
        chains = self._in_chunks(name, *x, labels, seeds, sampler=sampler, jit_compile=xla)
        return chains._replace(x=self._restored(chains.x))

    def _log_density(self: Any, x: Tensor, labels: Tensor, noise: int, draws: int) -> Tensor:
        marginal = functools.partial(self.mixture.log_prob, labels=labels)
        decoder, encoder = self.conditionals(labels)
        found = density.log_density(decoder, encoder, marginal, x, as_seed(noise), draws)
        return found - (self.scaling.log_volume(self.row_shape) if self.scaling else 0.0)
