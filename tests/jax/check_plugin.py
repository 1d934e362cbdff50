"""JAX on hloc's plugin, against JAX on its own CPU backend."""

from __future__ import annotations

import functools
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
from jax import lax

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

    def test_matrices_that_are_not_symmetric(self) -> None:
        def invariants(a: jax.Array) -> Any:
            factors = jax.scipy.linalg.hessenberg(a), jax.scipy.linalg.qr(a, pivoting=True)
            spectra = jnp.linalg.eigvals(a), jnp.diag(jax.scipy.linalg.schur(a, output="complex")[0])
            return factors, lax.linalg.tridiagonal(a + a.T)[1:3], [jnp.sort(abs(values)) for values in spectra]

        self.assert_same_as_cpu(invariants, A)

    def test_perturbed_tridiagonal_solve(self) -> None:
        solve = functools.partial(lax.linalg.tridiagonal_solve, perturb_singular=True)
        self.assert_same_as_cpu(solve, A[0], A[1], A[2], A)
        # The rows of this matrix sum to zero, so inverse iteration gives a constant vector.
        ones = np.ones(4, np.float32)
        null = np.asarray(solve(-ones, np.float32([1, 2, 2, 1]), -ones, A[:, :1] ** 2))
        np.testing.assert_allclose(null / null[0], ones[:, None], rtol=1e-4)

    def test_collectives_over_one_device(self) -> None:
        def body(x: jax.Array) -> Any:
            return lax.psum(x, "i") + lax.all_gather(x, "i", tiled=True) + lax.ppermute(x, "i", [(0, 0)])

        spec = jax.sharding.PartitionSpec("i")
        mapped = jax.shard_map(body, mesh=jax.sharding.Mesh(jax.devices(), "i"), in_specs=spec, out_specs=spec)
        np.testing.assert_allclose(jax.jit(mapped)(A), 3 * A, rtol=1e-6)

    def test_tokens(self) -> None:
        step = jax.jit(lambda token, x: (lax.after_all(token), 2 * x), donate_argnums=1)
        token, y = step(*step(jax.jit(lax.create_token)(), jnp.array(A)))
        jax.block_until_ready(token)
        np.testing.assert_array_equal(y, 4 * A)

    def test_dlpack_shares_memory_both_ways(self) -> None:
        x = jnp.array(A)
        self.assertEqual(np.from_dlpack(x).ctypes.data, x.unsafe_buffer_pointer())
        imported = jnp.from_dlpack(A)
        self.assertEqual((imported.device.platform, imported.unsafe_buffer_pointer()), ("hloc", A.ctypes.data))
        np.testing.assert_array_equal(imported + 1, A + 1)
        np.testing.assert_array_equal(jnp.from_dlpack(A.T) + 1, A.T + 1)
        np.testing.assert_array_equal(jnp.from_dlpack(x.astype(jnp.bfloat16)), A.astype(jnp.bfloat16))

    def test_program_and_cost(self) -> None:
        compiled = jax.jit(jnp.matmul).lower(A, A).compile()
        self.assertIn("f32[4,4]{1,0} dot(", compiled.as_text())
        self.assertEqual(compiled.cost_analysis()["flops"], 128)

    def test_random_numbers(self) -> None:
        self.assert_same_as_cpu(lambda seed: jax.random.normal(jax.random.key(seed), (5,)), 7)

    def test_buffers_of_every_kind_come_back(self) -> None:
        for array in (A.T, A[::2, ::-1], A[:0], A > 0, A.astype(jnp.bfloat16), A + 1j * A.T, A.astype(jnp.int4)):
            np.testing.assert_array_equal(jax.device_put(array), array)

    def test_any_byte_but_zero_is_true(self) -> None:
        flags = jax.device_put(np.uint8([96, 0, 1]).view(bool))
        self.assertEqual(np.asarray(flags).view(np.uint8).tolist(), [1, 0, 1])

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
