"""Libraries with primitives of their own, through the Python package."""

import tempfile
import unittest

import diffrax
import equinox
import hloc
import jax
import jax.numpy as jnp
import lineax
import numpy as np

jax.config.update("jax_enable_x64", True)
NUMBERS = np.random.RandomState(0)
MATRIX, VECTOR = NUMBERS.normal(size=(6, 6)) + 4 * np.eye(6), NUMBERS.normal(size=6)


def slope_by_command(text):
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--grad=0", f"--output={folder}/f.so", f"--json={folder}/f.so.json"]
        hloc.tools.run(["compile", "-", *flags], text.encode())
        return hloc.load(f"{folder}/f.so")(3.0)[1]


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

    def test_step_sizes_have_no_derivative_by_either_route(self):
        def final(rate):
            term, controller = diffrax.ODETerm(lambda t, y, _: jnp.sin(rate * y)), diffrax.PIDController(1e-2, 1e-2)
            options = {"stepsize_controller": controller, "adjoint": diffrax.ForwardMode(), "throw": False}
            return diffrax.diffeqsolve(term, diffrax.Heun(), 0.0, 2.0, None, 0.1, **options).ys[0]

        def batched(rate):
            return jax.vmap(final)(rate * jnp.arange(1.0, 3.0)).sum()

        for function in (final, batched):
            expected = jax.jacfwd(function)(3.0)
            np.testing.assert_allclose(hloc.compile(function, 3.0, grad=0)(3.0)[1], expected, 1e-9)
            text = jax.jit(function).lower(3.0).as_text()
            np.testing.assert_allclose(slope_by_command(text.replace("diffeqsolve", "integrate")), expected, 1e-9)

    def test_another_integrator_keeps_the_derivative_of_its_steps(self):
        @jax.jit
        def diffeqsolve(error):
            return jnp.where(error < 1, 0.5, 1.0) * (1 / error) ** 0.2

        text = jax.jit(lambda error: diffeqsolve(error)).lower(3.0).as_text()
        np.testing.assert_allclose(slope_by_command(text), jax.grad(diffeqsolve)(3.0), 1e-9)

    def test_an_error_becomes_a_status_and_ends_loops(self):
        def double(x):
            # Past the error `x` is zero, and the loop would never end.
            return jax.lax.while_loop(lambda x: x < 10, lambda x: 2 * x, equinox.error_if(x, x <= 0, "not positive"))

        compiled = hloc.compile(double, 1.0, grad=0)
        self.assertEqual(compiled(3.0), (12.0, 4.0))
        with self.assertRaisesRegex(hloc.Error, "HLOC_PYTHON_CALLBACK"):
            compiled(-1.0)
        self.assertEqual(compiled(6.0), (12.0, 2.0))

    def test_other_callbacks_are_refused(self):
        with self.assertRaisesRegex(hloc.Error, "calls back into Python"):
            hloc.compile(lambda x: jax.pure_callback(np.sin, x, x), VECTOR)
        with self.assertRaisesRegex(hloc.Error, "jax.debug.print"):
            hloc.compile(lambda x: jax.debug.print("{}", x) or x, VECTOR)

    def test_general_factorizations(self):
        weights = NUMBERS.normal(size=(6, 6))

        def eig(a):
            values, left, right = jax.lax.linalg.eig(a, enable_eigvec_derivs=True)
            # Neither the order of the values nor the sign of a vector may matter.
            mixed = values * ((weights @ left) ** 2 + right**2).sum(0)
            return (jnp.abs(mixed + 1) + mixed.real).sum()

        def pivoted(a):
            q, r, _ = jax.scipy.linalg.qr(a[:, :4], mode="economic", pivoting=True)
            return (weights[:, :4] * q**2).sum() + (weights[:4, :4] * r**2).sum()

        for function in (eig, pivoted):
            self.assert_gradient(function, MATRIX)

    def test_applied_reflectors(self):
        def apply(a, c, transpose, formed):
            if formed:
                q = jnp.linalg.qr(a, mode="complete")[0]
                return jnp.sin((q.T if transpose else q) @ c).sum()
            packed, scales = jnp.linalg.qr(a, mode="raw")
            return jnp.sin(jax.lax.linalg.ormqr(packed.T, scales, c, transpose=transpose)).sum()

        inputs = MATRIX[:, :4], MATRIX[:, 4:]
        for transpose in (False, True):
            actual = hloc.compile(lambda a, c, t=transpose: apply(a, c, t, False), *inputs, grad=(0, 1))(*inputs)
            for got, wanted in zip(actual[1], jax.grad(apply, (0, 1))(*inputs, transpose, True), strict=True):
                np.testing.assert_allclose(got, wanted, 1e-9, 1e-11)


if __name__ == "__main__":
    unittest.main()
