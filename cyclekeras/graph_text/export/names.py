"""Which strings of the training data an export holds."""

import dataclasses

import numpy as np

from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.preprocessing.tokens import spell_entities, spell_relations, tokenize
from cyclekeras.graph_text.preprocessing.vocabulary import FIRST_WORD, Vocabulary
from cyclekeras.io.text import composed

# More digits than a year has: perhaps an identity number that no list of entities gave.
_LONG_NUMBER = r"\D*(?:\d\D*){5,}"


def without_names(vocabulary: Vocabulary) -> Vocabulary:
    """No entities, and "" for each long number: a hash would not hide one, for all can be tried."""
    long = StringOps().matches(np.array(vocabulary.words, object), _LONG_NUMBER)
    words = ["" if is_long else word for word, is_long in zip(vocabulary.words, long, strict=True)]
    return dataclasses.replace(vocabulary, words=words, entities=[])


def hide_name_words(vocabulary: Vocabulary) -> tuple[Vocabulary, dict[str, int]]:
    """With "" for each word that only names have; and the ids of those words.

    The networks read such a word and never write it, so an export needs only its hash.
    """
    str_ops = StringOps()
    relations = spell_relations(str_ops, str_ops.strings(vocabulary.labels))
    kept = {"", *vocabulary.words[: vocabulary.spoken], *tokenize(str_ops, relations).words}
    hidden = {composed(w): i for i, w in enumerate(vocabulary.words, FIRST_WORD) if w not in kept}
    words = [word if word in kept else "" for word in vocabulary.words]
    return dataclasses.replace(vocabulary, words=words), hidden


def count_strings(held: Vocabulary, whole: Vocabulary) -> dict[str, int]:
    """How many strings of each kind `held` has, which is all or a part of `whole`."""
    str_ops = StringOps()
    words = [word.strip() for word in held.words if word]
    names = set(spell_entities(str_ops, str_ops.strings(whole.entities)))
    return {
        "relations": len(held.relations),
        "words": len(words),
        "words_that_are_also_names": len(names.intersection(words)),
        "names": len(held.entities),
    }
