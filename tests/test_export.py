"""What `--emit stablehlo` expands for IREE computes what the original op does."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any

import numpy as np
from calls import tensor_type, types
from command import HLOC
from numpy.typing import NDArray
from running import results, succeed

CHANCE = np.random.default_rng(0)
ADD = """{ ^bb0(%a: tensor<f64>, %b: tensor<f64>):
  %c = stablehlo.add %a, %b : tensor<f64>
  stablehlo.return %c : tensor<f64> }"""
AT_LEAST = """{ ^bb0(%a: tensor<f64>, %b: tensor<f64>):
  %c = stablehlo.compare GE, %a, %b : (tensor<f64>, tensor<f64>) -> tensor<i1>
  stablehlo.return %c : tensor<i1> }"""

# An op's name, its regions and attributes, its operands, and an array like its result.
Call = tuple[str, str, list[NDArray[Any]], NDArray[Any]]


def complex_normal(*shape: int) -> NDArray[np.complex128]:
    return CHANCE.normal(size=shape) + 1j * CHANCE.normal(size=shape)


def check(folder: Path, calls: list[Call], gone: str) -> None:
    inputs: list[NDArray[Any]] = []
    lines = []
    for index, (name, rest, operands, result) in enumerate(calls):
        names = ", ".join(f"%x{len(inputs) + at}" for at in range(len(operands)))
        lines.append(f'%y{index} = "stablehlo.{name}"({names}) {rest} : ({types(operands)}) -> {tensor_type(result)}')
        inputs += operands
    arguments = ", ".join(f"%x{index}: {tensor_type(x)}" for index, x in enumerate(inputs))
    outputs, returned = types(call[3] for call in calls), ", ".join(f"%y{index}" for index in range(len(calls)))
    original, exported = folder / "original.mlir", folder / "exported.mlir"
    original.write_text(
        "\n".join([f"func.func @main({arguments}) -> ({outputs}) {{", *lines, f"return {returned} : {outputs} }}"])
    )
    succeed(HLOC, "compile", original, "-o", exported)
    assert gone not in exported.read_text()
    for got, wanted in zip(
        results(folder, exported, inputs, "-O0"), results(folder, original, inputs, "-O0"), strict=True
    ):
        np.testing.assert_allclose(got, wanted, rtol=1e-10, atol=1e-10)
    succeed(HLOC, "compile", original, "--target", "xla-cpu", "-o", exported)
    assert gone in exported.read_text()


def test_fourier_transforms(tmp_path: Path) -> None:
    def fft(kind: str, lengths: str, x: NDArray[Any], result: NDArray[Any]) -> Call:
        return "fft", f"{{fft_type = #stablehlo<fft_type {kind}>, fft_length = array<i64: {lengths}>}}", [x], result

    z, long = complex_normal(2, 3, 4), complex_normal(2 * 67)
    calls = [
        fft("FFT", "134", long, long),
        fft("IFFT", "3, 4", z, z),
        fft("RFFT", "3, 7", np.zeros((2, 3, 7)) + np.arange(7) ** 2, z),
    ]
    calls += [fft("IRFFT", f"3, {n}", z, np.zeros((2, 3, n))) for n in (6, 7)]
    check(tmp_path, calls, "stablehlo.fft")


def test_triangular_solves_and_cholesky(tmp_path: Path) -> None:
    a, calls = complex_normal(2, 3, 3) + 4 * np.eye(3), list[Call]()
    for left, lower, how in itertools.product((True, False), (True, False), ("NO_TRANSPOSE", "TRANSPOSE", "ADJOINT")):
        b = complex_normal(2, 3, 2) if left else complex_normal(2, 2, 3)
        flags = f"left_side = {left}, lower = {lower}, unit_diagonal = {how == 'TRANSPOSE'}".lower()
        calls.append(("triangular_solve", f"{{{flags}, transpose_a = #stablehlo<transpose {how}>}}", [a, b], b))
    check(tmp_path, calls, "stablehlo.triangular_solve")
    positive = a @ a.conj().swapaxes(1, 2)
    sides = [("true", np.tril(positive)), ("false", np.triu(positive))]
    check(tmp_path, [("cholesky", f"{{lower = {side}}}", [x], x) for side, x in sides], "stablehlo.cholesky")


def test_derivative_of_a_pool(tmp_path: Path) -> None:
    window = "window_dimensions = array<i64: 3, 2>, window_strides = array<i64: 2, 1>"
    rest = f"({AT_LEAST}, {ADD}) {{{window}, padding = dense<[[1, 1], [0, 1]]> : tensor<2x2xi64>}}"
    ties = -CHANCE.integers(1, 4, (6, 3)).astype(np.float64)
    operands = [ties, CHANCE.normal(size=(3, 3)), np.array(0.0)]
    check(tmp_path, [("select_and_scatter", rest, operands, ties)], "stablehlo.select_and_scatter")


def test_batched_scatter(tmp_path: Path) -> None:
    dims = """update_window_dims = [1], input_batching_dims = [1], scatter_indices_batching_dims = [0],
        scatter_dims_to_operand_dims = [0], index_vector_dim = 1"""
    x = CHANCE.normal(size=(5, 3))
    operands = [x, np.int8([4, 1, -1]), CHANCE.normal(size=(3, 2))]
    rest = f"({ADD}) {{scatter_dimension_numbers = #stablehlo.scatter<{dims}>}}"
    check(tmp_path, [("scatter", rest, operands, x)], "batching_dims")
