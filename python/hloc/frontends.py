"""The package's entry points, which hand a program to the frontend for its kind."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import compiler
from .tools import Error

# The package's module and its extra, by a file's extension.
FILES = {".onnx": ("onnx_files", "onnx"), ".pt2": ("pytorch", "torch")}


def _frontend(program: Any) -> Any:
    torch = sys.modules.get("torch")
    if isinstance(program, str | os.PathLike):
        if Path(program).suffix.lower() not in FILES:
            raise Error(f"{program} is neither an .onnx nor a .pt2 file; the `hloc` command takes StableHLO files")
        if not Path(program).is_file():
            raise Error(f"cannot find {program}")
        module, extra = FILES[Path(program).suffix.lower()]
    elif torch and isinstance(program, torch.nn.Module | torch.export.ExportedProgram):
        module, extra = FILES[".pt2"]
    elif type(program).__name__ == "ModelProto":
        module, extra = FILES[".onnx"]
    else:
        return compiler
    try:
        return importlib.import_module(f".{module}", __package__)
    except ModuleNotFoundError as error:
        raise Error(f"this needs {error.name}: run `pip install 'hloc[{extra}]'`") from error


def build(program: Any, *arguments: Any, output: compiler.FilePath, **options: Any) -> None:
    """Writes what `hloc compile` would, for a JAX function, a PyTorch module, or an .onnx or .pt2 file.

    The options are those of `hloc.compiler.build`, and of `hloc.pytorch.build` or `hloc.onnx_files.build`.
    """
    _frontend(program).build(program, *arguments, output=output, **options)


def compile(program: Any, *arguments: Any, **options: Any) -> Callable[..., Any]:
    """Compiles what `build` takes for this machine, and loads the result."""
    return _frontend(program).compile(program, *arguments, **options)


def export(program: Any, *arguments: Any, **options: Any) -> bytes:
    """What `build` takes, as a module for the `hloc` command."""
    return _frontend(program).export(program, *arguments, **options)
