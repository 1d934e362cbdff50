"""From ranges for JAX's symbolic dimensions to the command's flags."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from .tools import Error

Sizes = Mapping[str, int | tuple[int, int]]


def _spelled(size: Any, sizes: Sizes) -> str:
    if isinstance(size, int):
        return str(size)
    names = sorted(size._get_vars())
    if missing := [name for name in names if name not in sizes]:
        raise Error(f"the symbolic size {missing[0]!r} has no bound: give it one, as in sizes={{{missing[0]!r}: 512}}")
    ranges = [(1, given) if isinstance(given := sizes[name], int) else given for name in names]
    # JAX takes only linear sizes for arguments, so the extremes are at corners.
    corners = [int(size._evaluate(dict(zip(names, corner, strict=True)))) for corner in itertools.product(*ranges)]
    low, high = max(min(corners), 0), max(corners)
    return f"{low}..{high}" if low < high else str(high)


def shape_flags(arrays: Sequence[Any], sizes: Sizes) -> list[str]:
    """One for each of a module's arguments that has a symbolic size."""
    return [
        f"--shape={index}={'x'.join(_spelled(size, sizes) for size in array.shape)}"
        for index, array in enumerate(arrays)
        if not all(isinstance(size, int) for size in array.shape)
    ]
