"""The base model, its schedules and callbacks, and run folders."""

from cyclekeras.training.budget import Budget
from cyclekeras.training.checkpoint import Checkpoint
from cyclekeras.training.compatibility_monitor import CompatibilityMonitor
from cyclekeras.training.export import Endpoint
from cyclekeras.training.model import Model
from cyclekeras.training.pace import Pace
from cyclekeras.training.run import Run
from cyclekeras.training.schedule import Schedule

__all__ = [
    "Budget",
    "Checkpoint",
    "CompatibilityMonitor",
    "Endpoint",
    "Model",
    "Pace",
    "Run",
    "Schedule",
]
