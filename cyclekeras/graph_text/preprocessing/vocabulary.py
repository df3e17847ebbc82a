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

YES, NO = ("yes", "true", "y", "t", "1"), ("no", "false", "n", "f", "0")


@dataclasses.dataclass(frozen=True, order=True)
class Attribute:
    """A value of a relation that texts often express in other words.

    Attributes:
        share: The share of all texts that do so, going by the graphs.
        unspelt: The share of the texts with this fact that do so.
        boolean: Whether it is a yes or a no.
    """

    relation: str
    value: str
    share: float
    unspelt: float
    boolean: bool = False

    @property
    def denies(self) -> bool:
        return self.boolean and self.value.lower() in NO

    @property
    def spellings(self) -> Sequence[str]:
        """The value in lower case, and for a yes or a no all its forms."""
        return NO if self.denies else YES if self.boolean else [self.value.lower()]

    @property
    def name(self) -> str:
        """Its name as a relation. No name of the user's ends in a space."""
        words = "not " * self.denies + self.relation
        return f"{words} " if self.boolean else f"{words} {self.value} "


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
        attributes: Their ids follow those of the relations.
        most_triples: The size of the largest graphs that the writer has learnt.
        chained: The share of the triples that are not about their graph's commonest subject.
    """

    words: Sequence[str]
    spoken: int
    relations: Sequence[str]
    relation_counts: Sequence[int]
    entities: Sequence[str]
    tokens_per_node: float = 4.0
    reader_tokenizer: Mapping[str, Any] | None = dataclasses.field(default=None, repr=False)
    attributes: Sequence[Attribute] = ()
    most_triples: int = 7
    chained: float = 1.0

    def __post_init__(self) -> None:
        loaded = (Attribute(**a) if isinstance(a, Mapping) else a for a in self.attributes)
        object.__setattr__(self, "attributes", tuple(loaded))

    @property
    def labels(self) -> list[str]:
        """The relations, and the names of the attributes, in the order of their ids."""
        return [*self.relations, *(attribute.name for attribute in self.attributes)]

    @property
    def size(self) -> int:
        """The number of word ids."""
        return FIRST_WORD + len(self.words)


def by_frequency(counts: Counter[str], least: int = 1) -> list[str]:
    """The strings counted at least `least` times, the commonest first, then alphabetically."""
    return sorted((s for s in counts if s and counts[s] >= least), key=lambda s: (-counts[s], s))
