"""The ablations of the CyGen paper, in one command, on the networks of the flow preset.

    python examples/cygen_ablations.py --out runs/ablations [--data 8gaussians] [--steps 3000]

Prints a JSON line for each variant, and draws the samples of each and its latent space.
"""

import dataclasses
import json
from pathlib import Path

from absl import app, flags

from cyclekeras.data.arrays import Array
from cyclekeras.data.toys import TOYS
from cyclekeras.metrics.pictures import save_scatter
from cyclekeras.metrics.two_sample import nearest_neighbour_accuracy
from cyclekeras.models import LatentPreset
from cyclekeras.models.latent_report import score_codes
from cyclekeras.samplers import Sampler

VARIANTS = {
    "CyGen": ("cygen", {}),
    "no compatibility": ("cygen", {"compatibility_weight": 0.0}),
    "no pretraining": ("cygen", {"pretraining": 0.0}),
    "DAE": ("dae", {}),
    "VAE": ("vae", {}),
}
# The chains are as long as the paper's, and so longer than the default.
SAMPLERS = {
    "no chain": Sampler(steps=0),
    "Langevin": Sampler("langevin_z", 100, 3e-4),
    "Gibbs": Sampler("gibbs", 100),
    "Langevin from noise": Sampler("langevin_z", 100, 3e-4, start="noise"),
}

OUT = flags.DEFINE_string("out", None, "The folder for the pictures.", required=True)
DATA = flags.DEFINE_enum("data", "pinwheel", list(TOYS), "The data set.")
STEPS = flags.DEFINE_integer("steps", 3000, "Batches for each variant.")
POINTS = flags.DEFINE_integer("points", 5000, "Samples to score, against as many fresh points.")
CHOSEN = flags.DEFINE_multi_enum("variant", list(VARIANTS), list(VARIANTS), "May be repeated.")


def main(_: list[str]) -> None:
    out = Path(OUT.value)
    out.mkdir(parents=True, exist_ok=True)
    x = TOYS[DATA.value](STEPS.value * LatentPreset.batch, 0)[0]
    fresh, modes = TOYS[DATA.value](POINTS.value, 1)
    samples, codes = {}, {}
    for name in CHOSEN.value:
        kind, settings = VARIANTS[name]
        preset = dataclasses.replace(LatentPreset.for_data(kind, x, "flow"), **settings)
        model = preset.build(kind, Array(x))
        model.fit(x, batch_size=preset.batch, verbose=0)
        codes[name] = model.encode(fresh)
        result = {"variant": name, **score_codes(model, Array(x), Array(fresh))}
        for method, sampler in SAMPLERS.items():
            drawn = model.sample(len(fresh), seed=0, sampler=sampler)
            result[method] = nearest_neighbour_accuracy(drawn, fresh)
            samples[f"{name}, {method}: {result[method]:.2f}"] = drawn
        print(json.dumps(result), flush=True)
    save_scatter(out / "samples.png", samples, same_axes=True)
    save_scatter(out / "latent.png", codes, dict.fromkeys(codes, modes))


if __name__ == "__main__":
    app.run(main)
