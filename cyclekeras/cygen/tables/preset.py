"""Settings for the model of a table."""

import dataclasses
import math
from typing import Any

import keras

from cyclekeras.backend.config import default
from cyclekeras.cygen.tables import plan
from cyclekeras.cygen.tables.model import TableCyGen
from cyclekeras.cygen.tables.schema import Schema, named_frame
from cyclekeras.errors import InputError
from cyclekeras.training import Schedule

_RATES = Schedule([(0, 0.1), (0.03, 1), (0.3, 1), (1, 0)])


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
    dropout: float = default(TableCyGen, "dropout")
    shrinkage: float | None = None
    batch: int | None = None
    learning_rate: float = 0.015

    def __post_init__(self) -> None:
        for name, size in ("width", self.width), ("batch", self.batch):
            if size is not None and not (isinstance(size, int) and size > 0):
                raise InputError(f"{name} must be a positive whole number")
        for name, share in ("dropout", self.dropout), ("shrinkage", self.shrinkage or 0):
            if not (isinstance(share, int | float) and 0 <= share < 1):
                raise InputError(f"{name} must be a number from 0 to below 1")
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
        model = TableCyGen(
            schema,
            self.width or plan.width(rows),
            self.dropout,
            plan.shrinkage(rows) if self.shrinkage is None else self.shrinkage,
            rates={"network": _RATES},
            seed=seed,
            name="table_cygen",
        )
        model.compile(keras.optimizers.Adam(self.learning_rate, beta_2=0.99))
        return model
