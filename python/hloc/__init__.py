"""Compiles JAX functions ahead of time with hloc, and calls the results from NumPy.

>>> loss_and_grad = hloc.compile(loss, params, batch, grad=0)
>>> value, grads = loss_and_grad(params, batch)
>>> hloc.build(loss, params, batch, grad=0, output="loss.o", header="loss.h")

Only `export`, `build` and `compile` need JAX.
"""

from .compiler import Function, build, compile, export
from .library import Library, Slot, load
from .tools import Error

__all__ = ["Error", "Function", "Library", "Slot", "build", "compile", "export", "load"]
