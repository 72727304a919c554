"""A notebook-first course in multi-agent reinforcement learning, with one file per algorithm."""

import importlib
from typing import TYPE_CHECKING, Any

from minimarl.errors import TrainingError, UsageError

if TYPE_CHECKING:
    from minimarl.envs.choice import make_env
    from minimarl.training.lava_protocol import generalisation
    from minimarl.training.plots import plot
    from minimarl.training.run import Run, load
    from minimarl.training.scores import scores
    from minimarl.training.sweep import sweep
    from minimarl.training.train import resume, train

__version__ = "0.1.0"
__all__ = [
    "Run",
    "TrainingError",
    "UsageError",
    "generalisation",
    "load",
    "make_env",
    "plot",
    "resume",
    "scores",
    "sweep",
    "train",
]

# Imported on first use, so that `minimarl list` does not wait for PyTorch.
HOMES = {
    "make_env": "envs.choice",
    "train": "training.train",
    "resume": "training.train",
    "load": "training.run",
    "Run": "training.run",
    "sweep": "training.sweep",
    "plot": "training.plots",
    "scores": "training.scores",
    "generalisation": "training.lava_protocol",
}


def __getattr__(name: str) -> Any:
    if name not in HOMES:
        raise AttributeError(f"module 'minimarl' has no attribute {name!r}")
    return getattr(importlib.import_module(f"minimarl.{HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
