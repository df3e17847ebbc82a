"""The ablations of the CyGen paper, in one command.

    python examples/cygen_ablations.py --out runs/ablations [--data 8gaussians] [--steps 3000]

Prints a JSON line for each variant, and draws the samples of each and its latent space.
"""

import argparse
import dataclasses
import json
from pathlib import Path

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--data", default="pinwheel", choices=TOYS)
    parser.add_argument("--steps", type=int, default=3000)
    flags = parser.parse_args()
    flags.out.mkdir(parents=True, exist_ok=True)

    x, _ = TOYS[flags.data](flags.steps * LatentPreset.batch, 0)
    fresh, modes = TOYS[flags.data](5000, 1)
    samples, codes = {}, {}
    for name, (kind, settings) in VARIANTS.items():
        preset = dataclasses.replace(LatentPreset.for_data(kind, x), **settings)
        model = preset.build(kind, Array(x))
        model.fit(x, batch_size=preset.batch, verbose=0)
        codes[name] = model.encode(fresh)
        result = {"variant": name, **score_codes(model, Array(x), Array(fresh))}
        for method, sampler in SAMPLERS.items():
            drawn = model.sample(len(fresh), seed=0, sampler=sampler)
            result[method] = nearest_neighbour_accuracy(drawn, fresh)
            samples[f"{name}, {method}: {result[method]:.2f}"] = drawn
        print(json.dumps(result), flush=True)
    save_scatter(flags.out / "samples.png", samples, same_axes=True)
    save_scatter(flags.out / "latent.png", codes, dict.fromkeys(codes, modes))


if __name__ == "__main__":
    main()
