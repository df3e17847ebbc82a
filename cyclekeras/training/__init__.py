"""The base model, its schedules and callbacks, and run folders."""

from cyclekeras.serving.endpoint import Endpoint
from cyclekeras.training.callbacks.checkpoint import Checkpoint
from cyclekeras.training.callbacks.compatibility_monitor import CompatibilityMonitor
from cyclekeras.training.callbacks.pace import Pace
from cyclekeras.training.model import Model
from cyclekeras.training.runs.budget import Budget
from cyclekeras.training.runs.run import Run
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
