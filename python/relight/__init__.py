"""Runs TorchScript models on NumPy arrays or torch tensors, without needing torch."""

from relight import _native
from relight._module import Module, load, manual_seed, trim_gpu_memory
from relight._native import Error, Interrupted, OutOfMemory, Variable

__all__ = [
    "Error",
    "Interrupted",
    "Module",
    "OutOfMemory",
    "Variable",
    "load",
    "manual_seed",
    "trim_gpu_memory",
]
__version__ = _native.version
