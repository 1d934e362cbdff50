"""A program's dynamic dimensions, as JAX's symbolic sizes and as hloc's ranges."""

from __future__ import annotations

import re
from typing import Any

import jax
import torch
from torch.export import ExportedProgram
from torch.utils._sympy.numbers import int_oo
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from ..tools import Error
from .aten import to_dtype
from .capture import Capture

SIZE = r"L\S+\.size\(\)\[\d+\]"


def _other_branch_at_one(condition: torch.SymBool) -> set[Any]:
    """An export decides `size == 1` without a trace, as if no size could be 1."""
    test, other = condition.node.expr, not condition.node.hint
    alone = {symbol for symbol in test.free_symbols if test.subs(symbol, 1) == other}
    return alone or (test.free_symbols if test.subs(dict.fromkeys(test.free_symbols, 1)) == other else set())


class Sizes:
    def __init__(self, program: ExportedProgram, capture: Capture) -> None:
        for guard in getattr(program, "_guards_code", ()):
            # Unless the model tested it, PyTorch told two sizes apart only to choose strides.
            relation = "[=!]=" if capture.prefix and not capture.branches else "=="
            if not re.fullmatch(f"{SIZE} {relation} {SIZE}", guard):
                raise Error(f"the model was traced only for sizes where {guard}; give them as named `Dim`s")
        above_one = {symbol for condition in capture.branches for symbol in _other_branch_at_one(condition)}

        def least(symbol: Any, stated: int) -> int:
            # An inferred size, such as the labels', is stated from 2, and PyTorch then admits 1. JAX never admits 0.
            admitted = 1 if stated <= 2 and capture.has_loss and not capture.is_size_oblivious else stated
            return max(admitted, 2 if symbol in above_one else 1)

        self._ranges = {
            symbol: ValueRanges(least(symbol, limits.lower), limits.upper)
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
