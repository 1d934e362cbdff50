"""What changes a function's inputs: symbolic shapes, bound arrays, lifted weights, the seed, and externs."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from calls import HLOC, hloc

SYMBOLIC = """
func.func @main(%x: tensor<?x3xf32>, %w: tensor<3x?xf32>) -> tensor<?x?xf32> {
  %rows = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x3xf32>) -> tensor<i32>
  %two = stablehlo.constant dense<2> : tensor<i32>
  %enough = stablehlo.compare GE, %rows, %two : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.custom_call @shape_assertion(%enough, %rows)
    {error_message = "{0} rows are too few", has_side_effect = true} : (tensor<i1>, tensor<i32>) -> ()
  %0 = stablehlo.dot %x, %w : (tensor<?x3xf32>, tensor<3x?xf32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}"""

WEIGHTED = """
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %scale = stablehlo.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %one = stablehlo.constant dense<1.0> : tensor<2xf32>
  %0 = stablehlo.fma %x, %scale, %one : tensor<2xf32>
  %1 = call @shift(%0) : (tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}
func.func private @shift(%x: tensor<2xf32>) -> tensor<2xf32> {
  %bias = stablehlo.constant dense<[10.0, 20.0]> : tensor<2xf32>
  %0 = stablehlo.add %x, %bias : tensor<2xf32>
  return %0 : tensor<2xf32>
}"""

RANDOM = """
func.func @main() -> (tensor<4000xf32>, tensor<4000xf32>, tensor<4000xf64>, tensor<4000xi32>) {
  %shape = stablehlo.constant dense<4000> : tensor<1xi64>
  %low = stablehlo.constant dense<-1.0> : tensor<f32>
  %high = stablehlo.constant dense<3.0> : tensor<f32>
  %blank = stablehlo.constant dense<0.0> : tensor<4000xf32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %first, %second = scf.for %i = %c0 to %c2 step %c1 iter_args(%older = %blank, %newer = %blank)
      -> (tensor<4000xf32>, tensor<4000xf32>) {
    %drawn = stablehlo.rng %low, %high, %shape, distribution = UNIFORM
      : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<4000xf32>
    scf.yield %newer, %drawn : tensor<4000xf32>, tensor<4000xf32>
  }
  %mean = stablehlo.constant dense<5.0> : tensor<f64>
  %deviation = stablehlo.constant dense<2.0> : tensor<f64>
  %normal = stablehlo.rng %mean, %deviation, %shape, distribution = NORMAL
    : (tensor<f64>, tensor<f64>, tensor<1xi64>) -> tensor<4000xf64>
  %least = stablehlo.constant dense<-2> : tensor<i32>
  %limit = stablehlo.constant dense<3> : tensor<i32>
  %whole = stablehlo.rng %least, %limit, %shape, distribution = UNIFORM
    : (tensor<i32>, tensor<i32>, tensor<1xi64>) -> tensor<4000xi32>
  return %first, %second, %normal, %whole : tensor<4000xf32>, tensor<4000xf32>, tensor<4000xf64>, tensor<4000xi32>
}"""

CALLS_C = """
func.func @main(%x: tensor<2x3xf32>, %z: tensor<complex<f64>>) -> (tensor<2x3xf32>, tensor<complex<f64>>) {
  stablehlo.custom_call @tick() {has_side_effect = true} : () -> ()
  stablehlo.custom_call @tick() {has_side_effect = true} : () -> ()
  %0:2 = stablehlo.custom_call @mark(%x, %z) {
    operand_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<> : tensor<0xindex>],
    result_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<> : tensor<0xindex>],
    output_operand_aliases = [
      #stablehlo.output_operand_alias<output_tuple_indices = [0], operand_index = 0, operand_tuple_indices = []>]
  } : (tensor<2x3xf32>, tensor<complex<f64>>) -> (tensor<2x3xf32>, tensor<complex<f64>>)
  return %0#0, %0#1 : tensor<2x3xf32>, tensor<complex<f64>>
}"""

C_FUNCTIONS = """
#include "model.h"
static int ticks;
void tick(const void *const *inputs, void *const *outputs) { ticks++; }
void mark(const void *const *inputs, void *const *outputs) {
  const double *z = inputs[1];
  double *swapped = outputs[1];
  ((float *)outputs[0])[1] = -ticks;
  swapped[0] = z[1];
  swapped[1] = z[0];
}"""

X, W = np.arange(15, dtype=np.float32).reshape(5, 3), np.arange(6, dtype=np.float32).reshape(3, 2)


def run(folder: Path, text: str, inputs: list[np.ndarray], *flags: str | Path) -> list[np.ndarray]:
    np.savez(folder / "in.npz", *inputs)
    hloc("run", "-", "--input", folder / "in.npz", "--output", folder / "out.npz", *flags, text=text)
    with np.load(folder / "out.npz") as results:
        return [results[name] for name in results.files]


def entry(folder: Path, text: str, *flags: str | Path) -> dict:
    hloc("compile", "-", "-o", folder / "model.o", "--json", folder / "model.json", *flags, text=text)
    return json.loads((folder / "model.json").read_text())["entries"][0]


def test_run_takes_shapes_from_its_inputs(tmp_path: Path) -> None:
    np.testing.assert_array_equal(run(tmp_path, SYMBOLIC, [X, W])[0], X @ W)


def test_a_bound_array_fixes_its_shape_and_is_a_dependency(tmp_path: Path) -> None:
    np.save(tmp_path / "x.npy", X)
    binding = f"0={tmp_path / 'x.npy'}"
    np.testing.assert_array_equal(run(tmp_path, SYMBOLIC, [W], "--bind", binding)[0], X @ W)
    described = entry(tmp_path, SYMBOLIC, "--bind", binding, "--shape", "1=3x7", "--depfile", tmp_path / "model.d")
    assert [slot["dims"] for slot in described["inputs"] + described["outputs"]] == [[3, 7], [5, 7]]
    assert "x.npy" in (tmp_path / "model.d").read_text()


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--shape 0=4x3", 1, "argument 1 has the symbolic shape tensor<3x?xf32>"),
        ("--shape 0=4x4", 1, "argument 0 is tensor<?x3xf32>, so its dimensions cannot be [4, 4]"),
        ("--shape 0=1x3 --shape 1=3x1", 1, "<stdin>:6:3: error: 1 rows are too few"),
        ("--shape 0=4000000x3 --shape 1=3x4000000", 1, "<stdin>:8:8: error"),
        ("--shape 2=4", 1, "there is no argument 2"),
        ("--shape 0=-1x3", 2, "as in 0=8x128"),
        ("--bind 0=doubles.npy", 1, "doubles.npy: argument 0 is tensor<?x3xf32>, but the array is tensor<5x3xf64>"),
        ("--allow-extern a;b", 2, "C identifier"),
    ],
)
def test_refusals(flags: str, status: int, message: str, tmp_path: Path) -> None:
    np.save(tmp_path / "doubles.npy", X.astype(np.float64))
    command = [str(Path(HLOC).absolute()), "compile", "-", "-o", "model.o", *flags.split()]
    done = subprocess.run(command, input=SYMBOLIC, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr
    assert not (tmp_path / "model.o").exists()


def test_lifted_weights_can_be_changed_and_bound_again(tmp_path: Path) -> None:
    weights, lifted, x = tmp_path / "weights.npz", tmp_path / "lifted.mlir", np.ones(2, np.float32)
    hloc("compile", "-", "--lift-constants", weights, "-o", lifted, text=WEIGHTED)
    with np.load(weights) as saved:
        assert [saved[name].tolist() for name in saved.files] == [[2, 3], [10, 20]]
    assert run(tmp_path, lifted.read_text(), [x, 5 * x, -x])[0].tolist() == [5, 5]
    assert run(tmp_path, lifted.read_text(), [x], "--bind", f"1={weights}")[0].tolist() == [13, 24]


def test_rng_follows_its_seed_and_its_distribution(tmp_path: Path) -> None:
    assert entry(tmp_path, RANDOM)["inputs"] == [{"name": "seed", "element": "ui64", "dims": []}]
    first, second, normal, whole = run(tmp_path, RANDOM, [np.uint64(0)])
    np.testing.assert_array_equal(run(tmp_path, RANDOM, [], "-O0")[3], whole)
    reseeded = run(tmp_path, RANDOM, [np.uint64(1)])[0]
    assert np.abs(np.corrcoef([first, second, normal, whole, reseeded]) - np.eye(5)).max() < 0.06
    assert np.abs(np.sort(first) - np.linspace(-1, 3, 4000)).max() < 0.12
    assert -1 <= first.min() and first.max() < 3
    np.testing.assert_allclose(np.quantile(normal, [0.1587, 0.5, 0.8413]), [3, 5, 7], atol=0.15)
    np.testing.assert_allclose(np.bincount(whole + 2), [800] * 5, atol=90)


def test_externs_get_their_layouts_and_keep_their_order(tmp_path: Path) -> None:
    entry(tmp_path, CALLS_C, "--allow-extern", "tick,mark", "--header", tmp_path / "model.h")
    assert "void mark(const void *const *inputs, void *const *outputs);" in (tmp_path / "model.h").read_text()
    (tmp_path / "functions.c").write_text(C_FUNCTIONS)
    subprocess.run(["cc", "-shared", "-fPIC", "functions.c", "-o", "functions.so"], cwd=tmp_path, check=True)
    flags = ["--allow-extern", "tick,mark", "--link", tmp_path / "functions.so"]
    marked, swapped = run(tmp_path, CALLS_C, [X[:2], np.complex128(1 + 2j)], *flags)
    assert (marked.tolist(), swapped) == ([[0, 1, 2], [-2, 4, 5]], 2 + 1j)
