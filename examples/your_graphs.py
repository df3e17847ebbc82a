"""Learn both directions from your own graphs and texts, which need not belong together.

    python examples/your_graphs.py --graphs graphs.jsonl --texts texts.txt --out model.keras

Prints some graphs with their wordings, and some texts with their triples.
"""

import json

from absl import app, flags

import cyclekeras as ck

GRAPHS = flags.DEFINE_string("graphs", None, "A file of graphs.", required=True)
TEXTS = flags.DEFINE_string("texts", None, "A file of texts.", required=True)
OUT = flags.DEFINE_string("out", None, "The .keras file to write.", required=True)
EPOCHS = flags.DEFINE_integer("epochs", 20, "Passes over the larger file.")
WIDTH = flags.DEFINE_integer("width", 256, "The width of the networks.")


def main(_: list[str]) -> None:
    graphs, texts = ck.data.read_graphs(GRAPHS.value), ck.data.read_texts(TEXTS.value)
    model = ck.models.GraphTextPreset(width=WIDTH.value).build(texts, graphs)
    model.fit(texts, graphs, epochs=EPOCHS.value)
    model.save(OUT.value)

    for graph, wordings in zip(graphs, model.verbalize(graphs[:3], variations=2), strict=False):
        print(json.dumps({"graph": graph, "texts": wordings}))
    for text, triples in zip(texts, model.extract(texts[:3]), strict=False):
        print(json.dumps({"text": text.text, "triples": triples}))


if __name__ == "__main__":
    app.run(main)
