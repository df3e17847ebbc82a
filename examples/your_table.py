"""Train CyGen on your own table of numbers, and write new rows in its columns and units.

python examples/your_table.py --table measurements.csv --out new_rows.csv
"""

import math

from absl import app, flags

import cyclekeras as ck

TABLE = flags.DEFINE_string("table", None, "A CSV or TSV with a header.", required=True)
OUT = flags.DEFINE_string("out", None, "The table to write.", required=True)
COUNT = flags.DEFINE_integer("count", 1000, "How many rows to draw.")
STEPS = flags.DEFINE_integer("steps", 8000, "Batches to train on, rounded up to whole passes.")


def main(_: list[str]) -> None:
    table = ck.data.read_array(TABLE.value)
    preset = ck.models.LatentPreset.for_data("cygen", table.values)
    model = preset.build("cygen", table)
    epochs = math.ceil(STEPS.value / math.ceil(len(table) / preset.batch))
    model.fit(table.values, batch_size=preset.batch, epochs=epochs, verbose=0)
    ck.data.write_array(OUT.value, model.sample(COUNT.value, seed=0), table.columns)


if __name__ == "__main__":
    app.run(main)
