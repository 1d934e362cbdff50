"""Libraries with primitives of their own, through the Python package."""

import unittest

import hloc
import jax
import lineax
import numpy as np

jax.config.update("jax_enable_x64", True)
NUMBERS = np.random.RandomState(0)
MATRIX, VECTOR = NUMBERS.normal(size=(6, 6)) + 4 * np.eye(6), NUMBERS.normal(size=6)


class LibrariesTest(unittest.TestCase):
    def assert_gradient(self, function, *inputs):
        chosen = tuple(range(len(inputs)))
        actual = hloc.compile(function, *inputs, grad=chosen)(*inputs)
        expected = jax.jit(jax.value_and_grad(function, chosen))(*inputs)
        for got, wanted in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
            np.testing.assert_allclose(got, wanted, 1e-7, 1e-9)

    def test_linear_solves(self):
        for solver, tags in [(lineax.LU(), ()), (lineax.CG(1e-12, 1e-12), (lineax.positive_semidefinite_tag,))]:

            def solve(a, b, solver=solver, tags=tags):
                operator = lineax.MatrixLinearOperator(a @ a.T, tags)
                return (lineax.linear_solve(operator, b, solver, throw=False).value ** 2).sum()

            self.assert_gradient(solve, MATRIX, VECTOR)


if __name__ == "__main__":
    unittest.main()
