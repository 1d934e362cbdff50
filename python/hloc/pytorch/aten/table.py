"""The table of ops, by their name without the overload."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any, TypeVar

import jax.numpy as jnp
import torch

F = TypeVar("F", bound=Callable[..., Any])


class Operands(enum.Enum):
    """The type that an op's tensors get first. Its results are converted afterwards to the types that PyTorch gives."""

    UNCHANGED = enum.auto()
    # That of the first result, and at least float32 for floats, as in PyTorch's kernels.
    LIKE_RESULT = enum.auto()
    # The same, also for the numbers among the first two operands.
    ELEMENTWISE = enum.auto()
    # That to which PyTorch promotes the two.
    COMMON = enum.auto()
    # Their own, and at least float32 for floats.
    WIDENED = enum.auto()


class UnsupportedError(Exception):
    """An op has no translation for these arguments."""


# A function may give a callable in place of one of several results: it is called only if that result is used.
OPS: dict[str, tuple[Callable[..., Any], Operands]] = {}


def define(operands: Operands, **functions: Callable[..., Any]) -> None:
    OPS.update({name: (function, operands) for name, function in functions.items()})


def op(operands: Operands, *names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        define(operands, **dict.fromkeys(names, function))
        return function

    return register


def to_dtype(dtype: torch.dtype) -> Any:
    return jnp.dtype(str(dtype).removeprefix("torch."))


def axes_of(x: Any, dim: Any) -> tuple[int, ...]:
    """PyTorch reduces every axis when it is given none, and lets a scalar name axis 0."""
    dims = [dim] if isinstance(dim, int) else dim or range(x.ndim)
    return tuple(axis % x.ndim for axis in dims) if x.ndim else ()
