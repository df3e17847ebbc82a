"""The models and their presets."""

from cyclekeras.models.adversarial import BiGAN, GibbsNet
from cyclekeras.models.affine_cycle_cvae import AffineCycleCVAE
from cyclekeras.models.cycle_base import CycleBase
from cyclekeras.models.cycle_cvae import CycleCVAE
from cyclekeras.models.cycle_preset import CyclePreset
from cyclekeras.models.cygen import CyGen
from cyclekeras.models.dae import DAE
from cyclekeras.models.graph_text import GraphText
from cyclekeras.models.graph_text_preset import GraphTextPreset
from cyclekeras.models.latent_presets import LatentPreset
from cyclekeras.models.rule_based import RuleBased
from cyclekeras.models.t5_checkpoints import load_t5
from cyclekeras.models.t5_graph_text import T5GraphText
from cyclekeras.models.t5_preset import T5Preset
from cyclekeras.models.translator import RoundTrip
from cyclekeras.models.umt import UMT
from cyclekeras.models.vae import VAE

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
