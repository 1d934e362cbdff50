"""JAX on hloc's plugin, against JAX on its own CPU backend."""

from __future__ import annotations

import os
import runpy
import subprocess
import tempfile
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/pjrt"
A = np.random.default_rng(0).normal(size=(4, 4)).astype(np.float32)


class PluginTest(unittest.TestCase):
    def assert_same_as_cpu(self, function: Callable[..., Any], *arguments: Any) -> None:
        actual = jax.tree.leaves(jax.jit(function)(*arguments))
        self.assertEqual(actual[0].device.platform, "hloc")
        with jax.default_device(jax.devices("cpu")[0]):
            expected = jax.tree.leaves(jax.jit(function)(*arguments))
        for got, wanted in zip(actual, expected, strict=True):
            self.assertEqual(got.dtype, wanted.dtype)
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)

    def test_linear_algebra_and_its_gradient(self) -> None:
        def loss(a: jax.Array) -> Any:
            spectra = jnp.linalg.eigvalsh(a + a.T) * jnp.linalg.svd(a, compute_uv=False)
            return spectra.sum() + jnp.linalg.solve(a, a[0]).sum() + jnp.abs(jnp.linalg.qr(a)[1]).sum()

        self.assert_same_as_cpu(jax.value_and_grad(loss), A)

    def test_random_numbers(self) -> None:
        self.assert_same_as_cpu(lambda seed: jax.random.normal(jax.random.key(seed), (5,)), 7)

    def test_buffers_of_every_kind_come_back(self) -> None:
        for array in (A.T, A[::2, ::-1], A[:0], A > 0, A.astype(jnp.bfloat16), A + 1j * A.T, A.astype(jnp.int4)):
            np.testing.assert_array_equal(jax.device_put(array), array)

    def test_donation_reuses_only_what_nobody_else_sees(self) -> None:
        double = jax.jit(lambda x: 2 * x, donate_argnums=0)
        x = jax.device_put(A)
        place, y = x.unsafe_buffer_pointer(), double(x)
        self.assertTrue(x.is_deleted())
        self.assertEqual(y.unsafe_buffer_pointer(), place)
        view = np.asarray(y)
        np.testing.assert_array_equal(double(y), 4 * A)
        np.testing.assert_array_equal(view, 2 * A)

    def test_calls_from_many_threads(self) -> None:
        scale, ones = jax.jit(lambda x, factor: (factor * x) @ x), jax.device_put(np.ones((256, 256), np.float32))
        with ThreadPoolExecutor(8) as pool:
            sums = list(pool.map(lambda factor: np.asarray(scale(ones, factor)).mean(), range(64)))
        self.assertEqual(sums, [256 * factor for factor in range(64)])

    def test_a_refusal_becomes_an_exception(self) -> None:
        with self.assertRaisesRegex(jax.errors.JaxRuntimeError, "unknown custom call @mystery"):
            jax.ffi.ffi_call("mystery", jax.ShapeDtypeStruct((4, 4), np.float32))(A)

    def test_example_loads_an_executable(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "energy.pjrt"
            subprocess.run(
                [os.environ["HLOC"], "compile", EXAMPLES / "energy.mlir", "--grad=0", "-o", path], check=True
            )
            value, gradient = runpy.run_path(str(EXAMPLES / "load.py"))["load"](path)(np.float32([1, 2, 3]))
        self.assertEqual((value.tolist(), gradient.tolist()), (36, [3, 12, 27]))


if __name__ == "__main__":
    unittest.main()
