"""States a triple in its own words, for when no generated text can be trusted."""

from cyclekeras.graph_text.preprocessing.attributes import Triples
from cyclekeras.graph_text.preprocessing.preprocessor import Preprocessor
from cyclekeras.graph_text.preprocessing.string_ops import Array, Strings
from cyclekeras.graph_text.preprocessing.tokens import spell_entities, spell_relations
from cyclekeras.graph_text.preprocessing.vocabulary import UNKNOWN_RELATION, Vocabulary

_PREPOSITION = "(?:by|in|of|on|at|to|for|from|with|as|after|into)"
_VERB = rf"(?:is|are|was|were|has|have|had) .*|\pL+[^es]s {_PREPOSITION}|\pL+[^e]ed"
_ANSWER = "(?i)yes|no|true|false"
_COMMONEST_WORDS = 30


def defeats_writer(preprocessor: Preprocessor, triples: Triples) -> Array:
    """Which triples have a new relation that the writer would get wrong and the reader let pass.

    No writer knows what a new yes or no means, and the LSTM builds its sentence around a noun.
    """
    str_ops = preprocessor.str_ops
    hard = str_ops.matches(triples.object, _ANSWER)
    if preprocessor.copies_relations and _is_english(preprocessor.vocabulary):
        relation = spell_relations(str_ops, triples.relation)
        hard |= str_ops.matches(relation, f"{_VERB}|.* {_PREPOSITION}")
    return hard & (preprocessor.relation_ids(triples.relation) == UNKNOWN_RELATION)


def plain_texts(preprocessor: Preprocessor, triples: Triples) -> Strings:
    """A sentence for each triple. For texts that are not English, and for yes or no, a list."""
    str_ops = preprocessor.str_ops
    subject, object_ = (spell_entities(str_ops, x) for x in (triples.subject, triples.object))
    relation = spell_relations(str_ops, triples.relation)
    text = listed = subject + ": " + relation + ": " + object_
    if _is_english(preprocessor.vocabulary):
        text = "The " + relation + " of " + subject + " is " + object_
        for pattern, verb in (f".* {_PREPOSITION}", " is "), (_VERB, " "):
            clause = subject + verb + relation + " " + object_
            text = str_ops.where(str_ops.matches(relation, pattern), clause, text)
        text = str_ops.where(str_ops.matches(object_, _ANSWER), listed, text)
    return str_ops.rewrite(text, [(r"([^.])$", r"\1.")])


def _is_english(vocabulary: Vocabulary) -> bool:
    commonest = vocabulary.words[: min(vocabulary.spoken, _COMMONEST_WORDS)]
    return not {" the", " has", " and"}.isdisjoint(commonest)
