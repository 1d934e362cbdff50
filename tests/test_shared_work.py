"""One large sort, dot or scatter on several threads, and the mode that `--flush-subnormals` gives them all."""

import json

import numpy as np
import pytest
from calls import Program, hloc, tensor_type

RANDOM = np.random.default_rng(0)


def on_any_threads(program, *flags):
    alone, shared = (program.run("--threads", count, *flags) for count in "13")
    assert [x.tobytes() for one in alone for x in one] == [x.tobytes() for one in shared for x in one]
    return shared


def test_long_sorts():
    keys, program = RANDOM.integers(0, 5000, 140_001).astype(np.float32), Program()
    order = np.arange(len(keys), dtype=np.int32)
    less = (
        "%c = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>\nstablehlo.return %c : tensor<i1>"
    )
    for operands, more in [([keys], ""), ([keys, order], ", %i: tensor<i32>, %j: tensor<i32>")]:
        region = f"^bb0(%a: tensor<f32>, %b: tensor<f32>{more}): {less}"
        program.call("stablehlo.sort", operands, operands, "dimension = 0 : i64", region)
    [values], (_, positions) = on_any_threads(program)
    np.testing.assert_array_equal(values, np.sort(keys))
    np.testing.assert_array_equal(positions, np.argsort(keys, kind="stable"))


def test_long_dots():
    a, b, program = RANDOM.normal(size=(2, 3, 40_003)), RANDOM.normal(size=(40_003, 2, 5)), Program()
    axes = "lhs_contracting_dimensions = [2], rhs_contracting_dimensions = [0]"
    batch = "lhs_batching_dimensions = [0], rhs_batching_dimensions = [1], "
    wanted = [np.einsum("bik,kbj->bij", a, b), np.einsum("aik,kbj->aibj", a, b)]
    for numbers, result in zip([batch + axes, axes], wanted, strict=True):
        program.call("stablehlo.dot_general", [a, b], [result], f"dot_dimension_numbers = #stablehlo.dot<{numbers}>")
    for [got], result in zip(on_any_threads(program), wanted, strict=True):
        np.testing.assert_allclose(got, result, atol=1e-10)


@pytest.mark.parametrize(
    ("name", "combine", "dtype", "count", "width"),
    [
        ("add", np.add, np.int32, 70_001, 3),
        ("maximum", np.maximum, np.float32, 70_001, 3),
        ("add", np.add, np.float32, 700, 515),
    ],
)
def test_long_scatters(name, combine, dtype, count, width):
    table, updates = (RANDOM.normal(size=(rows, width), scale=99).astype(dtype) for rows in (50, count))
    indices, program, scalar = RANDOM.integers(-2, 53, (len(updates), 1)), Program(), tensor_type(np.zeros((), dtype))
    numbers = "update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0]"
    program.call(
        "stablehlo.scatter",
        [table, indices, updates],
        [table],
        f"scatter_dimension_numbers = #stablehlo.scatter<{numbers}, index_vector_dim = 1>",
        f"^bb0(%a: {scalar}, %b: {scalar}): %c = stablehlo.{name} %a, %b : {scalar}\nstablehlo.return %c : {scalar}",
    )
    [[got]], lands = on_any_threads(program), (indices[:, 0] >= 0) & (indices[:, 0] < 50)
    combine.at(table, indices[lands, 0], updates[lands])
    np.testing.assert_array_equal(got, table)


def test_subnormals_are_flushed_on_request(tmp_path):
    x, program = np.resize(np.float32([1e-20, 1e-40, 2]), 1 << 20), Program()
    program.call("stablehlo.multiply", [x, np.resize(np.float32([1e-20, 1e30, 2]), len(x))], [x])
    assert on_any_threads(program)[0][0].all()
    np.testing.assert_array_equal(on_any_threads(program, "--flush-subnormals")[0][0], np.resize([0, 0, 4], len(x)))

    np.savez(tmp_path / "in.npz", *program.inputs)
    given = ["--input", tmp_path / "in.npz"]

    def bench(*flags):
        return hloc("bench", "-", "--seconds", "0", *flags, text=program.text())

    assert "--flush-subnormals" in bench(*given)
    assert not json.loads(bench(*given, "--flush-subnormals", "--json"))["subnormals"]
    assert "subnormal" not in bench()
