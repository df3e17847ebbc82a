"""The models and their presets."""

from cyclekeras.cycle_cvae.affine.model import AffineCycleCVAE
from cyclekeras.cycle_cvae.model import CycleBase, CycleCVAE
from cyclekeras.cycle_cvae.preset import CyclePreset
from cyclekeras.cygen.baselines.adversarial import BiGAN, GibbsNet
from cyclekeras.cygen.baselines.dae import DAE
from cyclekeras.cygen.baselines.vae import VAE
from cyclekeras.cygen.model import CyGen
from cyclekeras.cygen.preset import LatentPreset
from cyclekeras.graph_text.baselines.rule_based import RuleBased
from cyclekeras.graph_text.baselines.umt import UMT
from cyclekeras.graph_text.model import GraphText
from cyclekeras.graph_text.preset import GraphTextPreset
from cyclekeras.graph_text.t5.checkpoints import load_t5
from cyclekeras.graph_text.t5.model import T5GraphText
from cyclekeras.graph_text.t5.preset import T5Preset
from cyclekeras.graph_text.translator import RoundTrip

__all__ = [
    "DAE",
    "UMT",
    "VAE",
    "AffineCycleCVAE",
    "BiGAN",
    "CyGen",
    "CycleBase",
    "CycleCVAE",
    "CyclePreset",
    "GibbsNet",
    "GraphText",
    "GraphTextPreset",
    "LatentPreset",
    "RoundTrip",
    "RuleBased",
    "T5GraphText",
    "T5Preset",
    "load_t5",
]
