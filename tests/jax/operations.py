"""One small differentiable function per operation or trap."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import jax.scipy.special as special
import numpy as np
from jax import lax
from programs import Program, Random, floats

r = Random(1)
A, B, V = r.f64(4, 5), r.f64(4, 5), r.f64(7)
POSITIVE, UNIT, SQUARE = r.between(0.5, 3, 4, 5), r.between(-0.9, 0.9, 4, 5), r.f64(4, 4)
IMAGE, KERNEL = r.f64(2, 7, 6, 4), r.f64(3, 2, 4, 6)
TIES = np.array([[1.0, 3.0, 3.0, -2.0], [0.0, 0.0, -1.0, 0.0]])


def conv(x, k, **options):
    options = {"window_strides": (1, 1), "padding": "SAME", **options}
    return lax.conv_general_dilated(x, k, dimension_numbers=("NHWC", "HWIO", "NHWC"), **options)


def spd(a):
    return a @ a.T + jnp.eye(len(a))


def nested_loops(x):
    def inner(i, x):
        return lax.fori_loop(0, 3, lambda j, y: jnp.sin(y) + 0.1 * (i + j) * x, x)

    return lax.fori_loop(0, 4, inner, x)


def branch_in_scan(x, xs):
    def step(c, u):
        return (lax.cond(u.sum() > 0, lambda: jnp.tanh(c * u), lambda: c + u * u), c)

    return lax.scan(step, x[0], xs)[1]


FUNCTIONS = {
    "arithmetic": (lambda a, b, c: (a + b) * (a - b) / c, A, B, POSITIVE),
    "exp_log": (lambda x: jnp.exp(x) + jnp.log(x) + jnp.expm1(x) + jnp.log1p(x), POSITIVE),
    "roots": (lambda x: jnp.sqrt(x) + lax.rsqrt(x) + jnp.cbrt(x), POSITIVE),
    "trigonometry": (lambda x: jnp.sin(x) * jnp.cos(x) + jnp.tan(x) + jnp.tanh(x), UNIT),
    "inverse_trigonometry": (lambda x: jnp.arcsin(x) + 2 * jnp.arccos(x) + jnp.arctan(x), UNIT),
    "hyperbolic": (lambda x: jnp.sinh(x) + jnp.cosh(x) + jnp.arcsinh(x) + jnp.arctanh(x) + jnp.arccosh(x + 2), UNIT),
    "power": (lambda a, b: a**b + b**3, POSITIVE, B),
    "power_at_zero": (lambda x: x**2.0, TIES),
    "atan2": (jnp.arctan2, A, B),
    "remainder": (lambda a, b: lax.rem(3 * a, b), A, POSITIVE),
    "rounding": (lambda x: jnp.floor(x) + jnp.round(x) * x + jnp.sign(x), A),
    "erf": (lambda x: special.erf(x) + 2 * special.erfc(x) + special.erfinv(x), UNIT),
    "gamma": (lambda x: special.gammaln(x) + special.digamma(x), POSITIVE),
    "abs": (jnp.abs, A),
    "clip": (lambda a, b: jnp.clip(a, -0.5, 0.5) + lax.clamp(b - 1, a, b + 1), A, B),
    "maximum": (lambda a, b: jnp.maximum(a, b) + 2 * jnp.minimum(a, b), A, B),
    "activations": (lambda x: jax.nn.relu(x) + jax.nn.gelu(x) + jax.nn.silu(x) + jax.nn.softplus(x) + jax.nn.elu(x), A),
    "where_guarded_sqrt": (lambda x: jnp.where(x > 0, jnp.sqrt(jnp.where(x > 0, x, 1.0)), 0.0), TIES),
    "convert": (lambda x: x.astype(jnp.float32).astype(jnp.float64) * x.astype(jnp.int32), 3 * A),
    "unused_input": (lambda a, b: a * 2, A, B),
    "input_used_twice": (lambda a: a @ a, SQUARE),
    "sum": (lambda x: x.sum(0) * x.mean(), A),
    "max_min": (lambda x: x.max(1) - x.min(0).sum(), A),
    "max_with_ties": (lambda x: x.max(1), TIES),
    "prod": (lambda x: x.prod(1), A),
    "prod_with_zero": (lambda x: x.prod(1), np.array([[2.0, 0.0, 3.0], [0.0, 0.0, 5.0]])),
    "logsumexp": (lambda x: jax.nn.logsumexp(x, 1), A),
    "softmax": (jax.nn.softmax, A),
    "variance": (lambda x: x.var(0) + jnp.linalg.norm(x), A),
    "argmax_select": (lambda x: x[jnp.argmax(x)] * x, V),
    "cumsum": (lambda x: jnp.cumsum(x, 1) + lax.cumsum(x, 0, reverse=True), A),
    "cumprod": (lambda x: jnp.cumprod(x, 1), A),
    "cummax": (lambda x: lax.cummax(x, 1), A),
    "matvec": (lambda a, b: a @ b[0] + a[0] @ b[1], A, B),
    "batched_dot": (lambda a, b: jnp.einsum("bijc,kjcb->kbi", a, b), IMAGE, r.f64(3, 6, 4, 2)),
    "outer": (jnp.outer, V, A[0]),
    "conv": (conv, IMAGE, KERNEL),
    "conv_strided": (lambda x, k: conv(x, k, window_strides=(2, 3), padding=((2, 0), (1, 1))), IMAGE, KERNEL),
    "conv_dilated": (
        lambda x, k: conv(x, k, padding=((1, 1), (0, 2)), lhs_dilation=(2, 1), rhs_dilation=(1, 2)),
        IMAGE,
        KERNEL,
    ),
    "conv_grouped": (lambda x, k: conv(x, k, feature_group_count=2), IMAGE, KERNEL[:, :, :2]),
    "conv_depthwise": (lambda x, k: conv(x, k, feature_group_count=4), IMAGE, KERNEL[:, :, :1, :4]),
    "conv_1d": (lambda x, k: jnp.convolve(x, k), V, A[0, :3]),
    "max_pool": (lambda x: lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME"), IMAGE),
    "average_pool": (lambda x: lax.reduce_window(x, 0.0, lax.add, (1, 2, 3, 1), (1, 2, 1, 1), "SAME") / 6, IMAGE),
    "reshape_transpose": (lambda x: x.transpose(2, 0, 3, 1).reshape(12, -1)[::-1], IMAGE),
    "broadcast": (lambda x: x[:, :1] * x[:1] + x[0, 0], A),
    "slice_strided": (lambda x: x[1::2, ::3], A),
    "concatenate": (lambda a, b: jnp.concatenate([a, b * a, a], 1), A, B),
    "pad": (lambda x, v: lax.pad(x, v, ((1, -1, 1), (-1, 2, 0))), A, np.array(0.5)),
    "dynamic_slice": (lambda x, i: lax.dynamic_slice(x, (i, i), (2, 2)), A, np.array(3, np.int32)),
    "dynamic_update": (lambda x, u, i: lax.dynamic_update_slice(x, u, (i, i)), A, B[:2, :2], np.array(1, np.int32)),
    "gather_repeated": (lambda x, i: x[i], A, np.array([2, 0, 2, 2, -1], np.int32)),
    "gather_out_of_bounds": (lambda x, i: x.at[i].get(mode="clip"), V, np.array([1, 99], np.int32)),
    "take_along_axis": (lambda x, i: jnp.take_along_axis(x, i, 1), A, r.index(5, 4, 3)),
    "scatter_add": (lambda x, u, i: x.at[i].add(u), A, B, np.array([1, 1, 3, 9], np.int32)),
    "scatter_set": (lambda x, u, i: x.at[i].set(u), A, B[:2], np.array([3, 0], np.int32)),
    "scatter_max": (lambda u, i: jax.ops.segment_max(u, i, 3), V, np.array([0, 1, 1, 2, 0, 2, 2], np.int32)),
    "sort": (lambda x: jnp.sort(x, 1), A),
    "argsort_gather": (lambda a, b: a[0][jnp.argsort(b[0])], A, B),
    "top_k": (lambda x: lax.top_k(x, 2)[0], A),
    "interpolate": (lambda x, y: jnp.interp(x, jnp.linspace(-1, 1, 7), y), UNIT, V),
    "cond": (lambda x: lax.cond(x.sum() > 0, jnp.sin, jnp.exp, x), A),
    "switch": (lambda x, i: lax.switch(i, [jnp.sin, jnp.exp, jnp.square], x), A, np.array(2, np.int32)),
    "fori_loop": (lambda x: lax.fori_loop(0, 6, lambda i, y: jnp.tanh(y * x + i), x), A),
    "scan": (lambda w, xs: lax.scan(lambda h, x: (jnp.tanh(w @ h + x), h), jnp.ones(4), xs.T)[1], SQUARE, A),
    "scan_reverse": (lambda xs: lax.scan(lambda c, x: (c * x + 1, c), 1.0, xs, reverse=True)[1], V),
    "nested_loops": (nested_loops, V),
    "branch_in_scan": (branch_in_scan, A, B),
    "associative_scan": (lambda x: lax.associative_scan(jnp.multiply, x), V),
    "checkpoint": (jax.checkpoint(lambda x: jnp.sin(jnp.sin(x))), A),
    "nested_calls": (lambda x: jax.jit(lambda y: jax.jit(jnp.cos)(y) * y)(x) + jax.jit(jnp.cos)(x * 2), A),
    "complex": (lambda a, b: jnp.abs(jnp.exp(lax.complex(a, b)) / lax.complex(b, a + 3) + 1j), A, B),
    "fft": (lambda a, b: jnp.fft.ifft(jnp.fft.fft(lax.complex(a, b)) ** 2).imag, A, B),
    "rfft": (lambda x: jnp.fft.irfft(jnp.fft.rfft(x, 8) ** 2), V),
    "triangular_solve": (lambda a, b: jax.scipy.linalg.solve_triangular(spd(a), b, lower=True), SQUARE, B),
    "cholesky": (lambda a: jnp.linalg.cholesky(spd(a)), SQUARE),
    "solve": (jnp.linalg.solve, SQUARE, B),
    "inverse": (jnp.linalg.inv, SQUARE),
    "slogdet": (lambda a: jnp.linalg.slogdet(a)[1], SQUARE),
    "qr": (lambda a: jnp.linalg.qr(a.T)[1] ** 2, A),
    "eigh": (lambda a: (lambda w, v: (v * jnp.log(w)) @ v.T)(*jnp.linalg.eigh(spd(a))), SQUARE),
    "svd": (lambda a: jnp.linalg.svd(a, compute_uv=False), A),
    "dropout": (
        lambda x, key: jnp.where(jax.random.bernoulli(key, 0.5, x.shape), x * x, 0),
        A,
        np.array([0, 3], np.uint32),
    ),
}

FUNCTIONS |= {
    "relu_at_zero": (jax.nn.relu, TIES),
    "maximum_with_ties": (jnp.maximum, TIES, TIES[:, ::-1]),
    "exact_gelu": (lambda x: jax.nn.gelu(x, approximate=False), A),
    "mixed_precision_dot": (
        lambda a, b: lax.dot(a, b.T, preferred_element_type=jnp.float64),
        A.astype("f4"),
        B.astype("f4"),
    ),
    "custom_reducer": (lambda x: lax.reduce(x, 0.0, lambda a, b: a + b + a * b, (1,)), UNIT),
    "barrier": (lambda x: jnp.sin(lax.optimization_barrier(x * x)), A),
    "batched_dynamic_slice": (
        jax.vmap(lambda x, i: lax.dynamic_slice(x, (i,), (2,))),
        A,
        np.array([0, 4, 9, 2], np.int32),
    ),
    "zero_trips": (lambda x: lax.scan(lambda c, u: (c * u, c), jnp.sin(x), jnp.zeros((0, 7)))[0], V),
    "int32_counter": (lambda x: lax.fori_loop(np.int32(0), np.int32(5), lambda i, y: jnp.sin(y) * x, x), V),
    "softplus_at_zero": (lambda x: jax.nn.softplus(x) + 3 * jax.nn.log_sigmoid(x), TIES),
    "logaddexp_with_ties": (jnp.logaddexp, TIES, TIES[:, ::-1]),
    "logistic_regression_at_zero": (lambda w, x: jnp.logaddexp(0, x @ w) - (x[:, 0] > 0) * (x @ w), np.zeros(5), A),
    "batched_solve": (lambda a, b: jnp.linalg.solve(a + 3 * jnp.eye(4), b), IMAGE[:, :3, :4], IMAGE[:, 3:6, :4, :2]),
    "complex_solve": (lambda a, b: jnp.linalg.solve(a + 1j * a.T, b + 1j).imag, SQUARE, B),
    "complex_eigh": (lambda a: jnp.linalg.eigvalsh(a + a.T + 1j * (a - a.T)), SQUARE),
    "least_squares": (lambda a, b: jnp.linalg.lstsq(a.T, b.T)[0], A, B),
    "tridiagonal_solve": (
        lambda a, b: lax.linalg.tridiagonal_solve(a[0].at[0].set(0), a[1] + 5, a[2].at[-1].set(0), b.T),
        A,
        B,
    ),
}


def counted(start, keep_going, step):
    """A loop whose first carried integer is not its counter."""

    def loop(x):
        def body(s):
            return ((s[0] * 3 + 1) % 5, s[1] + step, jnp.sin(s[2]) * x + 0.1 * s[0])

        return lax.while_loop(lambda s: keep_going(s[1]), body, (2, start, x))[2]

    return loop


WHILE_LOOPS = {
    "while_counter_second": (counted(0, lambda i: i < 5, 1), V),
    "while_countdown": (counted(6, lambda i: i > 0, -1), V),
    "while_step_three": (counted(1, lambda i: i <= 10, 3), V),
    "while_trips_from_input": (lambda x, n: lax.fori_loop(0, n, lambda i, y: jnp.cos(y) * x, x), V, np.array(13)),
    "while_doubling": (lambda x: lax.while_loop(lambda y: y.sum() < 100, lambda y: y * 2 + jnp.sin(y), x), POSITIVE[0]),
    "while_newton": (
        lambda a: lax.while_loop(lambda y: jnp.abs(y * y - a).max() > 1e-9, lambda y: (y + a / y) / 2, a),
        POSITIVE,
    ),
    "while_batched": (jax.vmap(lambda a: lax.while_loop(lambda y: y < 50, lambda y: y * a + 1, a)), POSITIVE[0] + 1),
    "while_triangular": (
        lambda x: lax.fori_loop(0, 4, lambda i, y: lax.fori_loop(0, i, lambda j, z: jnp.sin(z) + x, y), x),
        V,
    ),
}


def scalar_program(function, *inputs) -> Program:
    """Weights every result element differently, so a misplaced gradient shows."""

    def weighted_sum(*args):
        y = function(*args)
        return (y * np.cos(1.0 + np.arange(y.size)).reshape(y.shape).astype(y.dtype)).sum()

    inputs = [np.array(x, order="C") for x in inputs]
    return Program(weighted_sum, inputs, floats(inputs))


PROGRAMS = {name: scalar_program(*entry) for name, entry in FUNCTIONS.items()}
PROGRAMS["convert"].rtol = PROGRAMS["mixed_precision_dot"].rtol = 1e-6
for name, entry in WHILE_LOOPS.items():
    PROGRAMS[name] = scalar_program(*entry)
    PROGRAMS[name].forward_only = True
