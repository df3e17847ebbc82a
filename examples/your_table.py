"""Train CyGen on your own table, and write new rows with the same columns and types.

python examples/your_table.py --table customers.csv --out new_rows.csv
"""

from absl import app, flags

import cyclekeras as ck

TABLE = flags.DEFINE_string("table", None, "A table with a header.", required=True)
OUT = flags.DEFINE_string("out", None, "The table to write.", required=True)
COUNT = flags.DEFINE_integer("count", 1000, "How many rows to draw.")
EPOCHS = flags.DEFINE_integer("epochs", None, "Passes over the table. By default, what suits it.")


def main(_: list[str]) -> None:
    table = ck.data.read_table(TABLE.value)
    model = ck.tables.TablePreset().build(table)
    model.fit(table, epochs=EPOCHS.value, verbose=0)
    ck.tables.write_table(OUT.value, model.sample(COUNT.value, seed=0))


if __name__ == "__main__":
    app.run(main)
