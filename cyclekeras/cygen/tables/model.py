"""The model of a table of mixed columns."""

import math
from collections.abc import Mapping
from typing import Any, override

import keras
import numpy as np
import pandas as pd
from keras import ops

from cyclekeras.backend import Seed, Tensor, register
from cyclekeras.backend.batched_calls import in_chunks
from cyclekeras.backend.noise import seeds_for
from cyclekeras.cygen.tables import frames, jobs, passes, plan
from cyclekeras.cygen.tables.columns.base import UNKNOWN
from cyclekeras.cygen.tables.network import RowNetwork
from cyclekeras.cygen.tables.sampling import TableSampler, draws
from cyclekeras.cygen.tables.schema import Schema, Values
from cyclekeras.cygen.tables.stopping import BestWeights, HeldOutStopping
from cyclekeras.errors import InputError
from cyclekeras.io.frames import as_frame
from cyclekeras.serving.endpoint import Endpoint
from cyclekeras.training.arguments import fit_arguments
from cyclekeras.training.model import Model
from cyclekeras.training.schedule import Schedule, rate_at

BINS = "bins of cells"
"""The key of a batch that `TableCyGen.prepare` has made."""

_CHUNK_ROWS = 1_024
_DROPOUT_COURSE = Schedule([(0.7, 1), (0.9, 0)])
"""A network that has only ever run with dropout draws some columns in the wrong shares."""


@register
class TableCyGen(Model):
    """A conditional for each column of a table, given any of the others.

        loss = - sum over columns j of log p(x_j | a random set of cells, and those before j)

    The conditionals share one network: known cells are encoded as a code, and a column is decoded
    from it. With no cell given, they multiply to the joint distribution, which is drawn from in
    one pass, as in NADE (Larochelle and Murray 2011). `TablePreset` suits the sizes to a table.

    Args:
        width: The size of a row's code.
        dropout: The share of the code that training drops. It falls to 0 toward the end.
        shrinkage: The factor on the weights' sum of squares in the loss.

    Example:
        >>> table = {"tree": ["oak", "elm"] * 20, "height": [30, 20] * 20}
        >>> model = ck.tables.TableCyGen(ck.tables.Schema.of(table), width=8)
        >>> model.compile("adam", run_eagerly=True)
        >>> _ = model.fit(table, epochs=1, verbose=0)
        >>> model.sample(2, seed=0, given={"tree": "elm"})["tree"].tolist()
        ['elm', 'elm']
    """

    term_names = ("nll",)

    def __init__(
        self,
        schema: Schema,
        width: int = 128,
        dropout: float = 0.1,
        shrinkage: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.schema, self.width, self.dropout, self.shrinkage = schema, width, dropout, shrinkage
        self.sampler = TableSampler()
        self.network = RowNetwork(schema, width, shrinkage, name="network")
        self.network.build((None, len(schema.fields)))
        self.best = BestWeights(self.network, name="best_weights")
        self.best.build((None, width))
        self.stopping: HeldOutStopping | None = None
        """Watches a `fit` on a pipeline, from which no rows can be held out."""
        self.built = True

    @property
    @override
    def parts(self) -> Mapping[str, Any]:
        return {"network": self.network}

    @property
    @override
    def exported_variables(self) -> list[keras.Variable]:
        return self.network.weights

    @override
    def loss_terms(self, data: Any, seed: Seed, training: bool) -> dict[str, Tensor]:
        bins, context = _bins_of(data), None
        if training:
            dropout = self.dropout * rate_at(_DROPOUT_COURSE, self.progress)
            context = passes.training_context(bins, self.width, dropout, seed)
        return {"nll": -ops.sum(passes.log_probs(self.network, bins, context), axis=1)}

    def call(self, inputs: Any) -> Tensor:
        return self.network(_bins_of(inputs))

    @override
    def fit(self, *args: Any, **kwargs: Any) -> Any:
        """As in Keras, on a DataFrame. `epochs` and `batch_size` default to what suits its size.

        A tenth of the rows, 2,000 at most, is held out unless you give validation rows. Training
        stops once their score is clearly worse than it was, and goes back to the weights before.
        """
        options, stopping = fit_arguments(args, kwargs), self.stopping
        if options.get("y") is not None or options.get("class_weight") is not None:
            raise InputError("a table has no y and no classes; make the label one of its columns")
        if _is_table(options.get("x")):
            options, stopping = self._planned(options)
        if stopping is None or stopping is not self.stopping:
            self.best.forget()
        listed = options.pop("callbacks", None) or []
        callbacks = [*getattr(listed, "callbacks", listed), *filter(None, [stopping])]
        return super().fit(callbacks=callbacks, **options)

    def prepare(self, table: Any) -> dict[str, np.ndarray]:
        """A table's rows as a batch for a `tf.data` pipeline or a generator."""
        return {BINS: self.schema.bins(self.schema.values(frames.as_rows(table)))}

    def sample(self, count: int, seed: int | None = None, given: Any = None) -> pd.DataFrame:
        """New rows, in the columns, dtypes and formats of the training table.

        Args:
            given: A dict of cells, or a DataFrame with any of the columns. Each of its rows gets
                `count` samples that agree with it; its empty cells are free.
        """
        if count < 1:
            raise InputError(f"count must be positive, not {count}")
        given = pd.DataFrame(index=[0]) if given is None else frames.as_rows(given)
        values = self.schema.values(given, partial=True)
        frames.check_given(self.schema, given, values)
        rows = np.repeat(np.arange(len(given)), count)
        drawn = self._drawn([value[rows] for value in values], seed, fill=False)
        return frames.new_rows(self.schema, drawn, given.iloc[rows])

    def impute(self, table: Any, count: int | None = None, seed: int | None = None) -> pd.DataFrame:
        """The table with its empty cells filled, but for identifiers and free text.

        Args:
            count: None gives the best guess: the likeliest category, and the mean of a number. A
                number gives so many tables of random draws, under an outer index `draw`.
        """
        frame = frames.as_rows(table)
        before = self.schema.values(frame)
        if count is None:
            after = jobs.guess_values(self.schema, before, lambda x: self._run("_guesses", x))
            return frames.filled_rows(self.schema, frame, before, after)
        if count < 1:
            raise InputError(f"count must be positive, not {count}")
        frame = pd.concat([frame] * count, keys=range(1, count + 1), names=["draw"])
        before = [np.tile(value, count) for value in before]
        return frames.filled_rows(self.schema, frame, before, self._drawn(before, seed, fill=True))

    def log_density(self, table: Any) -> pd.Series:
        """The log-probability of each row. The lower it is, the more unusual the row."""
        frame = frames.as_rows(table)
        found = jobs.log_density(self.schema, self.schema.values(frame), self.bin_log_probs)
        return pd.Series(found, frame.index, name="log_density")

    def encode(self, table: Any) -> pd.DataFrame:
        """The code of each row: `width` numbers for other models."""
        frame = frames.as_rows(table)
        return as_frame(self._run("network", self.prepare(frame)[BINS]), None, "z", frame)

    def bin_log_probs(self, bins: np.ndarray) -> np.ndarray:
        """The log-probability of each field's bin, given the fields that are drawn before it."""
        return self._run("_log_probs", np.asarray(bins, "int32"))

    @override
    def endpoints(self) -> dict[str, Endpoint]:
        from cyclekeras.cygen.tables.export.signatures import endpoints

        return endpoints(self)

    @override
    def _named_columns(self, x: Any) -> None:
        return None

    @override
    def _features(self, x: Any) -> Any:
        return self.prepare(x) if _is_table(x) else x

    def _planned(self, options: dict[str, Any]) -> tuple[dict[str, Any], HeldOutStopping | None]:
        """The arguments of a `fit` on a table, less its held-out rows, and what watches those."""
        bins, weights = self.prepare(options["x"])[BINS], options.get("sample_weight")
        batch = options.get("batch_size") or plan.batch_size(len(bins))
        held_out = options.get("validation_data")
        if held_out is None:
            count = plan.held_out_rows(len(bins))
            # A last batch of another size would have the step traced twice.
            count += (len(bins) - count + batch // 2) % batch - batch // 2 if batch <= count else 0
            held, kept = np.split(np.random.default_rng(0).permutation(len(bins)), [count])
            held_out, bins = bins[held], bins[kept]
            weights = None if weights is None else np.asarray(weights)[kept]
        else:
            table = held_out[0] if isinstance(held_out, tuple | list) else held_out
            held_out = self.prepare(table)[BINS] if _is_table(table) else bins[:0]
        per_epoch = math.ceil(len(bins) / batch)
        epochs = options.get("epochs") or math.ceil(plan.steps(len(bins), batch) / per_epoch)
        planned = {"x": {BINS: bins}, "sample_weight": weights}
        stopping = HeldOutStopping(held_out, epochs * per_epoch) if len(held_out) else None
        return options | planned | {"batch_size": batch, "epochs": epochs}, stopping

    def _drawn(self, given: Values, seed: int | None, fill: bool) -> Values:
        def drawn_bins(known: np.ndarray) -> Any:
            seeds = ops.convert_to_numpy(seeds_for(known, seed))
            fills = np.full((len(known), 1), fill, "float32")
            sampler = self.sampler if np.any(known != UNKNOWN) else self.sampler.with_nothing_given
            return self._run("_draws", known, seeds, fills, sampler=sampler)

        return jobs.draw_values(self.schema, given, fill, drawn_bins)

    def _run(self, method: str, *arrays: np.ndarray, **settings: Any) -> Any:
        return in_chunks(self.traced(method, **settings), *arrays, most_rows=_CHUNK_ROWS)

    def _draws(self, known: Tensor, seeds: Seed, fill: Tensor, sampler: TableSampler) -> Any:
        return draws(self.network, known, seeds, fill, sampler)

    def _guesses(self, known: Tensor) -> Tensor:
        return passes.guesses(self.network, known)

    def _log_probs(self, bins: Tensor) -> Tensor:
        return passes.log_probs(self.network, bins)


def _is_table(x: Any) -> bool:
    """Whether these are the user's own rows, and no pipeline or prepared batch."""
    return BINS not in x if isinstance(x, Mapping) else hasattr(x, "__array__") or type(x) is list


def _bins_of(batch: Any) -> Tensor:
    if isinstance(batch, Mapping) and BINS in batch:
        return ops.cast(batch[BINS], "int32")
    raise InputError("give a DataFrame, or batches that `model.prepare(frame)` has made")
