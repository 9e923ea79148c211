"""The programs that race.py times, with seeded weights. Each module here holds one group.

A model's `step` is what a user of torch.compile would compile, leaving the loop to Python.
"""

from . import control, fusion, irregular, libraries, models, precision, streaming, vision
from .registry import WORKLOADS, Calls, Setup

__all__ = ["WORKLOADS", "Calls", "Setup"]
__all__ += ["control", "fusion", "irregular", "libraries", "models", "precision"]
__all__ += ["streaming", "vision"]
