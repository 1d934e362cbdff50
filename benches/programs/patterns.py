"""Patterns that the main workloads lack, to find what fusion, memory planning or loops do badly."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from . import Program, Random


def heat_3d(small: bool) -> Program:
    side, steps = (6, 3) if small else (61, 20)

    def step(_: int, u: Array) -> Array:
        around = u[2:, 1:-1, 1:-1] + u[:-2, 1:-1, 1:-1] + u[1:-1, 2:, 1:-1] + u[1:-1, :-2, 1:-1]
        around += u[1:-1, 1:-1, 2:] + u[1:-1, 1:-1, :-2]
        return u.at[1:-1, 1:-1, 1:-1].add(0.1 * (around - 6 * u[1:-1, 1:-1, 1:-1]))

    return Program(lambda u: lax.fori_loop(0, steps, step, u), [Random().f32(side, side, side)])


def wave_3d_gradient(small: bool) -> Program:
    (side, steps), r = ((5, 3) if small else (33, 20)), Random()

    def energy(u: Array, speed: Array) -> Array:
        def step(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
            now, before = state
            around = sum(jnp.roll(now, shift, axis) for shift in (1, -1) for axis in range(3))
            return 2 * now - before + 0.01 * speed * (around - 6 * now), now

        return (lax.fori_loop(0, steps, step, (u, u))[0] ** 2).sum()

    return Program(energy, [r.f64(side, side, side), r.between(1, 2, side, side, side)], (0, 1))


def transposes(small: bool) -> Program:
    (n, m), r = ((9, 5) if small else (1024, 777)), Random()
    inputs = [r.f32(n, n), r.f64(m, n), r.f32(8, 33, 28, 28)]
    return Program(lambda a, b, c: (a + a.T, b.T, c.transpose(0, 2, 3, 1)), inputs)


def reductions(small: bool) -> Program:
    rows, cols = (9, 37) if small else (1001, 1537)

    def statistics(x: Array) -> tuple[Array, ...]:
        return (x.sum(0), x.max(1), x.argmax(1), x.argmin(0), x.var(), jnp.cumsum(x, 1))

    return Program(statistics, [Random().f32(rows, cols)])


def graph_network(small: bool) -> Program:
    (nodes, edges, width), r = ((7, 20, 5) if small else (5000, 60000, 33)), Random()

    def loss(x: Array, weights: Array, source: Array, target: Array) -> Array:
        for _ in range(2):
            x = jnp.tanh(jax.ops.segment_sum(x[source] * weights[:, None], target, nodes))
        return (x**2).sum()

    return Program(
        loss, [r.f32(nodes, width), r.f32(edges, scale=0.2), r.index(nodes, edges), r.index(nodes, edges)], (0, 1)
    )


def histogram(small: bool) -> Program:
    def count(x: Array) -> Array:
        return jnp.zeros(257).at[jnp.clip((x * 30 + 128).astype(jnp.int32), 0, 256)].add(x * x)

    return Program(count, [Random().f64(50 if small else 1_000_003)])


def small_matrices(small: bool) -> Program:
    batch, r = (5 if small else 10007), Random()

    def loss(a: Array, b: Array, x: Array) -> Array:
        return (jnp.einsum("bij,bj->bi", a @ b @ a.transpose(0, 2, 1), x) ** 2).sum()

    return Program(loss, [r.f64(batch, 3, 3), r.f64(batch, 3, 3), r.f64(batch, 3)], (0, 1))


def many_carries(small: bool) -> Program:
    steps = 4 if small else 1000

    def loss(start: Array, drive: Array) -> Array:
        def step(x: list[Array], u: Array) -> tuple[list[Array], None]:
            return [x[i] + 0.01 * (jnp.tanh(x[i - 1]) * u - x[i] * x[i - 2]) for i in range(len(x))], None

        return jnp.stack(lax.scan(step, list(start), drive)[0]).sum()

    return Program(loss, [Random().between(0, 1, 30), Random(1).f64(steps)], (0, 1))


def row_updates(small: bool) -> Program:
    (rows, cols), r = ((5, 7) if small else (500, 301)), Random()

    def sweep(table: Array) -> Array:
        def step(i: Array, t: Array) -> Array:
            def relax(t: Array) -> Array:
                return t.at[i].set(0.5 * jnp.minimum(t[i - 1], t[i]) + t[i])

            return lax.cond(t[i, 0] > -1, relax, lambda t: t, t)

        return lax.fori_loop(1, rows, step, table)

    return Program(sweep, [r.f64(rows, cols)])


def n_body(small: bool) -> Program:
    (n, steps), r = ((5, 2) if small else (203, 20)), Random()

    def simulate(x: Array, v: Array) -> Array:
        def step(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
            x, v = state
            d = x[None] - x[:, None]
            v += 1e-3 * (d * (lax.rsqrt((d * d).sum(-1) + 0.1) ** 3)[..., None]).sum(1)
            return x + 1e-3 * v, v

        return lax.fori_loop(0, steps, step, (x, v))[0]

    return Program(simulate, [r.f32(n, 3), r.f32(n, 3)])


def batch_norm_pool(small: bool) -> Program:
    shape, r = ((2, 3, 6, 6) if small else (16, 24, 30, 30)), Random()

    def loss(x: Array, gain: Array) -> Array:
        x = (x - x.mean((0, 2, 3), keepdims=True)) * lax.rsqrt(x.var((0, 2, 3), keepdims=True) + 1e-5)
        x = jax.nn.relu(x * gain[:, None, None])
        x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), "SAME")
        return (lax.reduce_window(x, 0.0, lax.add, (1, 1, 3, 3), (1, 1, 1, 1), "SAME") ** 2).mean()

    return Program(loss, [r.f32(*shape), r.f32(shape[1])], (0, 1))


def hidden_markov(small: bool) -> Program:
    (steps, states), r = ((4, 3) if small else (500, 19)), Random()

    def log_likelihood(moves: Array, scores: Array) -> Array:
        def step(alpha: Array, score: Array) -> tuple[Array, None]:
            return (jax.nn.logsumexp(alpha[:, None] + moves, 0) + score, None)

        return jax.nn.logsumexp(lax.scan(step, jnp.zeros(states), scores)[0])

    return Program(log_likelihood, [r.f64(states, states), r.f64(steps, states)], (0, 1))


def k_means(small: bool) -> Program:
    (n, d, k), r = ((11, 2, 3) if small else (20000, 5, 17)), Random()

    def step(x: Array, centres: Array) -> Array:
        nearest = ((x[:, None] - centres) ** 2).sum(-1).argmin(1)
        return jax.ops.segment_sum(x, nearest, k) / (jnp.bincount(nearest, length=k)[:, None] + 1)

    return Program(step, [r.f64(n, d), r.f64(k, d)])


def monte_carlo(small: bool) -> Program:
    paths, steps = (7, 3) if small else (4099, 50)

    def price(volatility: Array, key: Array) -> Array:
        moves = volatility * jax.random.normal(key, (paths, steps), jnp.float32) - 0.5 * volatility**2
        return jnp.maximum(jnp.exp(jnp.cumsum(moves, 1)).mean(1) - 1, 0).mean()

    return Program(price, [np.array(0.03, np.float32), np.array([0, 7], np.uint32)], (0,))


def noisy_oscillator(small: bool) -> Program:
    steps = 20 if small else 5000

    def spread(stiffness: Array, key: Array) -> Array:
        def step(x: Array, key: Array) -> tuple[Array, Array]:
            x += 0.01 * (x - stiffness * x**3) + 0.1 * jax.random.normal(key, (), jnp.float32)
            return x, x * x

        return lax.scan(step, jnp.float32(0), jax.random.split(key, steps))[1].mean()

    return Program(spread, [np.array(4, np.float32), np.array([0, 7], np.uint32)], (0,))


PATTERNS = [heat_3d, wave_3d_gradient, transposes, reductions, graph_network, histogram, small_matrices]
PATTERNS += [many_carries, row_updates, n_body, batch_norm_pool, hidden_markov, k_means, monte_carlo, noisy_oscillator]
GROUPS = {"patterns": PATTERNS}
