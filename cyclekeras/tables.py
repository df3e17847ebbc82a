"""Tables of mixed columns: the model, its column types, and their conditional."""

from cyclekeras.cygen.tables.columns.base import Column
from cyclekeras.cygen.tables.columns.categories import CategoryColumn, WithheldColumn
from cyclekeras.cygen.tables.columns.dates import DateColumn
from cyclekeras.cygen.tables.columns.inference import infer_column
from cyclekeras.cygen.tables.columns.numbers import NumberColumn
from cyclekeras.cygen.tables.conditional import ColumnConditional
from cyclekeras.cygen.tables.model import TableCyGen
from cyclekeras.cygen.tables.preset import TablePreset
from cyclekeras.cygen.tables.sampling import TableSampler
from cyclekeras.cygen.tables.schema import Schema
from cyclekeras.io.frame_writing import write_table

__all__ = [
    "CategoryColumn",
    "Column",
    "ColumnConditional",
    "DateColumn",
    "NumberColumn",
    "Schema",
    "TableCyGen",
    "TablePreset",
    "TableSampler",
    "WithheldColumn",
    "infer_column",
    "write_table",
]
