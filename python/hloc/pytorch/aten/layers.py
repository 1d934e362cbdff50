"""Products, activations, normalisations, attention and recurrences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from .table import Operands, UnsupportedError, define, op

define(Operands.UNCHANGED, mm=jnp.matmul, bmm=jnp.matmul)


@op(Operands.UNCHANGED, "addmm")
def add_product(bias: Any, x: Any, y: Any, beta: float = 1, alpha: float = 1) -> Any:
    product = x @ y if alpha == 1 else alpha * (x @ y)
    return product if beta == 0 else product + (bias if beta == 1 else beta * bias)


@op(Operands.UNCHANGED, "linear")
def linear(x: Any, weight: Any, bias: Any = None) -> Any:
    product = jnp.tensordot(x, weight, (-1, -1))
    return product if bias is None else product + bias


@op(Operands.LIKE_RESULT, "hardtanh")
def hardtanh(x: Any, low: float = -1, high: float = 1) -> Any:
    return lax.clamp(jnp.asarray(low, x.dtype), x, jnp.asarray(high, x.dtype))


@op(Operands.LIKE_RESULT, "elu")
def elu(x: Any, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Any:
    return scale * jnp.where(x > 0, x, alpha * jnp.expm1(jnp.where(x > 0, 0, x) * input_scale))


@op(Operands.LIKE_RESULT, "softplus")
def softplus(x: Any, beta: float = 1, threshold: float = 20) -> Any:
    is_linear = x * beta > threshold
    return jnp.where(is_linear, x, jnp.log1p(jnp.exp(jnp.where(is_linear, 0, x * beta))) / beta)


@op(Operands.LIKE_RESULT, "gelu")
def gelu(x: Any, approximate: str = "none") -> Any:
    return jax.nn.gelu(x) if approximate == "tanh" else x * 0.5 * (1 + lax.erf(x * 0.5**0.5))


define(
    Operands.LIKE_RESULT,
    relu=lambda x: jnp.maximum(x, 0),
    leaky_relu=lambda x, negative_slope=0.01: jnp.where(x > 0, x, x * negative_slope),
    hardsigmoid=lambda x: hardtanh(x + 3, 0, 6) / 6,
    hardswish=lambda x: x * hardtanh(x + 3, 0, 6) / 6,
    log_sigmoid_forward=lambda x: (jax.nn.log_sigmoid(x),),
)


@jax.custom_jvp
def _cross_entropy(p: Any, target: Any) -> Any:
    return (target - 1) * jnp.maximum(jnp.log1p(-p), -100) - target * jnp.maximum(jnp.log(p), -100)


_cross_entropy.defjvps(
    lambda tangent, _, p, target: tangent * ((p - target) / jnp.maximum((1 - p) * p, 1e-12)),
    lambda tangent, _, p, target: tangent * (jnp.log1p(-p) - jnp.log(p)),
)


@op(Operands.LIKE_RESULT, "binary_cross_entropy")
def binary_cross_entropy(p: Any, target: Any, weight: Any = None, reduction: int = 1) -> Any:
    losses = _cross_entropy(p, target) * (1 if weight is None else weight)
    return losses if reduction == 0 else losses.mean() if reduction == 1 else losses.sum()


def _moments(x: Any, axes: Sequence[int]) -> tuple[Any, Any]:
    mean = x.mean(axes, keepdims=True)
    return mean, jnp.square(x - mean).mean(axes, keepdims=True)


def _scaled(x: Any, weight: Any, bias: Any) -> Any:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _by_channel(x: Any, *vectors: Any) -> list[Any]:
    return [None if vector is None else vector.reshape(-1, *[1] * (x.ndim - 2)) for vector in vectors]


@op(Operands.WIDENED, "native_layer_norm")
def layer_norm(x: Any, shape: Sequence[int], weight: Any, bias: Any, eps: float) -> Any:
    mean, variance = _moments(x, tuple(range(x.ndim - len(shape), x.ndim)))
    scale = lax.rsqrt(variance + eps)
    return _scaled((x - mean) * scale, weight, bias), mean, scale


@op(Operands.WIDENED, "native_group_norm")
def group_norm(x: Any, weight: Any, bias: Any, batch: int, channels: int, area: int, groups: int, eps: float) -> Any:
    normal, mean, scale = layer_norm(x.reshape(batch, groups, channels // groups * area), [0], None, None, eps)
    return _scaled(normal.reshape(x.shape), *_by_channel(x, weight, bias)), mean[..., 0], scale[..., 0]


@op(Operands.WIDENED, "_native_batch_norm_legit_no_training")
def fixed_batch_norm(x: Any, weight: Any, bias: Any, mean: Any, variance: Any, momentum: float, eps: float) -> Any:
    mean, scale, bias = _by_channel(x, mean, _scaled(lax.rsqrt(variance + eps), weight, None), bias)
    return (_scaled(x - mean, scale, bias),)


@op(Operands.WIDENED, "_native_batch_norm_legit_functional")
def batch_norm(
    x: Any, weight: Any, bias: Any, old_mean: Any, old_variance: Any, training: bool, momentum: float, eps: float
) -> Any:
    if not training:
        return *fixed_batch_norm(x, weight, bias, old_mean, old_variance, 0, eps), None, None, old_mean, old_variance
    mean, variance = (moment.ravel() for moment in _moments(x, (0, *range(2, x.ndim))))
    (result,) = fixed_batch_norm(x, weight, bias, mean, variance, momentum, eps)
    count = jnp.asarray(x.size // x.shape[1], x.dtype)
    pairs = (old_mean, mean), (old_variance, variance * count / (count - 1))
    running = (lax.stop_gradient(old + momentum * (new - old)) for old, new in pairs)
    return result, mean, lax.rsqrt(variance + eps), *running


@op(Operands.WIDENED, "_native_batch_norm_legit")
def batch_norm_without_buffers(x: Any, weight: Any, bias: Any, training: bool, momentum: float, eps: float) -> Any:
    return batch_norm(x, weight, bias, 0, 0, training, momentum, eps)[:3]


def _dropped(x: Any, p: float, key: Any) -> tuple[Any, Any]:
    kept = jax.random.uniform(key(), x.shape, jnp.float32) >= p
    return x * kept * (1 / (1 - p) if p < 1 else 0), kept


@op(Operands.WIDENED, "native_dropout")
def dropout(x: Any, p: float, train: bool | None, *, key: Any) -> Any:
    return (x, jnp.ones(x.shape, bool)) if train is False or p == 0 else _dropped(x, p, key)


def _uniform(size: Sequence[int], key: Any) -> Any:
    return jax.random.uniform(key(), size, jnp.float32)


define(
    Operands.WIDENED,
    rand=_uniform,
    rand_like=lambda x, key: _uniform(x.shape, key),
    randn=lambda size, key: jax.random.normal(key(), size, jnp.float32),
    randn_like=lambda x, key: jax.random.normal(key(), x.shape, jnp.float32),
    bernoulli=lambda x, p=None, *, key: _uniform(x.shape, key) < (x if p is None else p),
)


@op(Operands.WIDENED, "scaled_dot_product_attention")
def attention(
    q: Any, k: Any, v: Any, attn_mask: Any = None, dropout_p: float = 0, is_causal: bool = False, **options: Any
) -> Any:
    if options.get("enable_gqa"):
        k, v = (jnp.repeat(one, q.shape[-3] // one.shape[-3], -3) for one in (k, v))
    scale = q.shape[-1] ** -0.5 if options.get("scale") is None else options["scale"]
    scores = jnp.einsum("...qd,...kd->...qk", q * scale, k)
    if is_causal:
        scores = jnp.where(jnp.tri(*scores.shape[-2:], dtype=bool), scores, -jnp.inf)
    if attn_mask is None:
        weights = jax.nn.softmax(scores)
    else:
        # A query that may see no key gives zeros.
        is_seen = attn_mask if attn_mask.dtype == bool else attn_mask != -jnp.inf
        is_open = is_seen.any(-1, keepdims=True)
        offsets = jnp.where(is_seen, 0 if attn_mask.dtype == bool else attn_mask, -jnp.inf)
        weights = jax.nn.softmax(scores + jnp.where(is_open, offsets, 0).astype(scores.dtype)) * is_open
    return (_dropped(weights, dropout_p, options["key"])[0] if dropout_p else weights) @ v


def _step(cell: str, weights: Sequence[Any], state: Sequence[Any], driven: Any) -> list[Any]:
    """`weights` are those for the hidden state, its bias, and an LSTM's projection."""
    held = linear(state[0], *weights[:2])
    if cell == "lstm":
        enter, forget, new, leave = jnp.split(driven + held, 4, -1)
        memory = lax.logistic(forget) * state[1] + lax.logistic(enter) * jnp.tanh(new)
        hidden = lax.logistic(leave) * jnp.tanh(memory)
        return [linear(hidden, weights[2]) if weights[2:] else hidden, memory]
    if cell == "gru":
        (reset, update, new), (held_reset, held_update, held_new) = jnp.split(driven, 3, -1), jnp.split(held, 3, -1)
        new = jnp.tanh(new + lax.logistic(reset + held_reset) * held_new)
        return [new + lax.logistic(update + held_update) * (state[0] - new)]
    if cell not in ("rnn_tanh", "rnn_relu"):
        raise UnsupportedError(f"the cell {cell}")
    return [jnp.tanh(driven + held) if cell == "rnn_tanh" else jnp.maximum(driven + held, 0)]


@op(Operands.WIDENED, "recurrence")
def recurrence(cell: str, x: Any, state: list[Any], weights: list[Any], has_bias: bool, reverse: bool) -> Any:
    """One layer in one direction, with time as the first axis. It stays a loop, however long the sequence is."""
    for_input, for_hidden, *rest = weights
    input_bias, *rest = rest if has_bias else (None, None, *rest)

    def step(state: list[Any], driven: Any) -> tuple[list[Any], Any]:
        state = _step(cell, [for_hidden, *rest], state, driven)
        return state, state[0]

    state, outputs = lax.scan(step, list(state), linear(x, for_input, input_bias), reverse=reverse)
    return [outputs, *state]
