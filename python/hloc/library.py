"""Calls a shared library that hloc built, with NumPy arrays."""

from __future__ import annotations

import ctypes
import json
import math
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .tools import Error

SCRATCH_ALIGNMENT = 64
STATUSES = {
    2: " (HLOC_PYTHON_CALLBACK): it reached a call back into Python, such as an error that Equinox raises",
    3: " (HLOC_SIZE_OUT_OF_RANGE): a size is outside its range, or too small for an op",
    4: " (HLOC_SIZE_MISMATCH): sizes that must be equal are not",
    5: " (HLOC_SHAPE_ASSERTION_FAILED): its sizes fail an assertion",
    6: " (HLOC_BAD_WEIGHTS): its last input is not the file of weights that was written with it",
}
NAMED_TYPES = {"i1": "bool", "bf16": "bfloat16", "complex<f32>": "complex64", "complex<f64>": "complex128"}


def _dtype(element: str) -> np.dtype[Any]:
    """From MLIR's spelling: f32, ui8, f8E4M3FN."""
    name = NAMED_TYPES.get(element)
    if name is None:
        kind, bits, variant = re.findall(r"([a-z]+)(\d+)(.*)", element)[0]
        name = {"i": "int", "ui": "uint", "f": "float"}[kind] + bits + (f"_{variant.lower()}" if variant else "")
    if hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, name))


def _rank(dtype: np.dtype[Any]) -> int:
    """By name, because NumPy takes the types of ml_dtypes for opaque bytes."""
    return next((rank for rank, kind in enumerate(("bool", "int", "float", "complex")) if kind in dtype.name), 4)


def _holds(dtype: np.dtype[Any], given: NDArray[Any]) -> bool:
    if _rank(given.dtype) > _rank(dtype):
        return False
    if _rank(dtype) < 2:
        return bool(
            np.array_equal(given.astype(dtype).astype(given.dtype), given)
            and (given < 0).sum() == (given.astype(dtype) < 0).sum()
        )
    with np.errstate(all="ignore"):
        return bool(np.array_equal(np.isfinite(given.astype(dtype)), np.isfinite(given)))


@dataclass(frozen=True)
class Slot:
    """One array that a function takes or gives."""

    name: str | None
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    """The largest."""
    varying: tuple[tuple[int, int], ...] = ()
    """Each axis whose size a call chooses, and the least that it may be."""

    def shape_at(self, sizes: Iterator[int]) -> tuple[int, ...]:
        """Takes one of `sizes` for each varying axis."""
        return tuple(next(sizes) if axis in dict(self.varying) else most for axis, most in enumerate(self.shape))

    def accept(self, index: int, value: ArrayLike) -> NDArray[Any]:
        """The value as this slot's array. A float may be rounded; nothing else may change."""
        given = np.asarray(value)
        label = f"input {index}" + (f" ({self.name})" if self.name else "")
        ranges = [range(dict(self.varying).get(axis, most), most + 1) for axis, most in enumerate(self.shape)]
        if given.ndim != len(ranges) or any(size not in own for size, own in zip(given.shape, ranges, strict=True)):
            spelled = str(tuple(f"{own[0]}..{own[-1]}" if len(own) > 1 else own[0] for own in ranges)).replace("'", "")
            raise ValueError(f"{label} must have the shape {spelled}, not {given.shape}")
        if given.dtype != self.dtype and not _holds(self.dtype, given):
            raise TypeError(f"{label} must be {self.dtype}, which cannot hold these {given.dtype} values")
        return np.require(given, self.dtype, ["C_CONTIGUOUS", "ALIGNED"])


def _slots(entry: dict[str, Any], side: str) -> tuple[Slot, ...]:
    sizes = (entry.get("sizes") or {}).get(side, [])
    return tuple(
        Slot(
            slot["name"],
            _dtype(slot["element"]),
            tuple(slot["dims"]),
            tuple((size["axis"], size["low"]) for size in sizes if size["array"] == index),
        )
        for index, slot in enumerate(entry[side])
    )


def _as_matrix(pattern: dict[str, Any] | None) -> Callable[[NDArray[Any]], Any]:
    """What makes a SciPy array of a sparse block's nonzeros. Any other output stays as it is."""
    if pattern is None:
        return lambda values: values
    from scipy.sparse import csc_array

    rows, starts = (np.array(pattern[part], np.int32) for part in ("rows", "column_starts"))
    # SciPy changes these in place, as when it drops zeros.
    return lambda values: csc_array((values, rows.copy(), starts.copy()), tuple(pattern["shape"]))


def _addresses(arrays: list[NDArray[Any]]) -> ctypes.Array[ctypes.c_void_p]:
    return (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


class Library:
    """One entry point. It takes the flat list of inputs and returns the list of outputs, from any thread."""

    def __init__(self, path: Path, description: dict[str, Any], name: str | None, threads: int | None) -> None:
        entries = {entry["name"]: entry for entry in description["entries"]}
        if name is None and len(entries) == 1:
            (name,) = entries
        if name not in entries:
            raise Error(f"choose one of {', '.join(entries)} in {path} with `name`")
        self.name = name
        self.inputs, self.outputs = _slots(entries[name], "inputs"), _slots(entries[name], "outputs")
        self._finishers = [_as_matrix(slot.get("sparse")) for slot in entries[name]["outputs"]]

        # The system would give back the library it first loaded from a path, even after a rebuild.
        with tempfile.TemporaryDirectory(prefix="hloc-") as folder:
            library = ctypes.CDLL(str(shutil.copy(path, folder)))
        if not library[f"{name}_supported"]():
            raise Error(
                f"{path} was built for the CPU `{description['machine']['cpu']}`, whose features this one lacks"
            )
        self._output_dims = library[f"{name}_output_dims"] if entries[name].get("sizes") else None
        self._call = library[f"{name}_call_sized" if self._output_dims else f"{name}_call"]
        self._call.argtypes = [ctypes.c_void_p] * (6 if self._output_dims else 4)
        scratch_bytes = library[f"{name}_scratch_bytes"]
        scratch_bytes.restype = ctypes.c_size_t
        self._scratch_bytes: int = scratch_bytes()
        self._idle_scratch: list[NDArray[np.uint8]] = []

        self._pool: int | None = None
        threads = min(threads or os.cpu_count() or 1, description["max_threads"])
        if threads > 1 and description["uses_pool"]:
            library.hloc_pool_new.restype = ctypes.c_void_p
            self._pool = library.hloc_pool_new(threads)
            weakref.finalize(self, library.hloc_pool_free, ctypes.c_void_p(self._pool)).atexit = False
        self._process = os.getpid()

    def __call__(self, *values: ArrayLike) -> list[NDArray[Any]]:
        if len(values) != len(self.inputs):
            raise TypeError(f"{self.name} takes {len(self.inputs)} arrays, not {len(values)}")
        inputs = [slot.accept(index, values[index]) for index, slot in enumerate(self.inputs)]
        outputs = self._call_sized(inputs) if self._output_dims else self._call_fixed(inputs)
        return [finish(output) for finish, output in zip(self._finishers, outputs, strict=True)]

    def _call_fixed(self, inputs: list[NDArray[Any]]) -> list[NDArray[Any]]:
        outputs = [np.empty(slot.shape, slot.dtype) for slot in self.outputs]
        self._run(_addresses(inputs), _addresses(outputs))
        return outputs

    def _call_sized(self, inputs: list[NDArray[Any]]) -> list[NDArray[Any]]:
        assert self._output_dims
        sizes = [x.shape[axis] for x, slot in zip(inputs, self.inputs, strict=True) for axis, _ in slot.varying]
        given = (ctypes.c_int64 * len(sizes))(*sizes)
        found = (ctypes.c_int64 * sum(len(slot.varying) for slot in self.outputs))()
        self._check(self._output_dims(given, found))
        room = iter(found[:])
        outputs = [np.empty(slot.shape_at(room), slot.dtype) for slot in self.outputs]
        self._run(_addresses(inputs), given, _addresses(outputs), found)
        # A size that depends on data may be less than its room.
        live = iter(found[:])
        shapes = [slot.shape_at(live) for slot in self.outputs]
        return [x.ravel()[: math.prod(shape)].reshape(shape) for x, shape in zip(outputs, shapes, strict=True)]

    def _run(self, *arguments: Any) -> None:
        try:
            scratch = self._idle_scratch.pop()
        except IndexError:
            scratch = np.empty(self._scratch_bytes + SCRATCH_ALIGNMENT, np.uint8)
        start = scratch.ctypes.data + -scratch.ctypes.data % SCRATCH_ALIGNMENT
        # A forked child has the pool but not its threads.
        pool = self._pool if os.getpid() == self._process else None
        status = self._call(*arguments, start, pool)
        self._idle_scratch.append(scratch)
        self._check(status)

    def _check(self, status: int) -> None:
        if status != 0:
            raise Error(f"{self.name} failed with status {status}{STATUSES.get(status, '')}")


def load(path: str | os.PathLike[str], *, name: str | None = None, threads: int | None = None) -> Library:
    """Loads a shared library through the description at PATH.json, which `build` or `hloc compile --json` wrote.

    `name` chooses among several entry points. `threads` defaults to every core.
    """
    description = Path(f"{os.fspath(path)}.json")
    if not description.is_file():
        raise Error(f"cannot find {description}: `hloc compile --json {description}` writes it")
    return Library(Path(path), json.loads(description.read_text(encoding="utf-8")), name, threads)
