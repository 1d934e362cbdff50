"""Compiles JAX functions, PyTorch modules and ONNX files ahead of time, and calls the results from NumPy.

>>> loss_and_grad = hloc.compile(loss, params, batch, grad=0)
>>> value, grads = loss_and_grad(params, batch)
>>> hloc.build(loss, params, batch, grad=0, output="loss.o", header="loss.h")
>>> hloc.build(module.eval(), images, output="net.o", header="net.h")

`load` needs only NumPy.
"""

from .compiler import Function
from .frontends import build, compile, export
from .library import Library, Slot, load
from .tools import Error

__all__ = ["Error", "Function", "Library", "Slot", "build", "compile", "export", "load"]
