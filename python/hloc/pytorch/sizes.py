"""A program's dynamic dimensions, as JAX's symbolic sizes and as hloc's ranges."""

from __future__ import annotations

from typing import Any

import jax
import torch
from torch.export import ExportedProgram
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from .aten import to_dtype


class Sizes:
    def __init__(self, program: ExportedProgram) -> None:
        # PyTorch traces as if no size were 0 or 1 and then admits both. JAX admits 1.
        self._ranges = {
            symbol: ValueRanges(1 if limits.lower <= 2 else limits.lower, limits.upper)
            for symbol, limits in program.range_constraints.items()
            if symbol.is_Symbol and not symbol.name.startswith(("u", "z"))
        }
        lower = [f"{symbol} >= {limits.lower}" for symbol, limits in self._ranges.items() if limits.lower > 1]
        upper = [f"{symbol} <= {limits.upper}" for symbol, limits in self._ranges.items() if limits.upper != int_oo]
        self._scope = jax.export.SymbolicScope(lower + upper)

    def abstract(self, example: torch.Tensor) -> Any:
        sizes = [str(size.node.expr if isinstance(size, torch.SymInt) else size) for size in example.shape]
        return jax.ShapeDtypeStruct(
            jax.export.symbolic_shape(",".join(sizes), scope=self._scope), to_dtype(example.dtype)
        )

    def flag(self, name: str, example: torch.Tensor) -> list[str]:
        """Nothing if the shape is fixed, or has no bound: `--max-size` may give one."""
        limits = [
            bound_sympy(size.node.expr, self._ranges) if isinstance(size, torch.SymInt) else ValueRanges(size, size)
            for size in example.shape
        ]
        if all(one.is_singleton() for one in limits) or any(one.upper == int_oo for one in limits):
            return []
        spelled = (str(one.lower) if one.is_singleton() else f"{one.lower}..{one.upper}" for one in limits)
        return [f"--shape={name}={'x'.join(spelled)}"]
