"""An object with sizes at run time gives what objects of each fixed size give."""

import os
import shutil

import numpy as np
import pytest
from command import ROOT, evaluate, hloc, refusal, run, write
from sized_programs import SizedProgram
from test_manual import blocks, shell

pytestmark = pytest.mark.usefixtures("in_empty_folder")

FIRST, LAST = map(int, os.environ.get("HLOC_SEEDS", "0-16").split("-"))
CENTRE = ROOT / "examples/sizes/centre.mlir"

LARGEST = """
func.func @main(%x: tensor<?xf64>, %y: tensor<?xf64>) -> (tensor<f64>, tensor<?xf64>) {
  %least = stablehlo.constant dense<0xFFF0000000000000> : tensor<f64>
  %0 = stablehlo.multiply %x, %y : tensor<?xf64>
  %1 = stablehlo.sine %0 : tensor<?xf64>
  %2 = stablehlo.reduce(%0 init: %least) applies stablehlo.maximum across dimensions = [0]
      : (tensor<?xf64>, tensor<f64>) -> tensor<f64>
  return %2, %1 : tensor<f64>, tensor<?xf64>
}"""

SORT = """
func.func @main(%x: tensor<?x?xf64>) -> tensor<?x?xf64> {
  %0 = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %before = stablehlo.compare GT, %a, %b : (tensor<f64>, tensor<f64>) -> tensor<i1>
    stablehlo.return %before : tensor<i1>
  }) {dimension = 1 : i64} : (tensor<?x?xf64>) -> tensor<?x?xf64>
  return %0 : tensor<?x?xf64>
}"""

CHOLESKY = """
func.func @main(%x: tensor<?x3x3xf64>) -> tensor<?x3x3xf64> {
  %0 = stablehlo.cholesky %x, lower = true : tensor<?x3x3xf64>
  return %0 : tensor<?x3x3xf64>
}"""

CONVOLUTION = """
func.func @main(%x: tensor<?x?x?x96xf32>, %k: tensor<3x3x96x96xf32>) -> tensor<?x?x?x96xf32> {
  %0 = stablehlo.exponential %x : tensor<?x?x?x96xf32>
  %1 = stablehlo.convolution(%0, %k) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = PAD}
      {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
      : (tensor<?x?x?x96xf32>, tensor<3x3x96x96xf32>) -> tensor<?x?x?x96xf32>
  return %1 : tensor<?x?x?x96xf32>
}"""


def compare(module, inputs, ranges, *flags, tolerance=1e-9):
    sized, fixed = evaluate(module, inputs, *ranges, "--guard", *flags), evaluate(module, inputs, *flags)
    for got, wanted in zip(sized, fixed, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize("seed", range(FIRST, LAST))
def test_random_programs_match_fixed_objects(seed):
    program = SizedProgram(seed)
    module, pick = write("program.mlir", program.text()), program.random
    flags = [[], ["--grad=all"], ["--threads=3"], ["--grad=0"], [], ["-O0"]][seed % 6]
    for choose in (
        lambda most: pick.choice([0, 1]),
        lambda most: pick.randint(2, most),
        lambda most: pick.choice([0, 1, most]),
    ):
        sizes = {name: choose(most) for name, most in program.bounds.items()}
        compare(module, program.arrays(sizes), program.ranges(), *flags)


@pytest.mark.parametrize(
    ("flag", "seeds"),
    [
        ("grad=all", []),
        ("vjp=0", [(), (3,)]),
        ("jvp=0", [(3,)]),
        ("hvp=0", [(3,)]),
        ("jacobian=0", []),
        ("hessian=all", []),
    ],
)
def test_every_derivative_flag(flag, seeds):
    numbers = np.random.RandomState(0)
    inputs = [np.asarray(numbers.uniform(-1, 1, shape)) for shape in [(3,), (3,), *seeds]]
    compare(write("largest.mlir", LARGEST), inputs, ["--max-size=7"], f"--{flag}")


def test_dead_elements_do_not_tie_with_an_infinite_maximum():
    inputs = [np.full(2, -np.inf), np.ones(2)]
    gradient = evaluate(write("largest.mlir", LARGEST), inputs, "--max-size=9", "--grad=0")[-1]
    assert gradient.tolist() == [0.5, 0.5]


@pytest.mark.parametrize("padding", ["[[1, 1], [1, 1]]", "[[0, 0], [0, 0]]"])
def test_winograd_tiles_take_in_nothing_dead(padding):
    module, ranges = write("convolution.mlir", CONVOLUTION.replace("PAD", padding)), ["--shape=0=1..2x3..40x3..40x96"]
    assert "hloc.transform" in hloc("compile", module, *ranges, "-o", "x.o", "--print-ir-after=optimize").stderr
    numbers = np.random.RandomState(0)
    for shape in [(1, 3, 3, 96), (2, 7, 13, 96), (1, 40, 39, 96)]:
        inputs = [numbers.uniform(-1, 1, dims).astype(np.float32) for dims in (shape, (3, 3, 96, 96))]
        compare(module, inputs, ranges, tolerance=2e-3)


@pytest.mark.parametrize("flags", [[], ["--vjp=0"]])
def test_sorts_of_every_length_and_batch(flags):
    module, numbers = write("sort.mlir", SORT), np.random.RandomState(0)
    for shape in [(1, 32), (9, 33), (3, 256), (20, 257)]:
        compare(module, [numbers.randn(*shape)] * (1 + len(flags)), ["--shape=0=1..20x0..1024"], *flags)


def test_factorisations_of_part_of_a_batch():
    roots = np.random.RandomState(0).randn(11, 3, 3)
    compare(write("factor.mlir", CHOLESKY), [roots @ roots.transpose(0, 2, 1) + np.eye(3)], ["--max-size=50"])


def test_statuses_are_named():
    module = write("largest.mlir", LARGEST)
    np.savez("uneven.npz", np.ones(2), np.ones(3))
    assert "HLOC_SIZE_MISMATCH" in refusal("run", module, "--max-size=4", "--input=uneven.npz")
    assert "0..2" in refusal("run", module, "--max-size=2", "--input=uneven.npz")


def test_a_size_without_a_bound_shows_the_flag():
    assert "--max-size" in refusal("compile", CENTRE, "-o", "x.o")


@pytest.mark.parametrize("flags", [["--sparse", "--jacobian=0"], ["--casadi"], ["--emit=stablehlo"]])
def test_what_needs_fixed_sizes_says_so(flags):
    assert "fixed size" in refusal("compile", write("largest.mlir", LARGEST), "--max-size=4", "-o", "x.o", *flags)


def test_executables_aliases_and_other_targets():
    x = np.float32([[1, 2, 6], [0, 0, 3]])
    hloc("compile", CENTRE, "--max-size=9", "-o", "centre.pjrt")
    hloc("compile", CENTRE, "--max-size=9", "--alias=0=0", "-o", "aliased.pjrt")
    for program, *flags in (["centre.pjrt"], ["aliased.pjrt", "--guard"]):
        assert evaluate(program, [x], *flags)[0].tolist() == [[-2, -1, 3], [-1, -1, 2]]
    for target in ("aarch64-linux-gnu", "wasm32-wasi", "thumbv7em-none-eabihf"):
        hloc("compile", CENTRE, "--max-size=9", "--target", target, "-o", "centre.o")
    hloc("bench", CENTRE, "--max-size=9", "--input=inputs.npz")


def test_rust_module():
    hloc("compile", CENTRE, "--max-size=9", "-o", "libcentre.a", "--name=centre", "--rust=centre.rs")
    write(
        "main.rs",
        """mod centre;
        fn main() {
            let (mut model, mut out) = (centre::Model::new().unwrap(), [0.0; 3]);
            println!("{:?} {out:?}", model.call(&[1.0, 2.0, 6.0], &mut out, [1, 3]).unwrap());
            println!("{}", model.call(&[1.0, 2.0], &mut out, [1, 3]).is_err());
        }""",
    )
    run("rustc", "--edition=2024", "main.rs", "-L.", "-lstatic=centre")
    assert run("./main").stdout == "[1, 3] [-2.0, -1.0, 3.0]\ntrue\n"


def test_the_manuals_example():
    shutil.copytree(CENTRE.parent, ".", dirs_exist_ok=True)
    assert shell(blocks("docs/sizes.md", "sh")[0]) == blocks("docs/sizes.md", "text")[0]
