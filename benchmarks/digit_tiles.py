"""Digit tiles over several seeds, with the preset of `cyclekeras train cycle-cvae`.

python benchmarks/digit_tiles.py --seeds 0 1 2 3 4
python benchmarks/digit_tiles.py --settings '{"marginal_weight": 0}'
"""

import argparse
import dataclasses
import json

from cyclekeras.cycle_cvae.digit_tiles.data import digit_tiles, labelled_digit_tiles
from cyclekeras.cycle_cvae.digit_tiles.scores import score_digit_tiles
from cyclekeras.cycle_cvae.preset import DIGIT_TILES, DIGIT_TILES_STEPS
from cyclekeras.io.arrays import Array


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--steps", type=int, default=DIGIT_TILES_STEPS)
    parser.add_argument("--settings", type=json.loads, default={}, help="Changes to the preset.")
    options = parser.parse_args()
    preset = dataclasses.replace(DIGIT_TILES, **options.settings)
    (x, y), answers = digit_tiles(), labelled_digit_tiles()
    for seed in options.seeds:
        model = preset.build(Array(x), y.tolist(), seed)
        batches = model.batches(x, y, preset.batch_size, seed=seed).endless()
        model.fit(batches, steps_per_epoch=options.steps, verbose=0)
        samples = model.sample(y, 200, seed)
        scores = score_digit_tiles(model.infer(answers.pictures), answers.digits, samples)
        print(json.dumps({"seed": seed, **scores}), flush=True)


if __name__ == "__main__":
    main()
