"""T5 as the writer of the cycle, on a generated corpus with no pairs.

    python examples/t5_generator.py [--t5 google/flan-t5-small]

The cheap LSTM cycle learns to extract first, and T5 then takes over. Prints some of its texts.
"""

import json

from absl import app, flags

import cyclekeras as ck

T5 = flags.DEFINE_string("t5", "google-t5/t5-small", "A name on Hugging Face, or a folder.")
WARM_UP = flags.DEFINE_integer("warm_up", 600, "Steps of the LSTM cycle.")
STEPS = flags.DEFINE_integer("steps", 100, "Steps with T5.")


def main(_: list[str]) -> None:
    texts, graphs = ck.data.unpair(ck.data.toy_corpus(2000), halves=True)
    preset = ck.models.T5Preset(width=48, reader="lstm", learning_rate=6e-3, t5=T5.value)
    lstm_cycle = preset.build(texts, graphs)
    if WARM_UP.value:
        lstm_cycle.fit(texts, graphs, steps_per_epoch=WARM_UP.value)
    model = preset.take_over(lstm_cycle, texts)
    model.fit(texts, graphs, batch_size=16, steps_per_epoch=STEPS.value)

    graph = [("MS_Żagiel", "cargo", "tea"), ("MS_Żagiel", "launchYear", "1931")]
    print(json.dumps({"graph": graph, "texts": model.verbalize([graph], variations=3)[0]}))


if __name__ == "__main__":
    app.run(main)
