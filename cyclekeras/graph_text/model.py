"""CycleCVAE between texts and knowledge graphs, on lists of strings."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from cyclekeras.backend import as_pipeline, register
from cyclekeras.graph_text.corpus import Text, Triple, as_graph, as_pair, as_text
from cyclekeras.graph_text.cycles import GraphTextCycles
from cyclekeras.graph_text.files.shards import CorpusCache, corpus_stream
from cyclekeras.graph_text.preprocessing.bucketing import CHUNK_ROWS
from cyclekeras.graph_text.preprocessing.encoded_corpus import (
    EncodedCorpus,
    draw_apart,
    epoch_steps,
    pair_rows,
)
from cyclekeras.graph_text.preprocessing.preprocessor import Features
from cyclekeras.graph_text.translator import RoundTrip, Translator
from cyclekeras.serving.endpoint import Endpoint

_XLA_SHAPES = 4


@register
class GraphText(GraphTextCycles):
    """Learns to verbalise graphs and to extract triples, from unpaired texts and graphs.

    `GraphTextPreset().build(texts, graphs)` makes one. Then `fit(texts, graphs)`, `verbalize`,
    `extract`, `save` and `export`. The terms are `x_cycle` (per token), `kl`, `y_cycle` and
    `tagger`, and with pairs `paired_text` and `paired_graph`.

    Args:
        graph_encoder: A `GraphEncoder`, or a layer with the same outputs.
        decoder: A `TextDecoder`: p(text | graph, z).
        classifier: A `RelationClassifier`: p(graph | text).
        text_encoder: A `TextEncoder`, whose summary the posterior reads.
        posterior: q(z | text). None, with no `text_encoder` and `prior`, gives the plain cycle.
        prior: p(z | graph), from the graph's root.
        rule_based_share: The share of graphs whose y-cycle goes through "subject relation object"
            in place of generated text. It starts the cycle, and ties relations to their words.
        name_dropout: How often training hides a name, to prepare for new ones.
        tagger: An `EntityTagger`, which learns from the y-cycle's texts to find new names.
        supervision: Whether batches hold no pairs, some beside the two collections, or only pairs.
        least_probability: `extract` gives no triple that is less likely. Below 0.5, it gives each
            entity its likeliest one.
    """

    written_together = CHUNK_ROWS

    @functools.cached_property
    def _translator(self) -> Translator:
        return Translator(self)

    def verbalize(
        self, graphs: Sequence[Any], variations: int = 1, seed: int = 0, distinct: bool = True
    ) -> list[list[str]]:
        """`variations` texts for each graph, a list of [subject, relation, object].

        The first is written at the mean of p(z | graph), and the others at draws from it. A
        graph's texts do not depend on the other graphs.

        Args:
            distinct: Where a draw repeats an earlier text, use another beam if one is nearly as
                likely.
        """
        return self._translator.verbalize([*map(as_graph, graphs)], variations, seed, distinct)

    def rank(
        self, graphs: Sequence[Any], variations: int = 1, seed: int = 0
    ) -> list[list[RoundTrip]]:
        """For each graph, at most `variations` distinct texts, the most faithful first.

        The candidates are the beams of as many draws of z. Of equally faithful ones, the better
        beam goes first.
        """
        return self._translator.rank([*map(as_graph, graphs)], variations, seed)

    def round_trips(self, graphs: Sequence[Any], texts: Sequence[str]) -> list[RoundTrip]:
        """Whether extraction gives each graph back from its text, whoever wrote that."""
        checked = [as_text(text).text for text in texts]
        return self._translator.round_trips([*map(as_graph, graphs)], checked)

    def with_entities(self, texts: Sequence[Any]) -> list[Text]:
        """The texts, where those without a list of entities get the one that `extract` finds."""
        given = [*map(as_text, texts)]
        found = iter(self._translator.find([text for text in given if not text.entities]))
        return [text if text.entities else next(found) for text in given]

    def extract(self, texts: Sequence[Any]) -> list[list[Triple]]:
        """The triples of each text: a string, or `{"text": ..., "entities": [...]}`.

        Without a list, the entities are the names from the training graphs that the text holds,
        and the new ones that the tagger finds.
        """
        if isinstance(texts, str):
            raise TypeError("`extract` takes a list of texts.")
        return self._translator.extract([*map(as_text, texts)])

    def batches(
        self,
        texts: Sequence[Any],
        graphs: Sequence[Any],
        batch_size: int = 32,
        seed: int = 0,
        pairs: Sequence[Any] = (),
    ) -> Iterable[tuple[Features, ...]]:
        """Endless batches. Under XLA they come in four shapes, to compile four times.

        Args:
            pairs: `Entry`s, or `{"triples": ..., "text": ...}`, for a model built with some.
        """
        if bool(pairs) == (self.supervision == "none"):
            raise ValueError("Give `pairs` both when the model is built and when it is trained.")
        if isinstance(texts, CorpusCache) or isinstance(graphs, CorpusCache):
            of_window = functools.partial(self.batches, batch_size=batch_size, pairs=pairs)
            return corpus_stream([texts, graphs], batch_size, seed, of_window, self.jit_compile)
        corpora = []
        if self.supervision != "only":
            corpora.append(
                (EncodedCorpus.of_texts(self.preprocessor, [*map(as_text, texts)]), batch_size)
            )
            corpora.append(
                (EncodedCorpus.of_graphs(self.preprocessor, [*map(as_graph, graphs)]), batch_size)
            )
        if pairs:
            corpus = EncodedCorpus.of_pairs(self.preprocessor, [*map(as_pair, pairs)])
            corpora.append((corpus, pair_rows(corpus, batch_size) if corpora else batch_size))
        return draw_apart(corpora, seed, _XLA_SHAPES if self.jit_compile else None)

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        pairs: Sequence[Any] = (),
        **kwargs: Any,
    ) -> Any:
        """Train on texts `x`, graphs `y` and any `pairs`, or on a pipeline of `batches`.

        An epoch is a pass over the largest collection. `validation_data` is (texts, graphs), and
        for a model that takes pairs (texts, graphs, pairs).
        """
        if y is None and not pairs:
            return super().fit(x, **kwargs)
        size, texts, graphs = batch_size or 32, () if x is None else x, () if y is None else y
        if isinstance(held_out := kwargs.get("validation_data"), tuple | list):
            kwargs["validation_data"] = self._one_pass(size, *held_out)
        kwargs.setdefault("steps_per_epoch", epoch_steps(texts, graphs, size, pairs))
        # A later call must not begin with the same batches again.
        seed = (self.seed or 0) + self.steps_taken
        pipeline = as_pipeline(self.batches(texts, graphs, size, seed, pairs), varying=True)
        return super().fit(pipeline, **kwargs | {"shuffle": False})

    def evaluate(
        self,
        x: Any = (),
        y: Any = None,
        batch_size: int | None = None,
        pairs: Sequence[Any] = (),
        **kwargs: Any,
    ) -> Any:
        """The loss terms on texts `x`, graphs `y` and any `pairs`, or on a pipeline."""
        if y is not None or pairs:
            x = self._one_pass(batch_size or 32, x, () if y is None else y, pairs)
        return super().evaluate(x, **kwargs)

    def predict(self, x: Sequence[Any], **_: Any) -> list[str]:
        """The best text for each graph."""
        return [texts[0] for texts in self.verbalize(x)]

    def endpoints(self, include_names: bool = False) -> dict[str, Endpoint]:
        from cyclekeras.graph_text.export.signatures import endpoints  # It needs TensorFlow.

        return endpoints(self, include_names)

    def _one_pass(
        self, size: int, texts: Sequence[Any], graphs: Sequence[Any], pairs: Sequence[Any] = ()
    ) -> Any:
        batches = self.batches(texts, graphs, size, pairs=pairs)
        steps = epoch_steps(texts, graphs, size, pairs)
        return as_pipeline(list(itertools.islice(batches, steps)), varying=True)
