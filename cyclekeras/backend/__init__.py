"""What `keras.ops` lacks: gradients, loops, seeds, compilation and the TFP substrate."""

from cyclekeras.backend.choice import framework
from cyclekeras.backend.config import Configurable, register
from cyclekeras.backend.engine import as_number, seed_states
from cyclekeras.backend.keras_private import DataPosition
from cyclekeras.backend.seeds import as_seed, split_seed
from cyclekeras.backend.types import Distribution, Seed, Shape, Tensor

tfp = framework.tfp
tfd = tfp.distributions
Engine = framework.Engine
as_pipeline = framework.as_pipeline
cluster_scope = framework.cluster_scope
compiled = framework.compiled
current_workers = framework.current_workers
exact_matmul = framework.exact_matmul
fold = framework.fold
grad = framework.grad
scan = framework.scan
vjp = framework.vjp
while_loop = framework.while_loop

__all__ = [
    "Configurable",
    "DataPosition",
    "Distribution",
    "Engine",
    "Seed",
    "Shape",
    "Tensor",
    "as_number",
    "as_pipeline",
    "as_seed",
    "cluster_scope",
    "compiled",
    "current_workers",
    "exact_matmul",
    "fold",
    "grad",
    "register",
    "scan",
    "seed_states",
    "split_seed",
    "tfd",
    "tfp",
    "vjp",
    "while_loop",
]
