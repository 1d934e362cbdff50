"""Elementwise ops and reductions. At a kink, each is written so that hloc finds the slope that autograd defines."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import torch
from jax import lax
from jax.scipy import special

from .table import Operands, UnsupportedError, axes_of, define, op

SAME_NAME = """acos acosh asin asinh atan atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor ceil cos cosh exp
exp2 expm1 floor fmod hypot log log10 log1p log2 logaddexp logaddexp2 reciprocal remainder sign sin sinh sqrt tan tanh
trunc""".split()

define(Operands.ELEMENTWISE, **{name: getattr(jnp, name) for name in SAME_NAME})
define(
    Operands.ELEMENTWISE,
    add=lambda x, y, alpha=1: x + (y if alpha == 1 else y * alpha),
    sub=lambda x, y, alpha=1: x - (y if alpha == 1 else y * alpha),
    mul=jnp.multiply,
    neg=jnp.negative,
    rsqrt=lax.rsqrt,
    sigmoid=lax.logistic,
    erf=lax.erf,
    erfc=lax.erfc,
    erfinv=lax.erf_inv,
    lgamma=lax.lgamma,
    digamma=lax.digamma,
    xlogy=special.xlogy,
    round=lambda x, decimals=0: jnp.round(x, decimals),
    bitwise_left_shift=jnp.left_shift,
    bitwise_right_shift=jnp.right_shift,
    __lshift__=jnp.left_shift,
    __rshift__=jnp.right_shift,
)
define(Operands.COMMON, eq=jnp.equal, ne=jnp.not_equal, lt=jnp.less, le=jnp.less_equal)
define(Operands.COMMON, gt=jnp.greater, ge=jnp.greater_equal)
define(Operands.UNCHANGED, **{name: getattr(jnp, name) for name in ("isnan", "isinf", "isfinite", "signbit")})
define(
    Operands.UNCHANGED, **{f"logical_{name}": getattr(jnp, f"logical_{name}") for name in ("and", "or", "xor", "not")}
)
define(Operands.LIKE_RESULT, where=lambda condition, x, y: jnp.where(condition, x, y))


def is_float(x: Any) -> bool:
    return bool(jnp.issubdtype(x.dtype, jnp.floating))


@op(Operands.WIDENED, "abs")
def absolute(x: Any) -> Any:
    return jnp.where(x == 0, 0, jnp.abs(x)) if is_float(x) else jnp.abs(x)


@op(Operands.ELEMENTWISE, "div")
def divide(x: Any, y: Any, rounding_mode: str | None = None) -> Any:
    if rounding_mode == "trunc":
        return jnp.trunc(x / y) if is_float(x) else lax.div(*jnp.broadcast_arrays(x, y))
    return x / y if rounding_mode is None else lax.stop_gradient(x // y)


@op(Operands.LIKE_RESULT, "pow")
def power(x: Any, y: Any) -> Any:
    if isinstance(y, int | float) and float(y).is_integer() and abs(y) <= 64:
        return lax.integer_pow(x, int(y))
    roots = {0.5: jnp.sqrt, -0.5: lax.rsqrt}
    return roots[y](x) if isinstance(y, float) and y in roots else jnp.power(x, y)


def _sharing_ties(choose: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """hloc would give nothing to a tie with a constant zero."""
    return lambda x, y: jnp.where(x == y, x / 2 + y / 2, choose(x, y)) if is_float(x) else choose(x, y)


define(Operands.ELEMENTWISE, maximum=_sharing_ties(jnp.maximum), minimum=_sharing_ties(jnp.minimum))


@functools.cache
def _slope_at_bound(is_tensor: bool) -> float:
    """It differs between versions of PyTorch, so autograd is asked."""
    with torch.inference_mode(False), torch.enable_grad():
        x = torch.zeros((), requires_grad=True)
        return float(torch.autograd.grad(x.clamp(min=torch.zeros(()) if is_tensor else 0), x)[0])


@op(Operands.LIKE_RESULT, "clamp")
def clamp(x: Any, min: Any = None, max: Any = None) -> Any:
    for bound, is_beyond in ((min, jnp.less), (max, jnp.greater)):
        if bound is not None:
            slope, bound = _slope_at_bound(isinstance(bound, jax.Array)), jnp.asarray(bound, x.dtype)
            tied = x if slope == 1 else bound if slope == 0 or not is_float(x) else x / 2 + bound / 2
            x = jnp.where(is_beyond(x, bound) | (bound != bound), bound, jnp.where(x == bound, tied, x))
    return x


def _reduction(reduce: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, dim=None, keepdim=False: reduce(x, axis=axes_of(x, dim), keepdims=keepdim)


define(
    Operands.LIKE_RESULT, **{name: _reduction(getattr(jnp, name)) for name in ("sum", "mean", "prod", "amax", "amin")}
)
define(Operands.LIKE_RESULT, logsumexp=_reduction(special.logsumexp))


@op(Operands.UNCHANGED, "any")
def any_of(x: Any, dim: Any = None, keepdim: bool = False) -> Any:
    return jnp.any(x, axis=() if dim == [] else axes_of(x, dim), keepdims=keepdim)


def _along(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, dim, half_to_float=False: function(jnp.atleast_1d(x), axis=dim % max(x.ndim, 1)).reshape(x.shape)


define(
    Operands.LIKE_RESULT, cumsum=_along(jnp.cumsum), cumprod=_along(jnp.cumprod), logcumsumexp=_along(lax.cumlogsumexp)
)
define(Operands.LIKE_RESULT, _softmax=_along(jax.nn.softmax), _log_softmax=_along(jax.nn.log_softmax))


def _position(find: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, dim=None, keepdim=False: find(lax.stop_gradient(x), dim if x.ndim else None, keepdims=keepdim)


def _extreme(reduce: Callable[..., Any], find: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(x: Any, dim: int | None = None, keepdim: bool = False) -> Any:
        if dim is None:
            return reduce(x)
        if x.ndim == 0:
            return x, 0
        # Along an axis, the whole gradient goes to the first of equal elements.
        at = _position(find)(x, dim, True)
        found = jnp.take_along_axis(x, at, dim, mode="clip"), at
        return found if keepdim else tuple(one.squeeze(dim) for one in found)

    return extreme


define(Operands.UNCHANGED, argmax=_position(jnp.argmax), argmin=_position(jnp.argmin))
define(Operands.UNCHANGED, max=_extreme(jnp.max, jnp.argmax), min=_extreme(jnp.min, jnp.argmin))


def _flat_at_zero(function: Callable[[Any], Any], x: Any) -> Any:
    """For a function that is 0 at 0, with no finite slope there."""
    return jnp.where(x == 0, 0, function(jnp.where(x == 0, 1, x)))


@op(Operands.WIDENED, "linalg_vector_norm")
def vector_norm(x: Any, ord: float = 2, dim: Any = None, keepdim: bool = False) -> Any:
    if ord == 2:
        squares = x * x if is_float(x) else (x * x.conj()).real
        return _flat_at_zero(jnp.sqrt, _reduction(jnp.sum)(squares, dim, keepdim))
    if math.isinf(ord):
        return _reduction(jnp.max if ord > 0 else jnp.min)(absolute(x), dim, keepdim)
    if ord in (0, 1):
        return _reduction(jnp.sum)(absolute(x) if ord else x != 0, dim, keepdim)
    powers = _flat_at_zero(lambda size: size**ord, absolute(x)) if ord > 0 else absolute(x) ** ord
    return _flat_at_zero(lambda total: total ** (1 / ord), _reduction(jnp.sum)(powers, dim, keepdim))


@op(Operands.WIDENED, "var")
def variance(x: Any, dim: Any = None, unbiased: bool = True, keepdim: bool = False, correction: Any = None) -> Any:
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    axes, lost = axes_of(x, dim), int(unbiased) if correction is None else correction
    # Measured from one of them, equal elements have a variance of exactly 0, however their mean would round.
    first = x[tuple(slice(0, 1) if axis in axes else slice(None) for axis in range(x.ndim))]
    shifted = x - lax.stop_gradient(first)
    centred = shifted - shifted.mean(axes, keepdims=True)
    count = jnp.asarray(math.prod(x.shape[axis] for axis in axes), x.real.dtype)
    return (centred * centred.conj()).real.sum(axes, keepdims=keepdim) / jnp.maximum(count - lost, 0)


@op(Operands.WIDENED, "std")
def deviation(x: Any, *arguments: Any, **keywords: Any) -> Any:
    return _flat_at_zero(jnp.sqrt, variance(x, *arguments, **keywords))


def _with_mean(spread: Callable[..., Any]) -> Callable[..., Any]:
    def both(x: Any, dim: Any = None, *arguments: Any, **keywords: Any) -> Any:
        result = spread(x, dim, *arguments, **keywords)
        return result, x.mean(axes_of(x, None if isinstance(dim, bool) else dim)).reshape(result.shape)

    return both


define(Operands.WIDENED, var_mean=_with_mean(variance), std_mean=_with_mean(deviation))


@op(Operands.LIKE_RESULT, "cosine_similarity")
def cosine_similarity(x: Any, y: Any, dim: int = 1, eps: float = 1e-8) -> Any:
    def unit(vectors: Any) -> Any:
        # Autograd does not see the lower bound.
        size = vector_norm(vectors, 2, dim, True)
        return vectors / (size + lax.stop_gradient(jnp.maximum(size, eps) - size))

    x, y = jnp.broadcast_arrays(x, y)
    return (unit(x) * unit(y)).sum(axes_of(x, dim))


@op(Operands.LIKE_RESULT, "cdist", "_cdist_forward")
def distances(x: Any, y: Any, p: float = 2, compute_mode: int | None = None) -> Any:
    return vector_norm(x[..., :, None, :] - y[..., None, :, :], p, -1)


@op(Operands.UNCHANGED, "sort")
def sort(x: Any, dim: int = -1, descending: bool = False, stable: bool | None = None) -> Any:
    if x.ndim == 0:
        return x, 0
    order = jnp.argsort(lax.stop_gradient(x), axis=dim, descending=descending, stable=True)
    return jnp.take_along_axis(x, order, dim, mode="clip"), order


@op(Operands.UNCHANGED, "topk")
def top(x: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    if not largest or x.ndim == 0:
        return tuple(lax.slice_in_dim(one, 0, k, axis=dim) if x.ndim else one for one in sort(x, dim))
    return tuple(jnp.moveaxis(one, -1, dim) for one in lax.top_k(jnp.moveaxis(x, dim, -1), k))


@op(Operands.UNCHANGED, "kthvalue")
def kth_value(x: Any, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    return tuple(lax.index_in_dim(one, k - 1, dim, keepdim) if x.ndim else one for one in sort(x, dim))


@op(Operands.UNCHANGED, "median")
def median(x: Any, dim: int | None = None, keepdim: bool = False) -> Any:
    if dim is None or x.ndim == 0:
        middle = median(x.ravel(), 0)
        # Equal elements share the gradient.
        is_equal = (x == middle[0]) | (x != x)
        shares = jnp.where(is_equal, x - lax.stop_gradient(x), 0).sum() / is_equal.sum() if is_float(x) else 0
        return lax.stop_gradient(middle[0]) + jnp.nan_to_num(shares) if dim is None else middle
    # A NaN sorts last, and is the median wherever there is one.
    rank = jnp.where((x != x).any(dim, keepdims=True), x.shape[dim] - 1, (x.shape[dim] - 1) // 2)
    found = (jnp.take_along_axis(one, rank, dim, mode="clip") for one in sort(x, dim))
    return tuple(one if keepdim else one.squeeze(dim) for one in found)


def _running_extreme(accumulate: Callable[..., Any]) -> Callable[..., Any]:
    def running(x: Any, dim: int) -> Any:
        if x.ndim == 0:
            return x, 0
        axis = dim % x.ndim
        is_new = (x == accumulate(lax.stop_gradient(x), axis)) | (x != x)
        at = lax.cummax(jnp.where(is_new, lax.broadcasted_iota(int, x.shape, axis), 0), axis)
        return jnp.take_along_axis(x, at, axis, mode="clip"), at

    return running


define(Operands.UNCHANGED, cummax=_running_extreme(lax.cummax), cummin=_running_extreme(lax.cummin))


@op(Operands.UNCHANGED, "searchsorted")
def search_sorted(edges: Any, x: Any, right: bool = False, side: str | None = None, **options: Any) -> Any:
    if options.get("sorter") is not None:
        edges = jnp.take_along_axis(edges, options["sorter"], -1)
    search = functools.partial(jnp.searchsorted, side="right" if right else side or "left")
    for _ in edges.shape[:-1]:
        search = jax.vmap(search)
    return search(lax.stop_gradient(edges), lax.stop_gradient(x))


@op(Operands.LIKE_RESULT, "_pdist_forward")
def pair_distances(x: Any, p: float = 2) -> Any:
    first, second = jnp.triu_indices(x.shape[0], 1)
    return vector_norm(x[first] - x[second], p, -1)


FFT_SCALES = ("backward", "ortho", "forward")


@op(Operands.UNCHANGED, "_fft_r2c")
def real_fft(x: Any, dim: list[int], normalization: int, onesided: bool) -> Any:
    return (jnp.fft.rfftn if onesided else jnp.fft.fftn)(x, axes=dim, norm=FFT_SCALES[normalization])


@op(Operands.UNCHANGED, "_fft_c2r")
def inverse_real_fft(x: Any, dim: list[int], normalization: int, last_dim_size: int) -> Any:
    sizes = [*(x.shape[axis] for axis in dim[:-1]), last_dim_size]
    return jnp.fft.irfftn(x, sizes, dim, FFT_SCALES[2 - normalization])


@op(Operands.UNCHANGED, "_fft_c2c")
def complex_fft(x: Any, dim: list[int], normalization: int, forward: bool) -> Any:
    transform = jnp.fft.fftn if forward else jnp.fft.ifftn
    return transform(x, axes=dim, norm=FFT_SCALES[normalization if forward else 2 - normalization])


define(
    Operands.UNCHANGED,
    view_as_real=lambda z: jnp.stack([z.real, z.imag], -1),
    view_as_complex=lambda x: lax.complex(x[..., 0], x[..., 1]),
    complex=lambda x, y: lax.complex(*jnp.broadcast_arrays(x, y)),
    polar=lambda size, angle: lax.complex(size * jnp.cos(angle), size * jnp.sin(angle)),
    angle=jnp.angle,
    _conj=jnp.conj,
)


@op(Operands.UNCHANGED, "_linalg_solve_ex")
def solve(a: Any, b: Any, left: bool = True, check_errors: bool = False) -> Any:
    if not left:
        raise UnsupportedError("left=False")
    is_vector = b.ndim == 1 or b.shape == a.shape[:-1]
    return (jnp.linalg.solve(a, b[..., None])[..., 0] if is_vector else jnp.linalg.solve(a, b),)


@op(Operands.UNCHANGED, "linalg_inv_ex")
def inverse(a: Any, check_errors: bool = False) -> Any:
    return (jnp.linalg.inv(a),)
