"""The base of models that may begin their training as a VAE, and then drop its prior."""

import math
from collections.abc import Sequence
from typing import Any

import keras

from cyclekeras.backend import Seed, Tensor, as_number
from cyclekeras.conditionals.base import Conditional
from cyclekeras.conditionals.protocol import ConditionalFunction
from cyclekeras.cygen.baselines.vae import VAE
from cyclekeras.training import Schedule

DECODER_SLOWDOWN = 0.1
_STEPS_BETWEEN_LOOKS = 20


class PriorFree(VAE):
    """Trains as a `VAE` for the first part of `fit`, and on `prior_free_terms` from then on.

    A term is reported as 0 in the phase that lacks it. Evaluation uses the second phase.

    Args:
        pretraining: The share of training that is spent as a VAE. Unless `rates` names the
            decoder, it learns at a tenth of the rate afterwards.
    """

    def __init__(
        self, encoder: Conditional, decoder: Conditional, pretraining: float = 0.5, **kwargs: Any
    ) -> None:
        if not 0 <= pretraining < 1:
            raise ValueError(f"`pretraining` must be at least 0 and below 1, not {pretraining}.")
        super().__init__(encoder, decoder, **kwargs)
        self.pretraining = pretraining
        if pretraining and "decoder" not in self.rates:
            self.rates["decoder"] = Schedule([(pretraining, 1), (pretraining, DECODER_SLOWDOWN)])
        self.is_pretraining = pretraining > 0

    def prior_free_terms(
        self, decoder: ConditionalFunction, encoder: ConditionalFunction, x: Tensor, seed: Seed
    ) -> dict[str, Tensor]:
        raise NotImplementedError

    def loss_terms(self, data: Any, seed: Seed, training: bool) -> dict[str, Tensor]:
        if training and self.is_pretraining:
            terms = super().loss_terms(data, seed, training)
        else:
            x, labels = self._unpack(data)
            terms = self.prior_free_terms(*self.conditionals(labels, training), x, seed)
        return {name: terms.get(name, 0.0) for name in self.term_names}

    def make_train_function(self, force: bool = False) -> Any:
        """Compiles the step of the present phase only, so that neither pays for the other."""
        was_pretraining = self.is_pretraining
        # The margin covers the rounding of a progress that is summed in float32.
        self.is_pretraining = as_number(self.progress) < self.pretraining - 1e-6
        return super().make_train_function(force or self.is_pretraining != was_pretraining)

    def fit(self, *args: Any, callbacks: Sequence[Any] | None = None, **kwargs: Any) -> Any:
        return super().fit(*args, callbacks=[*(callbacks or []), _PhaseChange()], **kwargs)


class _PhaseChange(keras.callbacks.Callback):
    """Swaps the training step when pretraining ends. It looks seldom: on JAX, looking is slow."""

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._next_look = 0.0

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if batch < self._next_look:
            return
        model = self.model
        model.make_train_function()
        if not model.is_pretraining:
            self._next_look = math.inf
        elif per_step := as_number(model.progress_per_step):
            self._next_look = (
                batch + (model.pretraining - as_number(model.progress)) // per_step // 2
            )
        else:
            self._next_look = batch + _STEPS_BETWEEN_LOOKS
