"""Arrays whose first axis counts examples."""

from cyclekeras.io.arrays import Array, read_array
from cyclekeras.io.writing import write_array

__all__ = ["Array", "read_array", "write_array"]
