"""Conditional updates in loops, and their derivatives, give JAX's results and pass over no whole array on each trip."""

import re
import unittest

import jax
import jax.numpy as jnp
import numpy as np
from driving import command, exported
from jax import lax

jax.config.update("jax_enable_x64", True)
ROWS, WIDTH = 131, 8
XS = np.random.RandomState(0).normal(size=(ROWS, WIDTH))


def over_rows(step):
    """`step` gets the number of a row, whether to keep its work, the rows and the history."""
    return lambda xs: lax.fori_loop(0, ROWS, lambda i, h: step(i, xs[i, 0] > -0.5, xs, h), xs * 0.5)


def two_updates(i, keep, xs, h):
    first = h.at[i].set(jnp.sin(xs[i]))
    return jnp.where(keep, first.at[i - 2].set(first[i - 1] * first[i]), h)


def judged_afterwards(i, keep, xs, h):
    proposed = h.at[i].add(xs[i - 1])
    return jnp.where(proposed[i, 1] > proposed[i - 1, 1], proposed, h)


def inner_loop(i, keep, xs, h):
    return jnp.where(keep, lax.fori_loop(0, 9, lambda j, h: h.at[i - j].set(xs[i] * j), h), h)


def inner_branch(i, keep, xs, h):
    return jnp.where(keep, lax.cond(xs[i, 1] > 0, lambda: h.at[i].set(xs[i - 1]), lambda: h), h)


STEPS = {
    "set": lambda i, keep, xs, h: jnp.where(keep, h.at[i].set(jnp.tanh(xs[i] + h[i - 1])), h),
    "add": lambda i, keep, xs, h: jnp.where(keep, h, h.at[jnp.array([0, 1, 1, 200]) + i].add(xs[i])),
    "max": lambda i, keep, xs, h: jnp.where(keep, h.at[i // 2].max(xs[i]), h),
    "slice": lambda i, keep, xs, h: jnp.where(keep, lax.dynamic_update_slice(h, xs[i][None] ** 2, (i + 5, 0)), h),
    "mask": lambda i, keep, xs, h: jnp.where(xs[i] > 0, h.at[i].set(h[i - 1]), h),
    "both_sides": lambda i, keep, xs, h: jnp.where(keep, h.at[i].set(h[i - 1]), h.at[i - 3].set(xs[i])),
    "nested": lambda i, keep, xs, h: jnp.where(keep, jnp.where(xs[i, 1] > 0, h.at[i].set(h[i - 1]), h), h),
    "swap": lambda i, keep, xs, h: jnp.where(keep, h.at[i].set(h[i // 2]).at[i // 2].set(h[i]), h),
    "two_updates": two_updates,
    "judged_afterwards": judged_afterwards,
    "inner_loop": inner_loop,
    "inner_branch": inner_branch,
}


def mapped_while(xs):
    def solve(start, limit):
        def step(carry):
            i, x, path = carry
            return i + 1, jnp.cos(x) + path[i - 1], path.at[i].set(x)

        return lax.while_loop(lambda carry: carry[0] < limit, step, (0, start, jnp.zeros_like(xs)))[2]

    return jax.vmap(solve)(xs[:3], jnp.array([5, 0, ROWS + 4]))


def whole_passes(ir):
    """The lines in loops that make a whole history anew, apart from the rare one that turns -0 into 0."""
    found, loops = [], []
    for line in ir.splitlines():
        depth = len(line) - len(line.lstrip())
        if not re.match(r"\s*(cond \{|\} do \{)", line):
            loops = [outer for outer in loops if outer[0] < depth]
        if "stablehlo.while" in line:
            loops.append((depth, line.count("tensor<") == 2))
        elif loops and re.search(rf"hloc\.(copy|launch).*->.*[<x]{ROWS}x{WIDTH}x", line) and "tied" not in line:
            found += [line] * (not (len(loops) > 1 and loops[-1][1] and "loop_add" in line))
    return found


class UpdatesTest(unittest.TestCase):
    def check(self, function, expected, *flags):
        results, ir = command("run", exported(function, XS), [XS], "--print-ir-after", "plan-scratch", *flags)
        for got, wanted in zip(results, jax.tree.leaves(expected), strict=True):
            np.testing.assert_allclose(got, wanted, 1e-10, 1e-12)
        self.assertIn("stablehlo.while", ir)
        self.assertEqual(whole_passes(ir), [])

    def test_updates_and_their_gradients(self):
        for name, step in STEPS.items():
            function = over_rows(step)
            with self.subTest(name):
                self.check(function, jax.jit(function)(XS))
            if name != "max":
                with self.subTest(name, gradient=True):
                    loss = lambda xs, function=function: jnp.sin(function(xs)).sum()  # noqa: E731
                    self.check(loss, jax.jit(jax.value_and_grad(loss))(XS), "--grad", "0")

    def test_mapped_while_loop(self):
        self.check(mapped_while, jax.jit(mapped_while)(XS))

    def test_gradients_that_jax_has_taken(self):
        plain = lambda i, keep, xs, h: h.at[i].set(jnp.tanh(xs[i] + h[i - 1]))  # noqa: E731
        for step in [plain, STEPS["set"], STEPS["slice"]]:
            gradient = jax.grad(lambda xs, step=step: jnp.sin(over_rows(step)(xs)).sum())
            with self.subTest(step):
                self.check(gradient, jax.jit(gradient)(XS))

    def test_sparse_sums_keep_the_signs_of_zeros(self):
        def function(xs):
            def step(i, h):
                h = h + lax.dynamic_update_slice(jnp.zeros_like(h), xs[i][None], (i, 0))
                return h.at[i - 1].set(xs[i])

            return lax.fori_loop(0, 20, step, xs)

        zeros = np.copysign(0.0, XS)
        got, wanted = (command("run", exported(function, zeros), [zeros], *flags)[0][0] for flags in [[], ["-O0"]])
        self.assertEqual(got.tobytes(), wanted.tobytes())


if __name__ == "__main__":
    unittest.main()
