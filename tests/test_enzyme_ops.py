"""Enzyme's ops in the input, against what Enzyme itself makes of the same text."""

import re

import numpy as np
import pytest
from command import HLOC, evaluate, hloc, run, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

PIPELINE = (
    'enzyme-batch,enzyme{postpasses="arith-raise{stablehlo=true},canonicalize,remove-unnecessary-enzyme-ops"},inline,'
    "canonicalize,remove-unnecessary-enzyme-ops,enzyme-simplify-math,arith-raise{stablehlo=true},"
    "enzyme-batch-to-stablehlo,canonicalize,print{generic=true filename=/dev/stdout}"
)
REAL, COMPLEX = "tensor<3xf64>", "tensor<3xcomplex<f64>>"
TYPES = {REAL: np.float64, COMPLEX: np.complex128}

# Two results of three arguments, all of one type.
FUNCTION = """
func.func private @f(%a: T, %b: T, %c: T) -> (T, T) {
  %0 = stablehlo.multiply %a, %b : T
  %1 = stablehlo.exponential %0 : T
  %2 = stablehlo.divide %c, %a : T
  %3 = stablehlo.add %2, %1 : T
  return %1, %3 : T, T
}"""


def by_enzyme(module: str) -> str:
    library = re.search(r"enzyme +ok +(.*)", hloc("doctor").stdout)[1]
    done = run(HLOC, "enzyme-worker", library, PIPELINE, 60, input=f"{len(module)}\n{module}")
    assert done.stdout.endswith("\0+") and '"enzyme.' not in done.stdout, done.stderr + done.stdout
    return done.stdout[:-2]


def activities(words: str, spelling: str = "#enzyme<activity enzyme_{}>") -> str:
    return "[" + ", ".join(spelling.format(word) for word in words.split()) + "]"


def calling(op: str, attributes: str, inputs: list[str], outputs: list[str], function: str = FUNCTION) -> str:
    """A module whose @main is one op on all of its arguments."""
    arguments = ", ".join(f"%x{i}: {ty}" for i, ty in enumerate(inputs))
    operands = ", ".join(f"%x{i}" for i in range(len(inputs)))
    results, types = ", ".join(f"%r#{i}" for i in range(len(outputs))), ", ".join(outputs)
    return f"""{function}
    func.func @main({arguments}) -> ({types}) {{
      %r:{len(outputs)} = enzyme.{op} @f({operands}) {attributes} : ({", ".join(inputs)}) -> ({types})
      return {results} : {types}
    }}"""


def random_arrays(shapes: list[tuple[int, ...]], dtype: type = np.float64) -> list[np.ndarray]:
    chance = np.random.default_rng(0)
    parts = [chance.uniform(0.5, 1.5, size=(2, *shape)) for shape in shapes]
    return [real + 1j * imaginary if dtype is np.complex128 else real for real, imaginary in parts]


def assert_as_enzyme(module: str, inputs: list[np.ndarray]) -> list[np.ndarray]:
    ours = evaluate(write("ours.mlir", module), inputs)
    for got, want in zip(ours, evaluate(write("theirs.mlir", by_enzyme(module)), inputs), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-12, strict=True)
    return ours


@pytest.mark.parametrize("ty", TYPES, ids=["real", "complex"])
@pytest.mark.parametrize(
    ("op", "arguments", "results", "operand_count", "result_count"),
    [
        ("autodiff", "active const active", "active activenoneed", 5, 3),
        ("autodiff", "const active active", "const active", 4, 4),
        ("autodiff", "active active active", "constnoneed activenoneed", 4, 3),
        ("fwddiff", "dup const dup", "dup dup", 5, 4),
        ("fwddiff", "dup dup const", "const dupnoneed", 5, 2),
    ],
)
def test_activities(ty, op, arguments, results, operand_count, result_count):
    attributes = f"{{activity = {activities(arguments)}, ret_activity = {activities(results)}}}"
    module = calling(op, attributes, [ty] * operand_count, [ty] * result_count, FUNCTION.replace("T", ty))
    inputs = random_arrays([(3,)] * operand_count, TYPES[ty])
    # The pinned Enzyme reads only the newer spelling.
    newer = re.sub(r"#enzyme<activity (\w+)>", r"#enzyme.activity<\1>", module).replace(" {act", " <{act")
    expected = assert_as_enzyme(newer.replace(">]} :", ">]}> :"), inputs)
    np.testing.assert_array_equal(evaluate(write("older.mlir", module), inputs), expected)


def properties(arguments: str, results: str, more: str = "") -> str:
    spelling = "#enzyme.activity<enzyme_{}>"
    return f"<{{activity = {activities(arguments, spelling)}, ret_activity = {activities(results, spelling)}{more}}}>"


def test_real_loss_of_complex_arguments():
    function = f"""
    func.func private @f(%z: {COMPLEX}) -> {REAL} {{
      %0 = stablehlo.multiply %z, %z : {COMPLEX}
      %1 = stablehlo.imag %0 : ({COMPLEX}) -> {REAL}
      return %1 : {REAL}
    }}"""
    [z] = random_arrays([(3,)], np.complex128)
    module = calling("autodiff", properties("active", "activenoneed"), [COMPLEX, REAL], [COMPLEX], function)
    # The steepest ascent of 2xy, where JAX gives its conjugate.
    np.testing.assert_allclose(assert_as_enzyme(module, [z, np.ones(3)])[0], 2 * z.imag + 2j * z.real)


@pytest.mark.parametrize(("op", "activity"), [("autodiff", "active"), ("fwddiff", "dup")])
def test_strong_zero(op, activity):
    function = f"""
    func.func private @f(%x: {REAL}) -> {REAL} {{
      %0 = stablehlo.log %x : {REAL}
      return %0 : {REAL}
    }}"""
    attributes = properties(activity, f"{activity}noneed", ", strong_zero = true")
    inputs = [np.array([0.0, 0, 2]), np.array([0.0, 1, 1])]
    [got] = assert_as_enzyme(calling(op, attributes, [REAL] * 2, [REAL], function), inputs)
    assert got.tolist() == [0, np.inf, 0.5]


def test_width_gives_a_row_for_each_seed():
    """The pinned Enzyme aborts on a width, so each row is compared with its answer for that seed."""
    function, wide = FUNCTION.replace("T", REAL), "tensor<4x3xf64>"
    a, b, c, seeds = random_arrays([(3,), (3,), (3,), (4, 3)])
    for op, arguments, results in (
        ("autodiff", "const const active", "constnoneed active"),
        ("fwddiff", "const const dup", "constnoneed dup"),
    ):
        module = calling(op, properties(arguments, results, ", width = 4"), [REAL] * 3 + [wide], [REAL, wide], function)
        value, rows = evaluate(write("wide.mlir", module), [a, b, c, seeds])
        one = calling(op, properties(arguments, results), [REAL] * 4, [REAL] * 2, function)
        np.testing.assert_allclose([value, rows[2]], assert_as_enzyme(one, [a, b, c, seeds[2]]), rtol=1e-12)
        np.testing.assert_allclose(rows, seeds / a, rtol=1e-12)


def test_derivative_of_a_broadcast_as_reactant_writes_it():
    function = """
    func.func private @"*_broadcast_scalar"(%a: tensor<f64>, %b: tensor<f64>) -> (tensor<f64>, tensor<f64>) {
      %0 = stablehlo.multiply %a, %b : tensor<f64>
      return %0, %a : tensor<f64>, tensor<f64>
    }
    func.func private @f(%x: M) -> (M, M) {
      %0 = stablehlo.sine %x : M
      %1 = enzyme.ignore_derivatives %x : M -> M
      %2:2 = enzyme.batch @"*_broadcast_scalar"(%0, %1) <{batch_shape = array<i64: 2, 3>}> : (M, M) -> (M, M)
      return %2#0, %x : M, M
    }""".replace("M", matrix := "tensor<2x3xf64>")
    module = calling("autodiff", properties("active", "activenoneed active"), [matrix] * 3, [matrix] * 2, function)
    x, seed, shadow = random_arrays([(2, 3)] * 3)
    np.testing.assert_allclose(assert_as_enzyme(module, [x, seed, shadow])[1], seed * np.cos(x) * x + shadow)
