"""Sorting and top-k against NumPy's stable sort, for each kind of comparator and layout."""

import numpy as np
import pytest
from calls import Program, tensor_type


def comparator(operands, *lines):
    """A region whose arguments are %a0, %b0, %a1, ... and which returns %less. T0, T1, ... are their types."""
    types = [tensor_type(np.zeros((), operand.dtype)) for operand in operands]
    arguments = ", ".join(f"%{side}{i}: T{i}" for i in range(len(types)) for side in "ab")
    text = "\n".join([f"^bb0({arguments}):", *lines, "stablehlo.return %less : tensor<i1>"])
    for i, ty in enumerate(types):
        text = text.replace(f"T{i}", ty)
    return text


def compare(result, direction, x, y, ty="T0", order=""):
    return f"%{result} = stablehlo.compare {direction}, %{x}, %{y}{order} : ({ty}, {ty}) -> tensor<i1>"


def canonical(side):
    """As JAX makes all zeros one key, and all NaNs another."""
    return [
        compare(f"is_zero_{side}", "EQ", f"{side}0", "zero"),
        f"%plain_{side} = stablehlo.select %is_zero_{side}, %zero, %{side}0 : tensor<i1>, T0",
        compare(f"is_nan_{side}", "NE", f"{side}0", f"{side}0"),
        f"%key_{side} = stablehlo.select %is_nan_{side}, %nan, %plain_{side} : tensor<i1>, T0",
    ]


def jax_order(dtype):
    nan = np.array(np.nan, dtype).view(f"u{np.dtype(dtype).itemsize}")
    constants = ["%zero = stablehlo.constant dense<0.0> : T0", f"%nan = stablehlo.constant dense<{nan:#x}> : T0"]
    return [*constants, *canonical("a"), *canonical("b"), compare("less", "LT", "key_a", "key_b", order=", TOTALORDER")]


LEXICOGRAPHIC = [
    compare("first", "LT", "a0", "b0"),
    compare("tied", "EQ", "a0", "b0"),
    compare("second", "GT", "a1", "b1", "T1"),
    "%then = stablehlo.and %tied, %second : tensor<i1>",
    "%less = stablehlo.or %first, %then : tensor<i1>",
]
# The same order, spelled so that it is not recognised.
OPAQUE = [*LEXICOGRAPHIC[:3], "%less = stablehlo.select %tied, %second, %first : tensor<i1>, tensor<i1>"]


def values(shape, dtype, special=False):
    random = np.random.default_rng(int(np.prod(shape)))
    if np.dtype(dtype).kind != "f":
        return random.choice(np.frombuffer(random.bytes(400), np.uint8 if dtype is bool else dtype), shape).astype(
            dtype
        )
    x = random.normal(size=shape)
    odd = random.choice([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1.0], shape)
    return np.where(special & (random.random(shape) < 0.4), odd, x).astype(dtype)


def check(cases):
    """Each case is the operands, the axis, the comparator's lines, and the order that it should give."""
    program = Program()
    for operands, axis, lines, _ in cases:
        attributes = f"dimension = {axis} : i64, is_stable = true"
        program.call("stablehlo.sort", operands, operands, attributes, comparator(operands, *lines))
    for (operands, axis, _, order), results in zip(cases, program.run()):
        for operand, got in zip(operands, results):
            assert got.tobytes() == np.take_along_axis(operand, order, axis).tobytes(), (operand.shape, operand.dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_as_jax_sorts_them(dtype):
    shapes = [((1,), 0), ((5,), 0), ((19, 7), 1), ((33, 9), 0), ((3, 257), 1), ((5003,), 0), ((0, 4), 1)]
    arrays = [(values(shape, dtype, special), axis) for shape, axis in shapes for special in (False, True)]
    check([([x], axis, jax_order(dtype), np.argsort(x, axis, stable=True)) for x, axis in arrays])


def test_integer_keys_with_and_without_payloads():
    cases = []
    for dtype, shape in [(np.int8, (300,)), (np.uint32, (9, 20)), (np.uint64, (2, 100)), (bool, (70,))]:
        x, axis = values(shape, dtype), len(shape) - 1
        cases.append(([x], axis, [compare("less", "LT", "a0", "b0")], np.argsort(x, stable=True)))
        cases.append(
            ([x, values(shape, np.float16)], axis, [compare("less", "LT", "b0", "a0")], np.argsort(~x, stable=True))
        )
    check(cases)


def test_two_keys_and_any_comparator():
    pairs = [[values(shape, np.int8) // 32, values(shape, np.int64)] for shape in [(3,), (10, 11), (1100,)]]
    pairs[1][1] = pairs[1][1].astype(np.int16) // 8192
    check([([x, y], x.ndim - 1, lines, np.lexsort([~y, x])) for x, y in pairs for lines in (LEXICOGRAPHIC, OPAQUE)])


def test_an_inconsistent_comparator_loses_nothing():
    x, program = np.arange(100, dtype=np.int32), Program()
    program.call("stablehlo.sort", [x], [x], "dimension = 0 : i64", comparator([x], compare("less", "LT", "a0", "a0")))
    nans = values((100,), np.float32, special=True)
    program.call("stablehlo.sort", [nans, x], [nans, x], "dimension = 0 : i64", comparator([nans, x], *OPAQUE))
    for results in program.run():
        np.testing.assert_array_equal(np.sort(results[-1]), x)


def test_top_k():
    least = np.full((1, 2000), np.iinfo(np.int32).min, np.int32)
    arrays = [(values((11, 6), np.float32, True), 2), (values((3, 1001), np.float32, True), 10), (least, 40)]
    arrays += [(np.arange(700.0), 1), (values((500,), np.uint8), 7), (values((2, 90), np.float64), 90)]
    program = Program()
    for x, k in arrays:
        program.call("chlo.top_k", [x], [x[..., :k], np.zeros(x[..., :k].shape, np.int32)], f"k = {k} : i64")
    for (x, k), (got, indices) in zip(arrays, program.run()):
        bits = x.view(f"i{x.itemsize}")
        rank = np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits) if x.dtype.kind == "f" else x
        np.testing.assert_array_equal(indices, np.argsort(~rank, stable=True)[..., :k])
        assert got.tobytes() == np.take_along_axis(x, indices, -1).tobytes()
