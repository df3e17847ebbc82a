"""A table's columns, and the relations between them that a model keeps."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from cyclekeras.backend import Configurable, Tensor, register
from cyclekeras.cygen.tables import relations
from cyclekeras.cygen.tables.columns.base import UNKNOWN, Column
from cyclekeras.cygen.tables.columns.inference import infer_column
from cyclekeras.cygen.tables.columns.numbers import NumberColumn
from cyclekeras.cygen.tables.lookups import Lookup, find_lookups
from cyclekeras.cygen.tables.relations import Gap, Order, Phase
from cyclekeras.errors import InputError
from cyclekeras.io.frames import numbered
from cyclekeras.io.table import places_of

type Values = list[Tensor]
"""A float64 vector for each column."""

FEWEST_TABLE_ROWS = 20
MOST_COLUMNS = 1_000


@register
class Schema(Configurable):
    """The type and bins of each column, and the orders, gaps, rhythms and lookups among them.

    The network sees a bin for each field. The fields are the columns, then the gaps, then the
    phases of dates within their week.

    Example:
        >>> frame = {"start": np.arange(100) // 2, "end": np.arange(100) // 2 + 3}
        >>> ck.tables.Schema.of(frame).describe()
        {'start': 'integer', 'end': 'integer; above start'}
    """

    def __init__(
        self,
        fields: Sequence[Column],
        orders: Sequence[Sequence[Any]] = (),
        gaps: Sequence[Sequence[Any]] = (),
        phases: Sequence[Sequence[Any]] = (),
        lookups: Sequence[Sequence[Any]] = (),
    ) -> None:
        self.fields, self.orders, self.gaps, self.phases = list(fields), orders, gaps, phases
        self.lookups, self.rules = lookups, [Lookup(*lookup) for lookup in lookups]
        self.columns = self.fields[: len(fields) - len(gaps) - len(phases)]
        self.names = [column.name for column in self.columns]
        self.numbers = {p: c for p, c in enumerate(self.columns) if isinstance(c, NumberColumn)}
        self.ordered_pairs = [Order(*order) for order in orders]
        # These two go by the place of their field.
        self.gap_fields = {p: Gap(*gap) for p, gap in enumerate(gaps, len(self.columns))}
        self.phase_fields = {
            p: Phase(*phase) for p, phase in enumerate(phases, len(fields) - len(phases))
        }

    @classmethod
    def of(cls, table: Any, types: Mapping[str, str] | None = None) -> Self:
        """The schema of a DataFrame. `types` overrides the type of the columns that it names."""
        frame, types = named_frame(table), types or {}
        names = list(frame.columns)
        if len(frame) < FEWEST_TABLE_ROWS:
            raise InputError(f"has {len(frame)} rows, but training needs {FEWEST_TABLE_ROWS}")
        if len(names) > MOST_COLUMNS:
            raise InputError(f"has {len(names):,} columns, but the limit is {MOST_COLUMNS:,}")
        kinds = dict(zip(places_of(list(types), names, None), types.values(), strict=True))
        plain = cls([infer_column(n, frame[n], kinds.get(p)) for p, n in enumerate(names)])
        if all(column.is_withheld for column in plain.columns):
            raise InputError(
                "has only identifiers, free text and empty columns; name others with --set types="
            )
        values = plain.values(frame)
        orders = relations.find_orders(plain.numbers, values)
        gaps = relations.find_gaps(orders, values)
        free = [p for p in plain.numbers if p not in {gap.upper for gap in gaps}]
        found = (relations.find_phase(place, plain.numbers[place], values) for place in free)
        phases = [phase for phase in found if phase]
        derived: dict[Gap | Phase, int] = {
            gap: max(plain.numbers[place].decimals for place in gap) for gap in gaps
        }
        derived |= {phase: plain.numbers[phase.place].decimals for phase in phases}
        measured = [
            NumberColumn.of(type(relation).__name__, np.round(relation.measure(values), decimals))
            for relation, decimals in derived.items()
        ]
        lookups = find_lookups(plain.columns, plain.bins(values))
        lists = ([list(relation) for relation in kind] for kind in (orders, gaps, phases, lookups))
        return cls([*plain.columns, *measured], *lists)

    @property
    def drawing_order(self) -> list[int]:
        """Large categories first, since they tend to settle others. A gap precedes its end."""
        categories = [p for p in range(len(self.columns)) if p not in self.numbers]
        order = sorted(categories, key=lambda place: -self.columns[place].size)
        ends = {gap.upper: place for place, gap in self.gap_fields.items()}
        for place in self.numbers:
            if place not in ends:
                order += [place, *(p for p, x in self.phase_fields.items() if x.place == place)]
        return order + [place for end, gap in ends.items() for place in (gap, end)]

    def describe(self) -> dict[str, str]:
        """Each column's type in words."""
        described = {}
        for place, column in enumerate(self.columns):
            parts = [column.description]
            if column.counts[column.empty] and not column.is_withheld:
                parts.append(f"{column.counts[column.empty] / sum(column.counts):.1%} empty")
            for lower, upper, strict in self.ordered_pairs:
                if upper == place:
                    parts.append(f"{'above' if strict else 'not below'} {self.names[lower]}")
            parts += [f"follows from {self.names[x.key]}" for x in self.rules if x.result == place]
            described[column.name] = "; ".join(parts)
        return described

    def match(self, frame: pd.DataFrame, partial: bool = False) -> dict[int, int]:
        """For each column that a frame has, its place there. Withheld ones may be missing.

        Args:
            partial: Any column may be missing, but the frame may have no others.
        """
        names = list(named_frame(frame, self.names).columns)
        if partial:
            return {p: index for index, p in enumerate(places_of(names, self.names, None))}
        present = {name.casefold() for name in names}
        wanted = {
            place: column.name
            for place, column in enumerate(self.columns)
            if not column.is_withheld or column.name.casefold() in present
        }
        return dict(zip(wanted, places_of(list(wanted.values()), names, None), strict=True))

    def values(self, frame: pd.DataFrame, partial: bool = False) -> Values:
        """The values of a frame's cells. Columns go by name; see `match`."""
        found = self.match(frame, partial)
        values = []
        for place, column in enumerate(self.columns):
            if place in found:
                values.append(column.values(frame.iloc[:, found[place]]))
            else:
                usual = np.nan if partial or not column.counts[0] else 0.0
                values.append(np.full(len(frame), usual))
        return values

    def measured(self, values: Values, xp: Any = np) -> Values:
        """The values of all the fields."""
        derived: list[Gap | Phase] = [*self.gap_fields.values(), *self.phase_fields.values()]
        return [*values, *(relation.measure(values, xp) for relation in derived)]

    def bins(self, values: Values, xp: Any = np, open_cells: str = "") -> Tensor:
        """Of shape (rows, fields).

        Args:
            open_cells: Which empty cells are `UNKNOWN`: "all", those that are "learnt", or none.
        """
        bins = []
        for field, value in zip(self.fields, self.measured(values, xp), strict=True):
            is_open = open_cells == "all" or (open_cells == "learnt" and not field.is_withheld)
            found = field.bins(value, xp)
            bins.append(xp.where(xp.isnan(value), UNKNOWN, found) if is_open else found)
        return xp.stack(bins, 1)


def named_frame(table: Any, names: Sequence[str] = ()) -> pd.DataFrame:
    """A DataFrame whose columns have distinct names. Numbered ones get `names`, or x1, x2."""
    frame = pd.DataFrame(table)
    count = len(frame.columns)
    if list(frame.columns) == list(range(count)):
        return frame.set_axis(list(names) if len(names) == count else numbered("x", count), axis=1)
    frame = frame.set_axis([*map(str, frame.columns)], axis=1)
    if frame.columns.has_duplicates:
        raise InputError(f"two columns are called {frame.columns[frame.columns.duplicated()][0]!r}")
    return frame
