"""Runs many single ops on NumPy arrays in one `hloc run`."""

from __future__ import annotations

import copy
import os
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

HLOC = os.environ.get("HLOC", "target/release/hloc")
Arrays = Sequence[NDArray[Any]]


def tensor_type(x: NDArray[Any]) -> str:
    bits = 8 * x.itemsize
    element = {"b": "i1", "i": f"i{bits}", "u": f"ui{bits}", "f": f"f{bits}", "c": f"complex<f{bits // 2}>"}
    return f"tensor<{''.join(f'{size}x' for size in x.shape)}{element[x.dtype.kind]}>"


def types(arrays: Iterable[NDArray[Any]]) -> str:
    return ", ".join(map(tensor_type, arrays))


def hloc(*arguments: str | Path, text: str) -> str:
    done = subprocess.run([HLOC, *arguments], input=text, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Program:
    """A function whose arguments are the operands of each call, and whose results are theirs."""

    def __init__(self) -> None:
        self.inputs: list[NDArray[Any]] = []
        self.results: list[Arrays] = []
        self.lines: list[str] = []
        self.rewritten = ""

    def call(self, op: str, operands: Arrays, results: Arrays, attributes: str = "", region: str = "") -> None:
        """Only the shapes and types of `results` count."""
        names = ", ".join(f"%x{len(self.inputs) + i}" for i in range(len(operands)))
        head = f'%y{len(self.results)}:{len(results)} = "{op}"({names})' + (f" ({{{region}}})" if region else "")
        self.lines.append(f"{head} {{{attributes}}} : ({types(operands)}) -> ({types(results)})")
        self.inputs += operands
        self.results.append(results)

    def text(self) -> str:
        arguments = ", ".join(f"%x{i}: {tensor_type(x)}" for i, x in enumerate(self.inputs))
        names = ", ".join(f"%y{i}#{j}" for i, results in enumerate(self.results) for j in range(len(results)))
        returned = types(result for results in self.results for result in results)
        body = "\n".join([*self.lines, f"return {names} : {returned}"])
        return self.rewritten or f"func.func @main({arguments}) -> ({returned}) {{\n{body}\n}}"

    def exported(self) -> Program:
        """The same function as plain StableHLO."""
        exported = copy.copy(self)
        exported.rewritten = hloc("opt", "--name-linalg", "--expand-linalg-portably", "-", text=self.text())
        assert "hloc." not in exported.rewritten
        return exported

    def run(self, *flags: str) -> list[list[NDArray[Any]]]:
        """The results of each call."""
        with tempfile.TemporaryDirectory() as folder:
            inputs, outputs = Path(folder, "in.npz"), Path(folder, "out.npz")
            np.savez(inputs, *self.inputs)
            hloc("run", "-", "--input", inputs, "--output", outputs, *flags, text=self.text())
            with np.load(outputs) as archive:
                arrays = (archive[name] for name in archive.files)
                return [[next(arrays) for _ in results] for results in self.results]
