"""`--sparse` against the dense derivative on random programs, and what the flag promises of patterns and costs.

HLOC_TEST_ROUNDS=N runs N times as many programs, starting from round HLOC_TEST_FIRST_ROUND.
"""

import json
import random
import re

import numpy as np
import pytest
from command import hloc, refusal, write
from differentiable_programs import STEPS
from sparse_programs import ROW_STEPS, Moving, Staged
from test_derivatives_random import ROUNDS

pytestmark = pytest.mark.usefixtures("in_empty_folder")

POINTS = 3


def results(executable, inputs):
    """The outputs, with each sparse block spread out as a matrix."""
    np.savez("inputs.npz", *inputs)
    hloc("run", executable, "--input", "inputs.npz", "--output", "outputs.npz")
    with np.load("outputs.npz") as saved:
        outputs = {name: saved[name] for name in saved.files if re.fullmatch(r"arr_\d+", name)}
        for name in (name for name in outputs if f"{name}_rows" in saved):
            matrix, (starts, rows) = (
                np.zeros(saved[f"{name}_shape"]),
                (saved[f"{name}_{part}"] for part in ("column_starts", "rows")),
            )
            columns = np.repeat(np.arange(matrix.shape[1]), np.diff(starts))
            assert (np.diff(columns * matrix.shape[0] + rows) > 0).all()
            matrix[rows, columns] = outputs[name]
            outputs[name] = matrix
    return list(outputs.values())


def compare(program, seed, kind, levels):
    """Gives what the compiler says of its choices."""
    module, numbers, log = write("program.mlir", program.as_main(kind == "hessian")), np.random.RandomState(seed), ""
    hloc("compile", module, f"--{kind}=0,1", "-O0", "-o", "dense.pjrt")
    for level in levels:
        log += hloc("compile", module, f"--{kind}=0,1", "--sparse", level, "-vv", "-o", f"sparse{level}.pjrt").stderr
    for _ in range(POINTS):
        inputs = [numbers.uniform(-1, 1, x.shape) for x in program.inputs]
        dense = results("dense.pjrt", inputs)
        for level in levels:
            for at, (got, wanted) in enumerate(zip(results(f"sparse{level}.pjrt", inputs), dense, strict=True)):
                wanted = wanted.reshape(got.shape)
                wanted = np.triu(wanted) if kind == "hessian" and at in (1, 4) else wanted
                assert np.isfinite(wanted).all()
                np.testing.assert_allclose(
                    got, wanted, 0, 1e-9 * np.abs(wanted).max(initial=1), err_msg=f"{seed} {level} {at}"
                )
    return log


def dealt(steps, size, round_number):
    deck = random.Random(round_number).sample(steps, len(steps))
    return [(1001 * round_number + at, deck[at * size :][:size]) for at in range(-(-len(deck) // size))]


@pytest.mark.parametrize("kind", ["jacobian", "hessian"])
@pytest.mark.parametrize("round_number", ROUNDS)
def test_long_arrays_agree_with_the_dense_derivative(round_number, kind):
    log = "".join(
        compare(Staged(seed, steps), seed, kind, ["-O2", "-O0"]) for seed, steps in dealt(ROW_STEPS, 3, round_number)
    )
    assert max(map(int, re.findall(r"(\d+) stages of", log))) >= Staged.ROWS - 3


@pytest.mark.parametrize("round_number", ROUNDS)
def test_every_op_agrees_with_the_dense_derivative(round_number):
    for seed, steps in dealt(STEPS, 4, round_number):
        compare(Moving(seed, steps), seed, "jacobian", ["-O2"])


def arrow(size):
    """Each element times the first, and their sum: a diagonal, a full column and a full row."""
    vector = f"tensor<{size}xf64>"
    return write(
        "arrow.mlir",
        f"""
    func.func @main(%x: {vector}) -> (tensor<f64>, {vector}) {{
      %first = stablehlo.slice %x [0:1] : ({vector}) -> tensor<1xf64>
      %factor = stablehlo.broadcast_in_dim %first, dims = [0] : (tensor<1xf64>) -> {vector}
      %sines = stablehlo.sine %x : {vector}
      %y = stablehlo.multiply %sines, %factor : {vector}
      %zero = stablehlo.constant dense<0.0> : tensor<f64>
      %sum = stablehlo.reduce(%y init: %zero) applies stablehlo.add across dimensions = [0]
          : ({vector}, tensor<f64>) -> tensor<f64>
      return %sum, %y : tensor<f64>, {vector}
    }}""",
    )


def test_patterns_are_exact_and_shown():
    hloc("compile", arrow(3), "--hessian=0", "--sparse", "-o", "m.o", "--json", "m.json", "--header", "m.h")
    with open("m.json") as file:
        block = json.load(file)["entries"][0]["outputs"][2]
    assert block["dims"] == [5]
    assert block["sparse"] == {"shape": [3, 3], "column_starts": [0, 1, 3, 5], "rows": [0, 0, 1, 0, 2]}
    with open("m.h") as file:
        assert "m_output2_rows[] = {\n  0, 0, 1, 0, 2,\n}" in file.read()
    assert (
        "5 nonzeros of 3 x 3\n  #..\n  ##.\n  #.#\n" in hloc("inspect", "arrow.mlir", "--jacobian=0", "--sparse").stdout
    )


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("kind", ["jacobian", "hessian"])
def test_a_full_row_and_column_stay_cheap(kind, level):
    size = 5000
    flags = [arrow(size), f"--{kind}=0", "--sparse", level]
    assert json.loads(hloc("inspect", *flags, "--json").stdout)["entries"][0]["scratch_bytes"] < 400 * size
    x = np.random.RandomState(0).uniform(1, 2, size)
    np.save("x.npy", x)
    hloc("run", *flags, "--input", "x.npy", "--output", "out.npz")
    with np.load("out.npz") as saved:
        if kind == "jacobian":
            np.testing.assert_allclose(saved["arr_2"], x[0] * np.cos(x) + np.sin(x).sum() * (np.arange(size) == 0))
        else:
            np.testing.assert_allclose(saved["arr_2"][1:], np.c_[np.cos(x), -x[0] * np.sin(x)][1:].ravel())


def test_portable_output_has_no_op_of_hlocs_own():
    text = hloc("compile", arrow(9), "--jacobian=0", "--sparse", "--emit=stablehlo", "-o", "-").stdout
    assert "tensor<17xf64>" in text
    assert "hloc." not in text


def test_misuse_is_refused():
    assert "leave --sparse out" in refusal("check-grad", arrow(3), "--jacobian=0", "--sparse", status=2)
    assert "--jacobian or --hessian" in refusal("compile", arrow(3), "--grad=0", "--sparse", "-o", "m.o", status=2)
    text = (
        "func.func @main(%x: tensor<2xcomplex<f64>>) -> tensor<2xcomplex<f64>> { return %x : tensor<2xcomplex<f64>> }"
    )
    assert "real arguments" in refusal("compile", write("z.mlir", text), "--jacobian=0", "--sparse", "-o", "m.o")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_empty_and_constant_blocks(level):
    text = """
    func.func @main(%x: tensor<3xf32>, %unused: tensor<2xf32>, %empty: tensor<0xf32>) -> tensor<3xf32> {
      %y = stablehlo.add %x, %x : tensor<3xf32>
      return %y : tensor<3xf32>
    }"""
    inputs = [np.ones(size, np.float32) for size in (3, 2, 0)]
    for chosen, expected in [("0-2", [2 * np.eye(3), np.zeros((3, 2)), np.zeros((3, 0))]), ("2", [np.zeros((3, 0))])]:
        hloc("compile", write("twice.mlir", text), "--jacobian", chosen, "--sparse", level, "-o", "twice.pjrt")
        for got, wanted in zip(results("twice.pjrt", inputs)[1:], expected, strict=True):
            np.testing.assert_array_equal(got, wanted)
