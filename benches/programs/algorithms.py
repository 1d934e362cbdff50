"""FFTs, sorts and factorisations: `benches/bench.py --module programs.algorithms`.

Eigenvectors and singular vectors have no fixed sign, so they are judged by what they do to a random vector:
reconstructing the matrix times it, and leaving it unchanged, as orthogonal factors must.
"""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from . import Program, Random


def signal(*shape: int) -> np.ndarray:
    return Random(0).f32(*shape) + 1j * Random(1).f32(*shape)


def long_fft(small: bool) -> Program:
    return Program(jnp.fft.fft, [signal(2 ** (8 if small else 20))], rtol=1e-5)


def long_real_fft(small: bool) -> Program:
    return Program(jnp.fft.rfft, [Random().f64(2 ** (8 if small else 20))])


def prime_fft(small: bool) -> Program:
    return Program(jnp.fft.fft, [signal(101 if small else 100_003)], rtol=1e-5)


def batched_real_fft(small: bool) -> Program:
    return Program(jnp.fft.rfft, [Random().f32(10 if small else 1000, 400)], rtol=1e-5)


def image_fft(small: bool) -> Program:
    return Program(jnp.fft.fft2, [signal(16, 16) if small else signal(512, 512)], rtol=1e-5)


def long_sort(small: bool) -> Program:
    return Program(jnp.sort, [Random().f32(100 if small else 10**6)])


def argsort(small: bool) -> Program:
    return Program(jnp.argsort, [Random().f64(100 if small else 10**5)])


def two_key_sort(small: bool) -> Program:
    n = 100 if small else 10**5
    return Program(lambda x, y: lax.sort((x, y), num_keys=2), [Random().index(100, n), Random().f32(n)])


def short_sorts(small: bool) -> Program:
    return Program(jnp.sort, [Random().f32(10 if small else 10**5, 9)])


def top_k(small: bool) -> Program:
    return Program(lambda x: lax.top_k(x, 50), [Random().f32(8, 100 if small else 50_257)])


def square(small: bool) -> np.ndarray:
    return Random().f64(10, 10) if small else Random().f64(500, 500)


def cholesky(small: bool) -> Program:
    a = square(small)
    return Program(jnp.linalg.cholesky, [a @ a.T + np.eye(len(a))])


def lu(small: bool) -> Program:
    return Program(lax.linalg.lu, [square(small)])


def qr(small: bool) -> Program:
    return Program(jnp.linalg.qr, [square(small)])


def eigh(small: bool) -> Program:
    def probed(a: jax.Array, x: jax.Array) -> tuple[jax.Array, ...]:
        values, v = jnp.linalg.eigh(a)
        return values, v @ (values * (x @ v)), v @ (x @ v)

    a = square(small)
    return Program(probed, [a + a.T, Random(1).f64(len(a))])


def svd(small: bool) -> Program:
    def probed(a: jax.Array, x: jax.Array) -> tuple[jax.Array, ...]:
        u, values, vt = jnp.linalg.svd(a)
        return values, u @ (values * (vt @ x)), u @ (x @ u), (vt @ x) @ vt

    a = square(small)
    return Program(probed, [a, Random(1).f64(len(a))])


def small_solves(small: bool) -> Program:
    count = 10 if small else 10_000
    return Program(jnp.linalg.solve, [Random().f64(count, 4, 4) + 5 * np.eye(4), Random().f64(count, 4, 1)])


def small_eigh(small: bool) -> Program:
    return Program(jnp.linalg.eigvalsh, [Random().f64(10 if small else 10_000, 3, 3)])


GROUPS = {
    "fft": [long_fft, long_real_fft, prime_fft, batched_real_fft, image_fft],
    "sort": [long_sort, argsort, two_key_sort, short_sorts, top_k],
    "linalg": [cholesky, lu, qr, eigh, svd, small_solves, small_eigh],
}
