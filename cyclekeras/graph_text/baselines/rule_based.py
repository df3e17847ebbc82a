"""The baseline that learns nothing."""

from collections.abc import Sequence
from typing import Any

import keras

from cyclekeras.backend import register
from cyclekeras.errors import InputError
from cyclekeras.graph_text.corpus import Graph
from cyclekeras.graph_text.fitting import check_predict_options
from cyclekeras.graph_text.inputs import as_graphs
from cyclekeras.graph_text.preprocessing.string_ops import StringOps
from cyclekeras.graph_text.preprocessing.tokens import spell_entities, spell_relations


@register
class RuleBased(keras.Model):
    """Writes each triple's words in order, joined by "and" (Schmitt et al. 2020).

    Example:
        >>> ck.models.RuleBased().predict([[("MS_Ada", "homePort", "Oslo")]])
        ['MS Ada home port Oslo']
    """

    def __init__(self, name: str = "rule_based", **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        self.built = True

    def verbalize(
        self, graphs: Sequence[Any], variations: int = 1, seed: int = 0, distinct: bool = True
    ) -> list[list[str]]:
        """As `GraphText.verbalize`, but there is only one way to write a graph."""
        return [[text] * variations for text in self.predict(graphs)]

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> list[str]:
        """The text for each graph."""
        check_predict_options(args, kwargs)
        return [*map(_write, as_graphs(x))]

    predict_on_batch = predict

    def fit(self, *args: Any, **kwargs: Any) -> None:
        raise InputError("RuleBased learns nothing and has no loss; score its texts instead")

    evaluate = train_on_batch = test_on_batch = fit

    def export(self, *args: Any, **kwargs: Any) -> None:
        raise InputError("RuleBased is a baseline for comparison, and cannot be exported")


def _write(graph: Graph) -> str:
    str_ops = StringOps()
    parts = str_ops.strings(graph).reshape(-1, 3)
    parts[:, ::2] = spell_entities(str_ops, parts[:, ::2])
    parts[:, 1] = spell_relations(str_ops, parts[:, 1])
    return " and ".join(map(" ".join, parts))
