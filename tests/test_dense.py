"""Dots and convolutions with awkward shapes, against NumPy.

Most data are small integers, so every sum is exact in any order and results must be equal.
`HLOC_SEEDS=100:200` runs other seeds.
"""

import os
import platform
import re
from pathlib import Path

import numpy as np
import pytest
from command import hloc
from dense_programs import Program, Tensor, Window

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SEEDS = range(*map(int, os.environ.get("HLOC_SEEDS", "0:8").split(":")))
CHANNELS_LAST, CHANNELS_FIRST, WEIGHT_GRADIENT = (
    ["b01f", "01io", "b01f"],
    ["bf01", "oi01", "bf01"],
    ["f01b", "i01o", "01bf"],
)


def flags_for(seed):
    """Guard pages show any access past a buffer, and the baseline CPU has other tiles and no fused multiply-add."""
    baseline = ["--cpu", "x86-64"] if platform.machine() == "x86_64" else []
    return [["--threads", "1", "--guard"], ["--threads", "3"], ["--threads", "2", "--guard"], baseline][seed % 4]


@pytest.mark.parametrize("seed", SEEDS)
def test_dots(seed):
    program = Program(seed)
    for dtype in [np.float32, np.float32, np.float64] * 4:
        program.finish(program.dot(*program.dot_operands(dtype)))
    for dtype in [np.float32, np.float64]:
        program.finish(program.dot_in_loop(dtype))
    program.check(*flags_for(seed))


@pytest.mark.parametrize("seed", SEEDS)
def test_convolutions(seed):
    program = Program(seed)
    for dtype in [np.float32, np.float32, np.float64] * 3:
        program.finish(program.random_convolution(dtype))
    program.check(*flags_for(seed))


def test_rounding_does_not_depend_on_threads():
    program = Program(0)
    for rows, depth, columns in [(150, 1100, 210), (1, 900, 700), (900, 700, 1), (9, 40_000, 20)]:
        lhs, rhs = (program.numbers.randn(*shape).astype(np.float32) for shape in [(rows, depth), (depth, columns)])
        program.results.append(program.dot(program.argument(lhs), "mk", program.argument(rhs), "kx"))
    program.check(tolerance=1e-5)
    for alone, shared in zip(program.run("--threads", "1", "--max-threads", "1"), program.run("--threads", "5")):
        np.testing.assert_array_equal(alone, shared)


def test_rows_that_interleave_with_a_batch():
    program = Program(0)
    lhs, rhs = program.leaf([1000, 11, 9], np.float64), program.leaf([11, 9, 7], np.float64)
    program.results.append(program.transpose(program.dot(lhs, "mak", rhs, "akx"), [1, 0, 2]))
    program.check("--guard")


@pytest.mark.parametrize(
    ("window", "x_shape", "w_shape", "dtype", "is_constant"),
    [
        (Window(CHANNELS_LAST, [(1, 1), (1, 1)]), (2, 19, 22, 67), (3, 3, 67, 70), np.float32, False),
        (
            Window(CHANNELS_LAST, [(2, 2), (1, -1)], reversal=(True, False)),
            (1, 21, 23, 40),
            (5, 3, 40, 45),
            np.float64,
            True,
        ),
        (Window(CHANNELS_FIRST, [(0, 0), (2, 1)]), (3, 50, 18, 15), (61, 50, 3, 3), np.float32, False),
        (Window(WEIGHT_GRADIENT, [(1, 1), (1, 1)]), (5, 15, 18, 65), (5, 15, 18, 59), np.float32, False),
    ],
)
def test_winograd(window, x_shape, w_shape, dtype, is_constant):
    """Infinities and NaNs must reach the same outputs as in a direct sum, and no others."""
    program = Program(0)
    x, w = (program.numbers.randn(*shape).astype(dtype) for shape in (x_shape, w_shape))
    x.flat[[x.size // 7, x.size // 2 + 5, -1]] = np.inf, np.nan, -np.inf
    with np.errstate(invalid="ignore"):
        y = program.convolution(
            program.argument(x), program.constant(w) if is_constant else program.argument(w), window
        )
    program.results.append(y)
    program.check("--guard", tolerance=100 * np.finfo(dtype).eps)
    assert "hloc.transform" in hloc("opt", "--apply-winograd", "program.mlir").stdout


@pytest.mark.parametrize(("heads", "queries", "keys"), [(3, 1000, 750), (1, 2103, 1021)])
def test_attention_runs_in_blocks(heads, queries, keys):
    """The row maxima are also used outside the chain, before it ends."""
    program = Program(0)
    q, k, v = (program.leaf([heads, rows, 5], np.float32) for rows in (queries, keys, keys))
    scores = program.dot(q, "amk", k, "axk")
    top = Tensor("%top", scores.data.max(2))
    program.lines.append(f"""
        %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
        %top = stablehlo.reduce({scores.name} init: %lowest) applies stablehlo.maximum across dimensions = [2]
            : ({scores.type}, tensor<f32>) -> {top.type}""")
    program.results.append(program.op("reverse", [top], top.data[:, ::-1], "dimensions = array<i64: 1>"))
    spread = np.broadcast_to(top.data[..., None], scores.data.shape)
    tops = program.op("broadcast_in_dim", [top], spread, "broadcast_dimensions = array<i64: 0, 1>")
    weights = program.op("subtract", [scores, tops], scores.data - spread)
    program.results.append(program.dot(weights, "amk", v, "akx"))
    program.check("--threads", "2", "--guard")
    # Blocks follow the CPU's cache.
    machine = ["--target=x86_64-linux-gnu", "--cpu=x86-64-v3", "--max-threads=1"]
    hloc("compile", "program.mlir", *machine, "-o", "program.o", "--header=program.h")
    scratch = re.search(r"_SCRATCH_BYTES (\d+)", Path("program.h").read_text())[1]
    assert int(scratch) < scores.data.nbytes / 4
