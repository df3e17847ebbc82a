"""The words, relations and entities that a graph and text model knows."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

END = 1
"""The end of a text. 0 is padding."""
SHAPES = [
    r".*",
    r" ?\p{Lu}.*",
    r" ?[\p{Lu}.]{2,}",
    r" ?[^\p{L}\p{N}]",
    r" ?[0-9].*",
    r" ?[0-9]{1,2}",
    r" ?[12][0-9]{3}",
    r" ?[0-9,]+\.[0-9]+",
]
"""An unknown word has the id of the last of these that it matches, from `FIRST_SHAPE` on."""
FIRST_SHAPE = 2
FIRST_WORD = FIRST_SHAPE + len(SHAPES)

UNKNOWN_RELATION = 1
FIRST_RELATION = 2


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """Marks such as the end of a text have ids but no spelling, so no user's word can be one.

    Attributes:
        words: In the order of their ids, from `FIRST_WORD` on.
        spoken: How many of the first words a decoder can write. The rest occur only in names.
        relations: In the order of their ids, from `FIRST_RELATION` on.
        relation_counts: How many triples have each relation.
        entities: The names to look for in a text that lists none, the commonest first.
        tokens_per_node: The mean length of a text over the mean size of a graph.
        reader_tokenizer: Describes the tokenizer of a `RelationMatcher`, if the model has one.
    """

    words: Sequence[str]
    spoken: int
    relations: Sequence[str]
    relation_counts: Sequence[int]
    entities: Sequence[str]
    tokens_per_node: float = 4.0
    reader_tokenizer: Mapping[str, Any] | None = dataclasses.field(default=None, repr=False)

    @property
    def size(self) -> int:
        """The number of word ids."""
        return FIRST_WORD + len(self.words)


def by_frequency(counts: Counter[str], least: int = 1) -> list[str]:
    """The strings counted at least `least` times, the commonest first, then alphabetically."""
    return sorted((s for s in counts if s and counts[s] >= least), key=lambda s: (-counts[s], s))
