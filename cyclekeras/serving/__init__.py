"""SavedModels for TF Serving."""

from cyclekeras.serving.versions import export_next_version

__all__ = ["export_next_version"]
