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
from cyclekeras.models.vae import VAE

__all__ = [
    "DAE",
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
]
