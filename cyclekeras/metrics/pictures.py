"""Pictures of samples."""

from cyclekeras.report.pictures import save_scatter

__all__ = ["save_scatter"]
