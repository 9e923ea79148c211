"""Runs TorchScript models on NumPy arrays or torch tensors, without needing torch."""

from relight import _native
from relight._module import Module, load
from relight._native import Error, Interrupted, OutOfMemory

__all__ = ["Error", "Interrupted", "Module", "OutOfMemory", "load"]
__version__ = _native.version
