"""Settings for the model of a table."""

import dataclasses
import math
from typing import Any

import keras
import numpy as np

from cyclekeras.cygen.tables import plan
from cyclekeras.cygen.tables.model import TableCyGen
from cyclekeras.cygen.tables.schema import Schema, named_frame
from cyclekeras.errors import InputError
from cyclekeras.training import Schedule

_RATES = Schedule([(0, 0.1), (0.03, 1), (0.3, 1), (1, 0)])
_LARGE_TABLE = 100_000
_EPOCHS_TO_FORGET = 8
"""Weight decay takes away, in about so many passes, what the data does not keep renewing."""


@dataclasses.dataclass(frozen=True)
class TablePreset:
    """Every setting of a run on a table. Those that are None follow from its number of rows.

    Attributes:
        types: Overrides the type of the columns that it names; see `infer_column`.

    Example:
        >>> table = {"zip": [10115, 80331] * 10}
        >>> ck.tables.TablePreset(types={"zip": "category"}).build(table).schema.describe()
        {'zip': 'category, 2 kept'}
    """

    types: dict[str, str] = dataclasses.field(default_factory=dict)
    width: int | None = None
    dropout: float | None = None
    batch: int | None = None
    learning_rate: float = 0.02

    def __post_init__(self) -> None:
        for name, size in ("width", self.width), ("batch", self.batch):
            if size is not None and not (isinstance(size, int) and size > 0):
                raise InputError(f"{name} must be a positive whole number")
        if not (isinstance(share := self.dropout or 0, int | float) and 0 <= share < 1):
            raise InputError("dropout must be a share, from 0 to below 1")
        if not 0 < self.learning_rate < math.inf:
            raise InputError("learning_rate must be positive")

    def build(self, table: Any, seed: int = 0, rows: int | None = None) -> TableCyGen:
        """A compiled model for a DataFrame.

        Args:
            rows: How many there are in all, if the frame is only a sample of them.
        """
        frame = named_frame(table)
        schema, rows = Schema.of(frame, self.types), rows or len(frame)
        keras.utils.set_random_seed(seed)
        dropout = float(np.clip(3.3 * rows**-0.35, 0.02, 0.5))
        model = TableCyGen(
            schema,
            self.width or (128 if rows < _LARGE_TABLE else 256),
            round(dropout, 2) if self.dropout is None else self.dropout,
            rates={"network": _RATES},
            seed=seed,
            name="table_cygen",
        )
        epoch_steps = rows / (self.batch or plan.batch_size(rows))
        decay = 1 / (_EPOCHS_TO_FORGET * max(epoch_steps, 10) * self.learning_rate)
        model.compile(keras.optimizers.AdamW(self.learning_rate, decay, beta_2=0.99))
        return model
