"""The Python package, against JAX's own values and derivatives."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

import hloc
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, mlir

X = np.float32([0.5, -1.25, 2.0])
PARAMETERS = {"w": np.float32([[2, 1, 0], [1, 3, 1], [0, 1, 4]]), "b": np.float32([1, 0, -1])}


# Neither rule is its function's true derivative, so a dropped rule shows.
@jax.custom_vjp
def clip_gradient(x: Any) -> Any:
    return x


clip_gradient.defvjp(lambda x: (x, None), lambda _, cotangent: (jnp.clip(cotangent, -0.5, 0.5),))


@jax.custom_jvp
def rounded(x: Any) -> Any:
    return jnp.round(x)


rounded.defjvp(lambda xs, tangents: (rounded(xs[0]), tangents[0] * rounded(xs[0] + 3)))


def loss(parameters: Any, x: Any) -> Any:
    def step(carry: Any, _: None) -> tuple[Any, None]:
        return jax.jit(rounded)(carry) * lax.stop_gradient(carry) + clip_gradient(carry + parameters["b"]), None

    return jnp.linalg.solve(parameters["w"], lax.scan(step, x, length=2)[0]) @ x


def bumpy(x: Any) -> Any:
    return (rounded(x) * x * lax.stop_gradient(x) + lax.lgamma(x + 2)).sum()


class PackageTest(unittest.TestCase):
    def assert_same(self, actual: Any, expected: Any) -> None:
        self.assertEqual(jax.tree.structure(actual), jax.tree.structure(expected))
        for got, wanted in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
            self.assertIsInstance(got, np.ndarray)
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)

    def test_gradients_follow_every_rule(self) -> None:
        compiled = hloc.compile(loss, PARAMETERS, X, grad=(0, 1))
        self.assert_same(compiled(PARAMETERS, X), jax.jit(jax.value_and_grad(loss, (0, 1)))(PARAMETERS, X))

    def test_forward_and_second_derivatives_follow_the_rules(self) -> None:
        self.assert_same(hloc.compile(bumpy, X, jvp=0)(X, X + 1), jax.jvp(bumpy, (X,), (X + 1,)))
        self.assert_same(hloc.compile(bumpy, X, hessian=0)(X), (bumpy(X), jax.hessian(bumpy)(X)))

    def test_an_exported_module_keeps_the_rules_for_the_command(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "loss.so"
            words: list[Any] = [os.environ["HLOC"], "compile", "-", "--grad=2", "-o", path, "--json", f"{path}.json"]
            subprocess.run(words, input=hloc.export(loss, PARAMETERS, X), check=True)
            actual = hloc.load(path)(*jax.tree.leaves(PARAMETERS), X)
        self.assert_same(tuple(actual), jax.jit(jax.value_and_grad(loss, 1))(PARAMETERS, X))

    def test_a_rule_that_cannot_be_kept_is_refused(self) -> None:
        with self.assertRaisesRegex(hloc.Error, r"check_package.py:\d+:\d+: error: .* reverse mode only"):
            hloc.compile(lambda x: clip_gradient(x), X, jvp=0)
        untraceable = jax.custom_jvp(lambda x: x.sum())
        untraceable.defjvp(lambda xs, tangents: (xs[0].sum(), np.asarray(tangents[0]).sum()))
        with self.assertRaisesRegex(hloc.Error, "cannot keep the derivative rule of .*check_package.py"):
            hloc.compile(untraceable, X, grad=0)
        with self.assertRaisesRegex(TypeError, "would lose"):
            hloc.build(bumpy, X, output="unused.o", flags=["--grad", "0"])

    def test_a_primitive_of_a_library_keeps_its_rule(self) -> None:
        # Its lowering has no slope, and its rule forbids a tangent for the second operand.
        def rule(operands: Any, tangents: Any) -> Any:
            assert isinstance(tangents[1], ad.Zero), "no tangent is allowed here"
            return primitive.bind(*operands), 3 * tangents[0]

        primitive = Primitive("rounded_sum")
        primitive.def_abstract_eval(lambda x, _: x)
        mlir.register_lowering(primitive, mlir.lower_fun(lambda x, y: jnp.round(x + y), multiple_results=False))
        ad.primitive_jvps[primitive] = rule
        inner = jax.jit(lambda x, y: primitive.bind(x, lax.stop_gradient(y)))
        for function in (lambda x, y: (inner(x, x) * y).sum(), lambda x, y: primitive.bind(x, y).sum()):
            self.assert_same(hloc.compile(function, X, X, grad=0)(X, X), jax.jit(jax.value_and_grad(function))(X, X))
        with self.assertRaisesRegex(hloc.Error, "rounded_sum.*no tangent is allowed"):
            hloc.compile(lambda x: primitive.bind(x, x).sum(), X, grad=0)

    def test_other_versions_of_jax_are_refused(self) -> None:
        for version in ((0, 9, 2), (0, 13, 0)):
            with mock.patch("jax.__version_info__", version), self.assertRaisesRegex(hloc.Error, "JAX 0.10 to 0.12"):
                hloc.export(jnp.sin, X)

    def test_no_input_is_narrowed(self) -> None:
        for dtype, fitting, lossy in [(jnp.int4, 7, 100), (jnp.uint8, 255, -1), (jnp.bfloat16, 1.001, 1e300)]:
            widen = hloc.compile(lambda x: x.astype(jnp.float32), jax.ShapeDtypeStruct((), dtype))
            self.assertEqual(widen(fitting), round(fitting))
            for wrong in (lossy, 1j):
                self.assertRaisesRegex(TypeError, "cannot hold", widen, wrong)

    def test_the_header_keeps_names_and_unused_arguments(self) -> None:
        def predict(parameters: Any, unused: Any, features: Any) -> Any:
            return {"scores": parameters["w"] @ features + parameters["b"]}

        with tempfile.TemporaryDirectory() as folder:
            hloc.build(predict, PARAMETERS, 1, X, output=f"{folder}/predict.o", header=f"{folder}/predict.h")
            header = Path(folder, "predict.h").read_text()
        self.assertRegex(header, r"(?s)parameters_b,.*parameters_w,.*unused,.*features,.*scores")

    def test_a_rebuilt_library_is_loaded_anew(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for function in (jnp.sin, jnp.cos):
                hloc.build(function, X, output=f"{folder}/f.so")
                self.assert_same(hloc.load(f"{folder}/f.so")(X), [function(X)])

    def test_the_manual(self) -> None:
        page = (Path(__file__).resolve().parents[2] / "docs/python.md").read_text()
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            exec(page.split("```python")[1].split("```")[0], {})
            self.assertRegex(Path("loss.h").read_text(), r"(?s)params_b,.*params_w,")

    def test_arguments_are_checked(self) -> None:
        shift = hloc.compile(lambda x, by: x + by, X, np.int8(1))
        self.assert_same(shift(np.float64([3, 2, 1])[::-1], 2), np.float32([3, 4, 5]))
        with self.assertRaisesRegex(ValueError, r"input 0 \(x\) must have the shape \(3,\)"):
            shift(X[:2], 1)
        for lossy in (1.5, 300):
            with self.assertRaisesRegex(TypeError, "must be int8"):
                shift(X, lossy)
        with self.assertRaisesRegex(TypeError, "structure"):
            shift([X], 1)


if __name__ == "__main__":
    unittest.main()
