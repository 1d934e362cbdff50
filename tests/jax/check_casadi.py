"""`--casadi` through `casadi.external`, and sparse blocks through the Python package."""

import ctypes
import subprocess
import tempfile
import unittest
from pathlib import Path

import casadi
import hloc
import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)
NUMBERS = np.random.RandomState(0)
MATRIX, VECTOR = NUMBERS.normal(size=(2, 3)), NUMBERS.normal(size=3)


def scaled(a, x):
    return a * jnp.sin(x) + 1


class CasadiTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def build(self, *flags, **options):
        path = self.folder / "f.so"
        hloc.build(scaled, MATRIX, VECTOR, output=path, header=self.folder / "f.h", flags=flags, **options)
        return str(path)

    def test_matrices_keep_their_shape_and_blocks_their_pattern(self):
        function = casadi.external("f", self.build("--casadi", jacobian=1, sparse=True))
        value, block = function(MATRIX, VECTOR)
        self.assertEqual((function.name_in(), block.nnz()), (["a", "x"], 6))
        np.testing.assert_allclose(value.full(), scaled(MATRIX, VECTOR))
        np.testing.assert_allclose(block.full(), jax.jacobian(scaled, 1)(MATRIX, VECTOR).reshape(6, 3))
        for compiler in (["cc", "-xc", "-std=c99"], ["c++", "-xc++"]):
            subprocess.run([*compiler, "-Wall", "-Werror", "-fsyntax-only", self.folder / "f.h"], check=True)

    def test_null_arrays_and_a_narrow_casadi_int(self):
        library = ctypes.CDLL(self.build("--casadi=int", jacobian=1, sparse=True))
        library.f_sparsity_out.restype = ctypes.POINTER(ctypes.c_int)
        self.assertEqual(library.f_sparsity_out(1)[:12], [6, 3, 0, 2, 4, 6, 0, 3, 1, 4, 2, 5])
        self.assertFalse(library.f_sparsity_out(2))
        size = ctypes.c_int()
        library.f_work(None, None, None, ctypes.byref(size))
        work, value, pair = np.full(size.value, np.nan), np.zeros(6), ctypes.c_void_p * 2
        arrays = pair(None, VECTOR.ctypes.data), pair(value.ctypes.data, None)
        self.assertEqual(library.f(*arrays, None, ctypes.c_void_p(work.ctypes.data), 0), 0)
        np.testing.assert_array_equal(value, np.ones(6))

    def test_other_types_are_refused(self):
        with self.assertRaisesRegex(hloc.Error, "input 0 is tensor<3xf32>"):
            hloc.build(jnp.sin, np.zeros(3, np.float32), output=self.folder / "f.so", flags=["--casadi"])

    def test_the_package_gives_scipy_arrays(self):
        def energy(x):
            return jnp.sum(jnp.cos(x[1:] * x[:-1]))

        x = NUMBERS.normal(size=70)
        value, hessian = hloc.compile(energy, x, hessian=0, sparse=True)(x)
        self.assertEqual((hessian.format, hessian.nnz), ("csc", 139))
        np.testing.assert_allclose(value, energy(x))
        np.testing.assert_allclose(hessian.toarray(), np.triu(jax.hessian(energy)(x)), atol=1e-13)


if __name__ == "__main__":
    unittest.main()
