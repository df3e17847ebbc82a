"""Which strings of the training data an export holds."""

import dataclasses

from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.preprocessing.tokens import spell_entities, spell_relations, tokenize
from cyclekeras.graph_text.preprocessing.vocabulary import Vocabulary

# More digits than a year has: perhaps an identity number that no list of entities gave.
_LONG_NUMBER = r"\D*(?:\d\D*){5,}"


def without_names(vocabulary: Vocabulary) -> Vocabulary:
    """No entities, and "" for each word that only names have. Other words keep their ids.

    A hash would not hide such a word, because likely names and numbers can be tried one by one.
    """
    str_ops = StringOps()
    spoken = str_ops.strings(vocabulary.words[: vocabulary.spoken])
    relations = spell_relations(str_ops, str_ops.strings(vocabulary.relations))
    kept = {*spoken[~str_ops.matches(spoken, _LONG_NUMBER)], *tokenize(str_ops, relations).words}
    words = [word if word in kept else "" for word in vocabulary.words]
    return dataclasses.replace(vocabulary, words=words, entities=[])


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
