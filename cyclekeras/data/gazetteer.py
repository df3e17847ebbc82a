"""Finding known names in a raw text."""

from cyclekeras.graph_text.preprocessing.gazetteer import Gazetteer

__all__ = ["Gazetteer"]
