"""Finding where a text mentions the entities that it lists."""

from cyclekeras.graph_text.preprocessing.linker import Mentions, link

__all__ = ["Mentions", "link"]
