"""Core ATen, the ops that PyTorch reduces every model to, as JAX functions.

A few larger ops are here too, where their decomposition is slow or lacks the derivative that autograd gives.
"""

from . import arithmetic, indexing, layers, windows
from .table import OPS, Operands, UnsupportedError, to_dtype

__all__ = ["OPS", "Operands", "UnsupportedError", "arithmetic", "indexing", "layers", "to_dtype", "windows"]
