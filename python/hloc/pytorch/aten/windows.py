"""Convolutions and pools."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import lax

from .table import Operands, UnsupportedError, define, op

Sizes = Sequence[int]


def _each(sizes: int | Sizes, rank: int) -> list[int]:
    sizes = [sizes] if isinstance(sizes, int) else list(sizes)
    return sizes * rank if len(sizes) == 1 else sizes


@op(Operands.UNCHANGED, "convolution")
def convolution(x: Any, weight: Any, bias: Any, *options: Any) -> Any:
    stride, padding, dilation, transposed, output_padding, groups = options
    rank = x.ndim - 2
    stride, padding, dilation, extra = (_each(one, rank) for one in (stride, padding, dilation, output_padding or 0))
    convolve = functools.partial(lax.conv_general_dilated, rhs_dilation=dilation, feature_group_count=groups)
    if transposed:
        inputs, outputs, *window = weight.shape
        weight = weight.reshape(groups, inputs // groups, outputs, *window).swapaxes(1, 2)
        weight = jnp.flip(weight.reshape(groups * outputs, inputs // groups, *window), range(2, x.ndim))
        borders = [(size - 1) * gap - pad for size, gap, pad in zip(window, dilation, padding)]
        result = convolve(x, weight, [1] * rank, [(one, one + more) for one, more in zip(borders, extra)], stride)
    else:
        result = convolve(x, weight, stride, [(pad, pad) for pad in padding])
    return result if bias is None else result + bias.reshape(-1, *[1] * rank)


class _Windows:
    """Where a pool's windows lie on the last `rank` axes."""

    def __init__(self, x: Any, rank: int, sizes: Sequence[int | Sizes], ceil_mode: bool) -> None:
        size, stride, padding, dilation = sizes
        self.size, self.stride, self.padding, self.dilation = (
            _each(one, rank) for one in (size, stride or size, padding, dilation)
        )
        self.lengths = x.shape[-rank:]
        self.overhang = [self._overhang(axis) if ceil_mode else 0 for axis in range(rank)]

    def _overhang(self, axis: int) -> int:
        """How far `ceil_mode` lets the last window pass the padding. It must start before the padding does."""
        length, pad, stride = self.lengths[axis], self.padding[axis], self.stride[axis]
        room = length + 2 * pad - (self.size[axis] - 1) * self.dilation[axis] - 1
        more = -room % stride
        return more if room + more < length + pad else 0

    def reduce(self, operands: Any, start: Any, combine: Callable[..., Any], is_padded: bool = True) -> Any:
        outer = (operands[0] if isinstance(operands, tuple) else operands).ndim - len(self.size)
        borders = [(pad * is_padded, pad * is_padded + more) for pad, more in zip(self.padding, self.overhang)]
        size, stride, dilation = ([1] * outer + one for one in (self.size, self.stride, self.dilation))
        return lax.reduce_window(operands, start, combine, size, stride, [(0, 0)] * outer + borders, None, dilation)


def _max_pool(
    rank: int, x: Any, size: Sizes, stride: Sizes = (), padding: Any = 0, dilation: Any = 1, ceil_mode: bool = False
) -> Any:
    windows = _Windows(x, rank, (size, stride, padding, dilation), ceil_mode)
    lowest = x.dtype.type(-math.inf if jnp.issubdtype(x.dtype, jnp.floating) else jnp.iinfo(x).min)

    def better(one: Any, other: Any) -> Any:
        wins = (one[0] > other[0]) | (one[0] != one[0]) | ((one[0] == other[0]) & (one[1] < other[1]))
        return jnp.where(wins, one[0], other[0]), jnp.where(wins, one[1], other[1])

    def positions() -> Any:
        area = math.prod(windows.lengths)
        flat = jnp.broadcast_to(jnp.arange(area).reshape(windows.lengths), x.shape)
        return windows.reduce((lax.stop_gradient(x), flat), (lowest, jnp.asarray(area, flat.dtype)), better)[1]

    return windows.reduce(x, lowest, lax.max), positions


def _average_pool(rank: int, x: Any, size: Sizes, *options: Any) -> Any:
    defaults: list[Any] = [(), 0, False, True, None]
    stride, padding, ceil_mode, counts_padding, divisor = list(options) + defaults[len(options) :]
    windows, zero = _Windows(x, rank, (size, stride, padding, 1), ceil_mode), x.dtype.type(0)
    if divisor is None and not any(windows.overhang) and (counts_padding or not any(windows.padding)):
        divisor = math.prod(windows.size)
    elif divisor is None:
        counted = [length + 2 * pad * counts_padding for length, pad in zip(windows.lengths, windows.padding)]
        divisor = windows.reduce(jnp.ones(counted, x.dtype), zero, lax.add, not counts_padding)
    return windows.reduce(x, zero, lax.add) / divisor


def _adaptive_pool(reduce: Callable[..., Any], x: Any, size: Sizes) -> Any:
    for axis, count in enumerate(size, x.ndim - len(size)):
        length = x.shape[axis]
        if length % count == 0:
            x = reduce(x.reshape(*x.shape[:axis], count, length // count, *x.shape[axis + 1 :]), axis + 1)
        else:
            spans = [(at * length // count, -(-(at + 1) * length // count)) for at in range(count)]
            x = jnp.stack([reduce(lax.slice_in_dim(x, *span, axis=axis), axis) for span in spans], axis)
    return x


def _adaptive_max_pool(x: Any, size: Sizes) -> Any:
    def first_largest(x: Any, axis: int) -> Any:
        at = jnp.argmax(lax.stop_gradient(x), axis, keepdims=True)
        return jnp.take_along_axis(x, at, axis, mode="clip").squeeze(axis)

    def positions() -> Any:
        raise UnsupportedError("return_indices=True")

    # The last axis goes first, so that of equal elements the first in row-major order wins.
    axes = list(range(x.ndim - len(size), x.ndim))
    pooled = _adaptive_pool(first_largest, jnp.moveaxis(x, axes, axes[::-1]), size[::-1])
    return jnp.moveaxis(pooled, axes, axes[::-1]), positions


define(
    Operands.WIDENED,
    max_pool2d_with_indices=functools.partial(_max_pool, 2),
    max_pool3d_with_indices=functools.partial(_max_pool, 3),
    avg_pool2d=functools.partial(_average_pool, 2),
    avg_pool3d=functools.partial(_average_pool, 3),
    _adaptive_avg_pool2d=functools.partial(_adaptive_pool, jnp.mean),
    _adaptive_avg_pool3d=functools.partial(_adaptive_pool, jnp.mean),
    adaptive_max_pool2d=_adaptive_max_pool,
    adaptive_max_pool3d=_adaptive_max_pool,
)
