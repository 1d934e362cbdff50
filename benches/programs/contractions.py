"""Dots and convolutions in the shapes and layouts that `workloads` leaves out."""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from . import Program, Random, floats

Maker = Callable[[bool], Program]
CHANNELS_LAST, CHANNELS_FIRST = ("NHWC", "HWIO", "NHWC"), ("NCHW", "OIHW", "NCHW")


def case(
    name: str,
    function: Callable[..., jax.Array],
    *shapes: tuple[int, ...],
    dtype: type = np.float32,
    grad: bool = False,
) -> Maker:
    def make(small: bool) -> Program:
        random = Random()
        inputs: list[np.ndarray] = [random.f64(*shape).astype(dtype) for shape in shapes]
        if grad:
            return Program(lambda *args: (function(*args) ** 2).mean(), inputs, floats(inputs))
        return Program(function, inputs)

    make.__name__ = name
    globals()[name] = make
    return make


def einsum(spec: str) -> Callable[..., jax.Array]:
    return lambda *factors: jnp.einsum(spec, *factors)


def conv(layout: tuple[str, str, str], *strides: int, groups: int = 1) -> Callable[..., jax.Array]:
    return lambda x, w: lax.conv_general_dilated(
        x, w, strides, "SAME", dimension_numbers=layout, feature_group_count=groups
    )


def attention(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
    return jax.nn.softmax(jnp.einsum("hqd,hkd->hqk", q, k) / 8) @ v


def stacked_layers(weights: jax.Array, x: jax.Array) -> jax.Array:
    return lax.scan(lambda x, w: (jnp.tanh(x @ w / 20), None), x, weights)[0]


def from_half(x: jax.Array, w: jax.Array) -> jax.Array:
    return jnp.dot(x, w, preferred_element_type=jnp.float32)


DOTS = [
    case("odd_sizes", jnp.dot, (513, 771), (771, 389)),
    case("double", jnp.dot, (700, 700), (700, 700), dtype=np.float64),
    case("both_transposed", einsum("km,nk->mn"), (512, 512), (512, 512)),
    case("gram", einsum("ki,kj->ij"), (50_000, 30), (50_000, 30), dtype=np.float64),
    case("tall", jnp.dot, (100_000, 16), (16, 10)),
    case("matrix_vector", jnp.dot, (1000, 1000), (1000,)),
    case("eight_rows", jnp.dot, (8, 1024), (1024, 1024)),
    case("batched_3x3", jnp.matmul, (20_000, 3, 3), (20_000, 3, 3), dtype=np.float64),
    case("batched_12x12", jnp.matmul, (2000, 12, 12), (2000, 12, 12)),
    case("batched_vectors", einsum("bij,bj->bi"), (2000, 16, 16), (2000, 16)),
    case("half_weights", from_half, (4, 1024), (1024, 2048), dtype=np.float16),
    case("scan_over_layers", stacked_layers, (12, 384, 384), (8, 384)),
    case("long_attention", attention, (8, 1024, 64), (8, 1024, 64), (8, 1024, 64)),
]
CONVOLUTIONS = [
    case("channels_first", conv(CHANNELS_FIRST, 1, 1), (8, 48, 30, 30), (96, 48, 3, 3)),
    case("channels_first_grad", conv(CHANNELS_FIRST, 1, 1), (16, 24, 17, 17), (40, 24, 3, 3), grad=True),
    case("strided_grad", conv(CHANNELS_LAST, 2, 2), (16, 32, 32, 32), (3, 3, 32, 64), grad=True),
    case("three_channels_grad", conv(CHANNELS_LAST, 1, 1), (16, 32, 32, 3), (5, 5, 3, 16), grad=True),
    case("depthwise", conv(CHANNELS_LAST, 1, 1, groups=144), (1, 56, 56, 144), (3, 3, 1, 144)),
    case("depthwise_first", conv(CHANNELS_FIRST, 1, 1, groups=96), (4, 96, 28, 28), (96, 1, 3, 3)),
    case("depthwise_first_strided", conv(CHANNELS_FIRST, 2, 2, groups=96), (4, 96, 56, 56), (96, 1, 3, 3)),
    case("depthwise_grad", conv(CHANNELS_LAST, 1, 1, groups=64), (8, 28, 28, 64), (3, 3, 1, 64), grad=True),
    case("grouped", conv(CHANNELS_LAST, 1, 1, groups=8), (2, 28, 28, 128), (3, 3, 16, 128)),
    case("one_axis", conv(("NCH", "OIH", "NCH"), 1), (4, 64, 1000), (64, 64, 5)),
    case("blur", conv(CHANNELS_FIRST, 1, 1), (1, 1, 512, 512), (1, 1, 7, 7), dtype=np.float64),
]
GROUPS = {"dots": DOTS, "convolutions": CONVOLUTIONS}
