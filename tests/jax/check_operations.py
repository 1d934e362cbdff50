"""One feature of JAX at a time: both modes against JAX's gradient, and the Hessian against differences of it."""

import os
import unittest
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
from driving import command, run
from operations import PROGRAMS

# Their inputs lie on a kink, so that their gradients jump.
NOT_SMOOTH = {"max_with_ties", "maximum_with_ties", "relu_at_zero"}


class OperationsTest(unittest.TestCase):
    def check(self, name, program):
        module = jax.jit(program.function, keep_unused=True).lower(*program.inputs).as_text().encode()
        expected = jax.jit(program.with_gradient())(*program.inputs)
        listed, rtol = ",".join(map(str, program.grad)), program.rtol or 1e-9
        for got, wanted in zip(run(module, program.inputs, "--grad", listed), expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol, rtol * np.abs(wanted).max())
        numbers = np.random.RandomState(0)
        tangents = [np.array(numbers.uniform(0.5, 1.5, slope.shape), slope.dtype) for slope in expected[1:]]
        terms = np.concatenate([np.ravel(slope * tangent) for slope, tangent in zip(expected[1:], tangents)])
        tangent = run(module, program.inputs + tangents, "--jvp", listed)[1]
        np.testing.assert_allclose(tangent, terms.sum(), 0, rtol * max(np.abs(terms).sum(), 1e-3))
        if name not in NOT_SMOOTH:
            loose = ["--rtol", "1e-3"] if program.rtol else []
            command("check-grad", module, program.inputs, "--hessian", listed, *loose)

    def test_operations(self):
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for name, outcome in {name: pool.submit(self.check, name, one) for name, one in PROGRAMS.items()}.items():
                with self.subTest(name):
                    outcome.result()


if __name__ == "__main__":
    unittest.main()
