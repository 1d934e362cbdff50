"""Each elementwise rule at zero and at the edges of overflow and underflow, against formulas in a wider type."""

import itertools

import numpy as np
import pytest
from calls import tensor_type
from command import evaluate, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

WIDE = np.longdouble
BELL = 2 / np.sqrt(np.arccos(WIDE(-1)))


def logistic(x):
    return 1 / (1 + np.exp(-x))


# The first and the second derivative. A rule that works from its result is exact only to that result's last digit.
UNARY = {
    "stablehlo.cbrt": lambda x: (np.cbrt(x) / (3 * x), -2 * np.cbrt(x) / (9 * x * x)),
    "stablehlo.cosine": lambda x: (-np.sin(x), -np.cos(x)),
    "stablehlo.exponential": lambda x: (np.exp(x), np.exp(x)),
    "stablehlo.exponential_minus_one": lambda x: (np.exp(x), np.exp(x)),
    "stablehlo.log": lambda x: (1 / abs(x) + 0 * np.log(x), -1 / x**2 + 0 * np.log(x)),
    "stablehlo.log_plus_one": lambda x: (1 / (1 + x) + 0 * np.log1p(x), -1 / (1 + x) ** 2 + 0 * np.log1p(x)),
    "stablehlo.logistic": lambda x: (logistic(x) * logistic(-x), -logistic(x) * logistic(-x) * np.tanh(x / 2)),
    "stablehlo.rsqrt": lambda x: (-0.5 * x**-1.5, 0.75 * x**-2.5),
    "stablehlo.sine": lambda x: (np.cos(x), -np.sin(x)),
    "stablehlo.sqrt": lambda x: (0.5 * x**-0.5, -0.25 * x**-1.5),
    "stablehlo.tan": lambda x: (1 / np.cos(x) ** 2, 2 * np.tan(x) / np.cos(x) ** 2),
    "stablehlo.tanh": lambda x: (1 / np.cosh(x) ** 2, -2 * np.tanh(x) / np.cosh(x) ** 2),
    "chlo.acos": lambda x: (-((1 - x * x) ** -0.5), -x * (1 - x * x) ** -1.5),
    "chlo.acosh": lambda x: ((x - 1) ** -0.5 * (x + 1) ** -0.5, -x * (x - 1) ** -1.5 * (x + 1) ** -1.5),
    "chlo.asin": lambda x: ((1 - x * x) ** -0.5, x * (1 - x * x) ** -1.5),
    "chlo.asinh": lambda x: ((1 + x * x) ** -0.5, -x * (1 + x * x) ** -1.5),
    "chlo.atan": lambda x: (1 / (1 + x * x), -2 * x / (1 + x * x) ** 2),
    "chlo.atanh": lambda x: (1 / (1 - x * x) + 0 * np.arctanh(x), 2 * x / (1 - x * x) ** 2 + 0 * np.arctanh(x)),
    "chlo.cosh": lambda x: (np.sinh(x), np.cosh(x)),
    "chlo.erf": lambda x: (BELL * np.exp(-x * x), -2 * x * BELL * np.exp(-x * x)),
    "chlo.erfc": lambda x: (-BELL * np.exp(-x * x), 2 * x * BELL * np.exp(-x * x)),
    "chlo.sinh": lambda x: (np.cosh(x), np.sinh(x)),
    "chlo.square": lambda x: (2 * x, 2 + 0 * x),
}
FROM_THE_RESULT = {"stablehlo.logistic", "stablehlo.tanh"}

# The derivatives by each operand.
BINARY = {
    "stablehlo.atan2": lambda y, x: (x / (x * x + y * y), -y / (x * x + y * y)),
    "stablehlo.divide": lambda x, y: (1 / y, -x / (y * y)),
    "stablehlo.multiply": lambda x, y: (y, x),
    "stablehlo.power": lambda x, y: (y * x ** (y - 1), x**y * np.log(x)),
}


def points(dtype):
    if np.finfo(WIDE).maxexp <= np.finfo(dtype).maxexp:
        pytest.skip("NumPy has no wider float on this architecture to be the reference")
    top = np.finfo(dtype).max
    sizes = [0.4, 0.999, 1.5, 20, np.log(top) - 1, *top ** np.array([0.2, 0.45, 0.55, 0.7, 0.97])]
    return np.array([0, *sizes, *(-x for x in sizes), *(1 / x for x in sizes[4:]), -1 / sizes[-2]], dtype)


def module(op, ty, count):
    scalar, names = f"tensor<{ty.split('x')[1]}", ", ".join(f"%x{i}" for i in range(count))
    return write(
        "f.mlir",
        f"""func.func @main({", ".join(f"%x{i}: {ty}" for i in range(count))}) -> {scalar} {{
          %y = "{op}"({names}) : ({", ".join([ty] * count)}) -> {ty}
          %zero = stablehlo.constant dense<0.0> : {scalar}
          %s = stablehlo.reduce(%y init: %zero) applies stablehlo.add across dimensions = [0]
              : ({ty}, {scalar}) -> {scalar}
          return %s : {scalar}
        }}""",
    )


def assert_right(got, wanted, at, floor=0.0, judged=True):
    """Wherever the true derivative is a number of the type."""
    limits = np.finfo(got.dtype)
    is_wrong = ~(np.abs(got - wanted) <= 64 * limits.eps * np.abs(wanted) + 1e3 * limits.tiny + floor)
    is_wrong &= (np.abs(wanted) < limits.max / 16) & judged
    assert not is_wrong.any(), f"at {at[is_wrong]}: {got[is_wrong]}, not {wanted[is_wrong]}"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("op", UNARY)
def test_unary(op, dtype):
    x = points(dtype)
    with np.errstate(all="ignore"):
        first, second = UNARY[op](x.astype(WIDE))
        _, slope, curvature = evaluate(module(op, tensor_type(x), 1), [x, np.ones_like(x)], "--hvp", "0")
        floor = 4 * np.finfo(dtype).eps * (op in FROM_THE_RESULT)
        assert_right(slope, first, x, floor)
        assert_right(curvature, second, x, floor or 4 * np.finfo(dtype).eps * np.abs(first) * (np.abs(x) < 1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("op", BINARY)
def test_binary(op, dtype):
    pairs = np.array(list(itertools.product(points(dtype), repeat=2)))
    x, y = pairs.T.copy()
    with np.errstate(all="ignore"):
        wanted = BINARY[op](x.astype(WIDE), y.astype(WIDE))
        value = {"divide": x / y, "power": np.where((x > 0) & (np.abs(y) < 2), x**y, np.nan)}.get(op[10:], 1)
        _, *slopes = evaluate(module(op, tensor_type(x), 2), [x, y], "--grad", "0,1")
        for slope, true in zip(slopes, wanted):
            # An exponent is rounded when it is lowered by one, and the logarithm of the base magnifies that.
            floor = np.abs(true * np.log(x)) * np.finfo(dtype).eps if "power" in op else 0
            assert_right(slope, true, pairs, floor, np.isfinite(value) & (np.abs(value) >= np.finfo(dtype).tiny))


def test_rectifiers_have_the_slope_of_their_negative_side_at_zero():
    ty, x = "tensor<3xf64>", np.array([-1.0, 0, 2])
    negative_sides = {
        "%m = stablehlo.minimum %x, %zero : T\n%n = stablehlo.multiply %m, %a : T": [0.25, 0.25, 1],
        "%e = stablehlo.exponential_minus_one %x : T\n%m = stablehlo.multiply %a, %e : T\n"
        "%n = stablehlo.minimum %zero, %m : T": [0.25 / np.e, 0.25, 1],
    }
    for side, wanted in negative_sides.items():
        text = f"""func.func @main(%x: T) -> T {{
          %zero = stablehlo.constant dense<0.0> : T
          %a = stablehlo.constant dense<0.25> : T
          %p = stablehlo.maximum %zero, %x : T
          {side}
          %y = stablehlo.add %p, %n : T
          return %y : T
        }}"""
        for flag in ("--vjp", "--jvp"):
            slope = evaluate(write("f.mlir", text.replace("T", ty)), [x, np.ones(3)], flag, "0")[1]
            np.testing.assert_allclose(slope, wanted)
