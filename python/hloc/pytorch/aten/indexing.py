"""Ops that make, move and pick elements. An index out of range is clamped, where PyTorch would raise."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .table import Operands, UnsupportedError, define, op

# What PyTorch writes for a slice without an end.
NO_END = 2**62

define(Operands.UNCHANGED, **dict.fromkeys(("alias", "clone", "detach", "lift_fresh_copy"), lambda x: x))
define(
    Operands.UNCHANGED,
    _to_copy=lambda x: x,
    stop=lax.stop_gradient,
    seed=jnp.zeros_like,
    copy=lambda x, source, non_blocking=False: jnp.broadcast_to(source, x.shape),
    view=jnp.reshape,
    _unsafe_view=jnp.reshape,
    permute=lambda x, dims: jnp.transpose(x, dims),
    unsqueeze=jnp.expand_dims,
    flip=lambda x, dims: jnp.flip(x, dims) if x.ndim else x,
    repeat=jnp.tile,
    diagonal=lambda x, offset=0, dim1=0, dim2=1: jnp.diagonal(x, offset, dim1, dim2),
    tril=lambda x, diagonal=0: jnp.tril(x, diagonal),
    triu=lambda x, diagonal=0: jnp.triu(x, diagonal),
    empty=jnp.zeros,
    empty_strided=lambda size, stride: jnp.zeros(size),
    empty_permuted=lambda size, physical_layout: jnp.zeros(size),
    full=jnp.full,
    full_like=lambda x, value: jnp.full(x.shape, value),
    fill=lambda x, value: jnp.full(x.shape, value),
    scalar_tensor=jnp.asarray,
    sym_size=lambda x, dim: x.shape[dim],
    sym_numel=lambda x: x.size,
    _local_scalar_dense=lambda x: lax.stop_gradient(x.reshape(())),
    index_select=lambda x, dim, index: jnp.take(x, jnp.atleast_1d(index), dim, mode="clip") if x.ndim else x,
)


def is_number(size: Any, value: int) -> bool:
    return isinstance(size, int) and size == value


@op(Operands.UNCHANGED, "arange")
def arange(*bounds: Any) -> Any:
    if any(map(jax.export.is_symbolic_dim, bounds)):
        return jnp.arange(*bounds)
    start, end, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    return start + step * jnp.arange(max(math.ceil((end - start) / step), 0))


@op(Operands.UNCHANGED, "expand")
def expand(x: Any, size: Sequence[Any], implicit: bool = False) -> Any:
    own = (1,) * (len(size) - x.ndim) + x.shape
    return jnp.broadcast_to(x, [kept if is_number(wanted, -1) else wanted for kept, wanted in zip(own, size)])


@op(Operands.UNCHANGED, "squeeze")
def squeeze(x: Any, dim: Any = None) -> Any:
    dims = range(x.ndim) if dim is None else [dim] if isinstance(dim, int) else dim
    return x.squeeze([axis for axis in dims if x.ndim and is_number(x.shape[axis], 1)])


@op(Operands.UNCHANGED, "cat")
def concatenate(parts: Sequence[Any], dim: int = 0) -> Any:
    # An empty vector may stand among tensors of any rank.
    return jnp.concatenate([part for part in parts if part.shape != (0,)] or parts[:1], dim)


def _on_axis(x: Any, dim: int, index: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * (dim % x.ndim), index)


def _span(x: Any, dim: int, start: Any, end: Any, step: Any) -> tuple[Any, ...]:
    return _on_axis(x, dim, slice(start, None if isinstance(end, int) and end >= NO_END else end, step))


@op(Operands.UNCHANGED, "slice")
def take_slice(x: Any, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1) -> Any:
    return x[_span(x, dim, start, end, step)]


@op(Operands.UNCHANGED, "slice_scatter")
def put_slice(x: Any, source: Any, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1) -> Any:
    return x.at[_span(x, dim, start, end, step)].set(source.astype(x.dtype))


define(
    Operands.UNCHANGED,
    select=lambda x, dim, index: x[_on_axis(x, dim, index)],
    select_scatter=lambda x, source, dim, index: x.at[_on_axis(x, dim, index)].set(source.astype(x.dtype)),
    split_with_sizes=lambda x, sizes, dim=0: lax.split(x, sizes, dim % x.ndim),
)


@op(Operands.UNCHANGED, "diagonal_scatter")
def put_diagonal(x: Any, source: Any, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Any:
    steps, moved = jnp.arange(source.shape[-1]), jnp.moveaxis(x, (dim1, dim2), (-2, -1))
    moved = moved.at[..., steps + max(-offset, 0), steps + max(offset, 0)].set(source)
    return jnp.moveaxis(moved, (-2, -1), (dim1, dim2))


@op(Operands.UNCHANGED, "unfold")
def unfold(x: Any, dim: int, size: int, step: int) -> Any:
    if x.ndim == 0:
        return jnp.full(size, x)
    starts = jnp.arange((x.shape[dim] - size) // step + 1) * step
    return jnp.moveaxis(jnp.take(x, starts[:, None] + jnp.arange(size), dim, mode="clip"), dim % x.ndim + 1, -1)


@op(Operands.UNCHANGED, "as_strided")
def as_strided(x: Any, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None) -> Any:
    """The interpreter has checked that `x` is contiguous, from the start of its storage."""
    moving = [(length, step) for length, step in zip(size, stride) if not is_number(length, 1)]
    is_dense = all(step == math.prod(length for length, _ in moving[at + 1 :]) for at, (_, step) in enumerate(moving))
    if is_dense and not storage_offset and math.prod(size) == x.size:
        return x.reshape(size)
    at = np.tensordot(stride, np.indices(size), 1).astype(int) + (storage_offset or 0)
    if at.max(initial=0) >= x.size:
        raise UnsupportedError("a view that reaches outside its operand")
    return x.ravel()[at]


@op(Operands.UNCHANGED, "constant_pad_nd")
def pad(x: Any, widths: Sequence[Any], value: Any = 0) -> Any:
    last = [(low, high, 0) for low, high in zip(widths[::2], widths[1::2])][::-1]
    return lax.pad(x, jnp.asarray(value).astype(x.dtype), [(0, 0, 0)] * (x.ndim - len(last)) + last)


@op(Operands.UNCHANGED, "embedding")
def embedding(table: Any, index: Any, padding_idx: int = -1, by_frequency: bool = False, sparse: bool = False) -> Any:
    rows = jnp.take(table, index, 0, mode="clip")
    fixed = lax.stop_gradient(rows)
    if by_frequency:
        rows = fixed + (rows - fixed) / jnp.zeros(len(table), rows.dtype).at[index].add(1)[index][..., None]
    return rows if padding_idx < 0 else jnp.where((index == padding_idx)[..., None], fixed, rows)


@op(Operands.UNCHANGED, "_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(table: Any, index: Any, offsets: Any, *options: Any) -> Any:
    defaults: list[Any] = [False, 0, False, None, False, -1]
    by_frequency, mode, _, weights, has_last_offset, padding_idx = list(options) + defaults[len(options) :]
    if by_frequency:
        raise UnsupportedError("scale_grad_by_freq=True")
    count, rows = offsets.shape[0] - has_last_offset, jnp.take(table, index, 0, mode="clip")
    # Padding goes to a bag that does not exist.
    bags = jnp.where(index == padding_idx, count, (offsets <= jnp.arange(index.size)[:, None]).sum(1) - 1)
    sizes = jax.ops.segment_sum(jnp.ones_like(rows[:, :1]), bags, count)
    if mode == 2:
        return (jnp.where(sizes > 0, jax.ops.segment_max(rows, bags, count), 0),)
    sums = jax.ops.segment_sum(rows if weights is None else rows * weights[:, None], bags, count)
    return (sums / jnp.maximum(sizes, 1) if mode == 1 else sums,)


def _key(indices: Sequence[Any]) -> tuple[Any, ...]:
    if any(index is not None and index.dtype in (bool, jnp.uint8) for index in indices):
        raise UnsupportedError("a mask, which makes the shape depend on data; use torch.where")
    return tuple(slice(None) if index is None else index for index in indices)


@op(Operands.UNCHANGED, "index", "_unsafe_index")
def take(x: Any, indices: Sequence[Any]) -> Any:
    return x.at[_key(indices)].get(mode="clip")


@op(Operands.UNCHANGED, "index_put", "_unsafe_index_put")
def put(x: Any, indices: Sequence[Any], values: Any, accumulate: bool = False) -> Any:
    *skipped, mask = indices
    values = values.astype(x.dtype)
    if mask is not None and mask.dtype == bool and values.size == 1 and all(index is None for index in skipped):
        mask = mask.reshape(mask.shape + (1,) * (x.ndim - len(skipped) - mask.ndim))
        return jnp.where(mask, values.reshape(()) + (x if accumulate else 0), x)
    place = x.at[_key(indices)]
    return place.add(values) if accumulate else place.set(values)


def _cropped(x: Any, index: Any, but: int | None = None) -> Any:
    return x[tuple(slice(None) if axis == but else slice(size) for axis, size in enumerate(index.shape))]


@op(Operands.UNCHANGED, "gather")
def gather(x: Any, dim: int, index: Any, sparse_grad: bool = False) -> Any:
    x, at = jnp.atleast_1d(x, index)
    return jnp.take_along_axis(_cropped(x, at, dim % x.ndim), at, dim, mode="clip").reshape(index.shape)


@op(Operands.UNCHANGED, "scatter", "scatter_reduce")
def scatter(x: Any, dim: int, index: Any, source: Any, reduce: str | None = None, include_self: bool = True) -> Any:
    if index.size == 0:
        return x
    result, index = jnp.atleast_1d(x, index)
    source = jnp.asarray(source).astype(x.dtype)
    source = _cropped(source, index) if source.ndim else source
    key = tuple(
        index if axis == dim % index.ndim else at for axis, at in enumerate(jnp.indices(index.shape, sparse=True))
    )
    if not include_self:
        limits = (-jnp.inf, jnp.inf) if jnp.issubdtype(x.dtype, jnp.floating) else (jnp.iinfo(x).min, jnp.iinfo(x).max)
        result = result.at[key].set({"prod": 1, "amax": limits[0], "amin": limits[1]}.get(reduce or "", 0))
    methods = {None: "set", "prod": "multiply", "multiply": "multiply", "amax": "max", "amin": "min"}
    result = getattr(result.at[key], methods.get(reduce, "add"))(source)
    if reduce == "mean":
        counts = jnp.maximum(jnp.full_like(result, include_self).at[key].add(1), 1)
        result = result / counts if jnp.issubdtype(x.dtype, jnp.inexact) else result // counts
    return result.reshape(x.shape)


define(Operands.UNCHANGED, scatter_add=lambda x, dim, index, source: scatter(x, dim, index, source, "sum"))


@op(Operands.UNCHANGED, "masked_scatter")
def masked_scatter(x: Any, mask: Any, source: Any) -> Any:
    x, mask = jnp.broadcast_arrays(x, mask)
    return jnp.where(mask, jnp.take(source.ravel(), jnp.cumsum(mask.ravel()) - 1, mode="clip").reshape(x.shape), x)
