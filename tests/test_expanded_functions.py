"""The functions that are expanded into formulas, against NumPy in extended precision and Python's `math`."""

import math

import numpy as np
import pytest
from calls import Program

# The op, its reference, and the most ulps of error in either part.
COMPLEX = [
    ("stablehlo.sqrt", np.sqrt, 3),
    ("stablehlo.exponential", np.exp, 4),
    ("stablehlo.sine", np.sin, 6),
    ("stablehlo.cosine", np.cos, 6),
    ("stablehlo.tanh", np.tanh, 12),
    ("chlo.asin", np.arcsin, 6),
    ("chlo.acos", np.arccos, 6),
    ("chlo.asinh", np.arcsinh, 6),
    ("chlo.acosh", np.arccosh, 6),
    ("chlo.atanh", np.arctanh, 4),
]
REAL = [
    ("chlo.asin", np.arcsin, 3),
    ("chlo.acos", np.arccos, 3),
    ("chlo.asinh", np.arcsinh, 3),
    ("chlo.acosh", np.arccosh, 3),
    ("chlo.atanh", np.arctanh, 3),
    ("chlo.sinh", np.sinh, 4),
    ("chlo.cosh", np.cosh, 4),
    ("chlo.erfc", lambda x: np.vectorize(math.erfc)(x.astype(np.float64)), 8),
]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def samples(dtype: type, seed: int) -> np.ndarray:
    """Half of them of ordinary size, and half from the whole range of the type."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype)
    exponents = np.concatenate([rng.uniform(-4, 5, 1500), rng.uniform(info.minexp - 10, info.maxexp - 0.01, 1500)])
    return rng.permutation(rng.choice([-1, 1], 3000) * 2.0**exponents).astype(dtype)


def assert_within(got: np.ndarray, exact: np.ndarray, ulps: float, name: str) -> None:
    rounded = exact.astype(got.dtype)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(got[~finite], rounded[~finite], name)
    error = np.abs(got[finite] - exact[finite]) / np.spacing(np.abs(rounded[finite]))
    assert error.max() <= ulps, (name, error.max(), exact[finite][error.argmax()])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_real_functions(dtype: type) -> None:
    x, program = samples(dtype, 1), Program()
    for name, _, _ in REAL:
        program.call(name, [x], [x])
    for (name, reference, ulps), [got] in zip(REAL, program.run()):
        assert_within(got, reference(x.astype(np.longdouble)), ulps, name)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_complex_functions(dtype: type) -> None:
    z, program = np.stack([samples(dtype, 2), samples(dtype, 3)], 1).view(np.result_type(dtype, 1j))[:, 0], Program()
    for name, _, _ in COMPLEX:
        program.call(name, [z], [z])
    for (name, reference, ulps), [got] in zip(COMPLEX, program.run()):
        exact = reference(z.astype(np.clongdouble))
        assert_within(got.real, exact.real, ulps, f"real part of {name}")
        assert_within(got.imag, exact.imag, ulps, f"imaginary part of {name}")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gamma_and_inverse_error_functions(dtype: type) -> None:
    rng, epsilon, program = np.random.default_rng(4), np.finfo(dtype).eps, Program()
    x = np.concatenate([rng.uniform(-9, 14, 2000), 2.0 ** rng.uniform(-30, 30, 500)]).astype(dtype)
    x = (x + dtype(1)) - dtype(1)
    x = x[np.abs(x - np.rint(x)) > 1e-3]
    p = np.concatenate([rng.uniform(0, 1, 1000), 1 - epsilon ** rng.uniform(0, 1, 1000)]).astype(dtype)
    for name, operand in [("lgamma", x), ("digamma", x), ("digamma", x + dtype(1)), ("erf_inv", p)]:
        program.call(f"chlo.{name}", [operand], [operand])
    [lgamma], [digamma], [shifted], [quantile] = program.run()

    np.testing.assert_allclose(lgamma, [math.lgamma(v) for v in x.tolist()], rtol=8 * epsilon, atol=16 * epsilon)
    assert np.all(np.abs(shifted - digamma - 1 / x) <= 16 * epsilon * np.maximum(1, np.abs(digamma)))
    # How far one Newton step would move each quantile.
    for target, y in zip(p.tolist(), quantile.tolist()):
        residual = math.erf(y) - target if target < 0.5 else (1 - target) - math.erfc(y)
        assert abs(residual) * math.exp(y * y) * math.sqrt(math.pi) / 2 <= 4 * epsilon * y


def test_complex_division_and_logarithm_at_the_edges() -> None:
    inf = math.inf
    x = np.array([1 + 1j, complex(inf, 1), 3 + 4j, 1e300 + 1e300j, 1e-300j])
    y = np.array([0, 2 + 1j, complex(inf, inf), 1e300 - 1e300j, 1e-300])
    near_one = np.array([1 + 1e-9j, 1 - 2.0**-40, 1e-320 + 1e-320j, 1e308 + 1e308j])
    program = Program()
    program.call("stablehlo.divide", [x, y], [x])
    program.call("stablehlo.log", [near_one], [near_one])
    [quotient], [logarithm] = program.run()
    np.testing.assert_array_equal(quotient, [complex(inf, inf), complex(inf, -inf), 0, 1j, 1j])
    assert_within(logarithm.real, np.log(near_one.astype(np.clongdouble)).real, 2, "log")
