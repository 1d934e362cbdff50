"""What `jax.export` writes: library functions without their rules, and its container."""

import re
import tempfile
import unittest

import jax
import jax.numpy as jnp
import jax.scipy.special as special
import numpy as np
from driving import command, exported, run
from jax import lax

jax.config.update("jax_enable_x64", True)


def named(name, function):
    function.__name__ = name
    return jax.jit(function)


def power_of_two(exponent):
    return lax.bitcast_convert_type((exponent.astype(jnp.int64) + 1023) << 52, jnp.float64)


def anonymous(function, *inputs):
    """The exported text, with no private function under its own name."""
    text = jax.export.export(jax.jit(function))(*inputs).mlir_module()
    names = re.findall(r"func private (@[\w.]+)", text)
    return re.sub(r"@[\w.]+", lambda name: f"@f{names.index(name[0])}" if name[0] in names else name[0], text).encode()


class ExportsTest(unittest.TestCase):
    def assert_derivatives(self, functions, points, second=True):
        """First and second derivatives of elementwise functions, each at its own copy of the points."""

        def total(*inputs):
            return sum(function(x).sum() for function, x in zip(functions, inputs))

        inputs, ones = [points] * len(functions), [np.ones_like(points)] * len(functions)
        gradient = jax.grad(total, range(len(functions)))
        expected = jax.tree.leaves(jax.jit(lambda *x: jax.jvp(gradient, x, tuple(ones)))(*inputs))
        actual = run(anonymous(total, *inputs), inputs + ones, "--hvp", "all")[1:]
        rtol = 1e-9 if points.dtype == np.float64 else 3e-4
        for number in range(len(functions) * (2 if second else 1)):
            with self.subTest(function=number % len(functions), order=1 + number // len(functions), type=points.dtype):
                np.testing.assert_allclose(actual[number], expected[number], rtol, rtol)

    def test_library_functions_are_known_under_any_name(self):
        scaling = [lambda x: jnp.ldexp(x, 3), lambda x: jnp.frexp(x)[0]]
        for dtype in (np.float32, np.float64):
            self.assert_derivatives([special.gammaln, special.digamma, *scaling], dtype([0.3, 1, 2, 7.5, -1.5]))
            self.assert_derivatives([jnp.sinc, scaling[0]], dtype([0, 1, -2, 0.5]), second=False)

    def test_a_name_alone_changes_no_derivative(self):
        own = [
            lambda x: named("ldexp", lambda x, e: jnp.sin(x) * power_of_two(e))(x, jnp.int32([1, 3, 2])),
            lambda x: named("frexp", lambda x: (x * x * power_of_two(jnp.floor(x)), x.astype(jnp.int32)))(x)[0],
            named("lgamma_impl", lambda x: x * x * power_of_two(jnp.floor(x))),
            named("digamma_impl", lambda x: jnp.exp(x) * power_of_two(jnp.floor(x))),
            named("sinc", lambda x: jnp.where(x == 0, 0, x)),
        ]
        points = np.array([0.0, 1.5, 3.25])
        for function in own:
            total = lambda x, function=function: function(x).sum()  # noqa: E731
            np.testing.assert_allclose(
                run(exported(total, points), [points], "--grad", "0")[1], jax.grad(total)(points)
            )

    def test_second_derivatives_at_zero(self):
        smooth = [jnp.i0, special.i1, special.erf, jax.nn.softplus, jax.nn.sigmoid, jax.nn.silu, jax.nn.gelu]
        smooth += [jax.nn.log_sigmoid, jax.nn.mish, jnp.arcsinh, jnp.arctan, jnp.cosh, special.ndtr, special.log_ndtr]
        for dtype in (np.float32, np.float64):
            self.assert_derivatives(smooth, dtype([0, 1e-20, -0.75, 3]))

    def test_a_modulus_has_no_slope_at_zero(self):
        for dtype in (np.float32, np.float64):
            moduli = [lambda x: jnp.abs(x + 2j * x), lambda x: jnp.abs(jnp.fft.rfft(x)) ** 2]
            self.assert_derivatives([*moduli, lambda x: jnp.abs(jnp.fft.fft(x))], np.zeros(4, dtype), second=False)

    def test_dropped_arguments_keep_their_numbers(self):
        def loss(params, unused, x):
            return (params["a"] * x + params["c"]).sum()

        params, x = {"a": np.float64(10), "b": np.float64([7, 7]), "c": np.float64(1)}, np.float64(4)
        module = jax.export.export(jax.jit(loss))(params, np.int32([1, 2, 3]), x).serialize()
        everything = [*params.values(), np.int32([1, 2, 3]), x]
        for inputs in (everything, [params["a"], params["c"], x]):
            value, by_b, by_c, by_x = run(module, inputs, "--grad", "1,2,4")
            self.assertEqual((value, list(by_b), by_c, by_x), (41, [0, 0], 1, 10))
        self.assertEqual(len(run(module, everything, "--grad", "all")), 5)
        with tempfile.NamedTemporaryFile(suffix=".npz") as file:
            np.savez(file, *params.values())
            self.assertEqual(run(module, [x], "--bind", f"0={file.name}"), [41])

    def test_arrays_go_by_their_names(self):
        params = {"first": {"w": np.float64(2)}, "second": {"w": np.float64(3)}}
        module = exported(lambda params, x: params["first"]["w"] * x - params["second"]["w"], params, 1.0)
        self.assertEqual(run(module, {"x": 5.0, "params.second.w": 3.0, "params_first_w": 2.0}), [7])
        self.assertEqual(run(module, [2.0, 3.0, 5.0], "--grad", "params"), [7, 5, -1])
        with tempfile.NamedTemporaryFile(suffix=".npz") as file:
            np.savez(file.name, **{"second/w": 3.0, "first/w": 2.0})
            for argument in ("0", "params"):
                self.assertEqual(run(module, [5.0], "--bind", f"{argument}={file.name}", "--grad", "x"), [7, 2])
            np.savez(file.name, **{"second/w": 3.0, "frist/w": 2.0})
            said = command("run", module, [5.0], "--bind", f"0={file.name}", status=1)[1]
            self.assertRegex(said, r"cannot bind .*npz: .*`frist/w` names none; should it be `params\['first'\]")


if __name__ == "__main__":
    unittest.main()
