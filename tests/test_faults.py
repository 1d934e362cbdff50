"""What the command must not trust, lose or leave to chance."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from calls import Program
from command import HLOC, ROOT, SQUARE, evaluate, hloc, llvm, refusal, run, weighted, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

LOOP = """
func.func @main(%x: tensor<1024xf32>, %n: tensor<i32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %empty = stablehlo.constant dense<0.0> : tensor<400x1024xf32>
  %r:3 = stablehlo.while(%i = %zero, %y = %x, %rows = %empty) : tensor<i32>, tensor<1024xf32>, tensor<400x1024xf32> ATTRIBUTES
  cond {
    %limit = stablehlo.constant dense<400> : tensor<i32>
    %more = stablehlo.compare LT, %i, LIMIT : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %back = stablehlo.reverse %y, dims = [0] : tensor<1024xf32>
    %next = stablehlo.sine %back : tensor<1024xf32>
    %row = stablehlo.reshape %next : (tensor<1024xf32>) -> tensor<1x1024xf32>
    %filled = stablehlo.dynamic_update_slice %rows, %row, %i, %zero : (tensor<400x1024xf32>, tensor<1x1024xf32>, tensor<i32>, tensor<i32>) -> tensor<400x1024xf32>
    %j = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %j, %next, %filled : tensor<i32>, tensor<1024xf32>, tensor<400x1024xf32>
  }
  %nothing = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%r#2 init: %nothing) applies stablehlo.add across dimensions = [0, 1] : (tensor<400x1024xf32>, tensor<f32>) -> tensor<f32>
  return %sum : tensor<f32>
}
"""  # noqa: E501
X = np.linspace(0.1, 1, 1024, dtype=np.float32)

LINEAR = """
func.func @main(%x: tensor<4x2xf32>) -> tensor<f32> {
  %bias = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %twin = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %gain = stablehlo.constant dense<1.0> : tensor<2xf32>
  %0 = stablehlo.multiply %twin, %gain : tensor<2xf32>
  %1 = stablehlo.add %0, %bias : tensor<2xf32>
  %2 = stablehlo.broadcast_in_dim %1, dims = [1] : (tensor<2xf32>) -> tensor<4x2xf32>
  %3 = stablehlo.dot_general %x, %2, contracting_dims = [0, 1] x [0, 1] : (tensor<4x2xf32>, tensor<4x2xf32>) -> tensor<f32>
  return %3 : tensor<f32>
}
"""  # noqa: E501


def loop(limit, attributes=""):
    return write("loop.mlir", LOOP.replace("LIMIT", limit).replace("ATTRIBUTES", attributes))


def test_private_attributes_of_the_input_are_dropped():
    names = ("trips", "hloc.trips", "gradient.bound", "hloc.workspace")
    forged, inputs = "attributes {" + ", ".join(f"{name} = 4 : i64" for name in names) + "}", [X, np.int32(3)]
    np.testing.assert_equal(evaluate(loop("%n", forged), inputs), evaluate(loop("%n"), inputs))
    calling = SQUARE.replace("stablehlo.multiply %x, %x :", "stablehlo.custom_call @f(%x) : (tensor<3xf32>) ->")
    module = write("f.mlir", f'module attributes {{hloc.externs = ["f"]}} {{{calling}}}')
    assert "--allow-extern f" in refusal("compile", module, "-o", "f.o")


def test_checkpoints_keep_the_type_and_the_digits():
    module, inputs = loop("%limit"), [X, np.int32(0)]
    assert "f64" not in hloc("compile", module, "--grad=0", "--checkpoint", "--emit=stablehlo", "-o", "-").stdout
    for got, wanted in zip(evaluate(module, inputs, "--grad=0", "--checkpoint"), evaluate(module, inputs, "--grad=0")):
        np.testing.assert_allclose(got, wanted, 2e-5)


@pytest.mark.parametrize("stage", ["normalize", "differentiate", "legalize", "optimize"])
def test_printed_ir_reads_back(stage):
    printed = hloc("compile", write("f.mlir", weighted(1000)), "-o", "f.o", "--print-ir-after", stage).stderr
    assert np.arange(1000, dtype=np.float32).tobytes().hex().upper() in hloc("opt", input=printed).stdout


def test_lifted_weights_are_the_modules_own():
    module, x = write("f.mlir", LINEAR), np.ones((4, 2), np.float32)
    flags = ["--lift-constants", "w.npz", "--grad", "1"]
    described = hloc("inspect", module, *flags, "--json")
    assert [slot["dims"] for slot in json.loads(described.stdout)["entries"][0]["inputs"]] == [[4, 2], [2]]
    assert "leaves out 1 uniform constant, with no gradient: 1 of tensor<2xf32>" in described.stderr
    assert "ties 1 weight to an equal one: 1 of tensor<2xf32>" in described.stderr
    np.testing.assert_equal(evaluate(module, [x], *flags), [24, [8, 8]])
    np.savez("w.npz", np.float32([0, 1]))
    assert evaluate(module, [x], *flags, "--input", "w.npz")[0] == 8
    assert np.load("w.npz")["arr_0"].tolist() == [0, 1]


def test_a_half_convolution_at_the_highest_precision_is_summed_directly():
    numbers, program = np.random.default_rng(0), Program()
    x, w = (numbers.integers(-1, 2, dims).astype(np.float16) for dims in [(1, 18, 18, 64), (3, 3, 64, 64)])
    wanted = sum(x[:, i : i + 16, j : j + 16].astype(int) @ w[i, j].astype(int) for i in range(3) for j in range(3))
    attributes = """dimension_numbers = #stablehlo.conv<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>,
        feature_group_count = 1, batch_group_count = 1,
        precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]"""
    program.call("stablehlo.convolution", [x, w], [wanted.astype(np.float16)], attributes)
    np.testing.assert_array_equal(program.run()[0][0], wanted)


def test_tasks_run_in_the_callers_floating_point_mode():
    write("model.mlir", SQUARE.replace("3x", "1000000x"))
    hloc("compile", "model.mlir", "-o", "model.o", "--header", "model.h")
    source = """
    #include <fenv.h>
    #include <string.h>
    #include "model.h"
    static float x[1000000], alone[1000000], pooled[1000000];
    static int tasks, leaks;
    /* As a thread that was started in another mode. */
    static void share(void *context, uint32_t count, void (*task)(void *, uint32_t), void *argument) {
      fesetround(FE_DOWNWARD);
      for (uint32_t i = 0; i < count; i++, tasks++) task(argument, i), leaks += fegetround() != FE_DOWNWARD;
      fesetround(FE_UPWARD);
    }
    int main(void) {
      hloc_pool pool = {sizeof pool, 4, 0, share};
      for (int i = 0; i < 1000000; i++) x[i] = 0.1f * i;
      fesetround(FE_UPWARD);
      model_run(x, alone, 0, 0);
      model_run(x, pooled, 0, &pool);
      return tasks < 2 || leaks || memcmp(alone, pooled, sizeof alone);
    }"""
    run("cc", write("main.c", source), "model.o", "-lm", "-o", "main")
    run("./main")


def test_a_rounding_and_its_integer_agree_in_every_mode():
    module = """
    func.func @main(%x: tensor<99xf32>) -> (tensor<99xf32>, tensor<99xi8>) {
      %0 = stablehlo.round_nearest_even %x : tensor<99xf32>
      %1 = stablehlo.convert %0 : (tensor<99xf32>) -> tensor<99xi8>
      return %0, %1 : tensor<99xf32>, tensor<99xi8>
    }"""
    hloc("compile", write("model.mlir", module), "-o", "model.o", "--header", "model.h")
    source = """
    #include <fenv.h>
    #include "model.h"
    int main(void) {
      float x[99], rounded[99];
      int8_t integers[99];
      int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}, differ = 0;
      for (int i = 0; i < 99; i++) x[i] = 0.25f * i - 12;
      for (int mode = 0; mode < 4; mode++) {
        fesetround(modes[mode]);
        model_run(x, rounded, integers, 0, 0);
        for (int i = 0; i < 99; i++) differ |= rounded[i] != integers[i];
      }
      return differ;
    }"""
    run("cc", write("main.c", source), "model.o", "-lm", "-o", "main")
    run("./main")


def machine(*flags):
    return json.loads(hloc("inspect", write("f.mlir", SQUARE), "--json", *flags).stdout)["machine"]


@pytest.mark.parametrize(
    ("triple", "flags", "cpu", "on", "off"),
    [
        (
            "x86_64-linux-gnu",
            "-O2 -march=x86-64 -march=skylake-avx512 -mno-avx512f",
            "skylake-avx512",
            "avx2",
            "avx512vl",
        ),
        ("x86_64-linux-gnu", "-mavx2 -m64 -mtune=generic", "x86-64", "avx2", "fma"),
        ("aarch64-linux-gnu", "-mcpu=cortex-a76+nofp", "cortex-a76", "lse", "neon"),
        ("aarch64-linux-gnu", "-march=armv8.2-a+dotprod -mcpu=neoverse-v1", "generic", "dotprod", "sve"),
        ("arm-none-eabi", "-mcpu=cortex-m7 -mfpu=fpv5-sp-d16 -mfloat-abi=hard", "cortex-m7", "vfp4d16sp", "fp64"),
        ("arm-none-eabi", "-mcpu=cortex-m4 -mthumb -mfloat-abi=soft", "cortex-m4", "dsp", "fpregs"),
        ("arm-none-eabi", "-mcpu=cortex-m33+nofp -mfloat-abi=softfp", "cortex-m33", "8msecext", "vfp2sp"),
        ("riscv64-linux-gnu", "-march=rv64gcv_zba", "generic-rv64", "v", "zbb"),
    ],
)
def test_c_flags_choose_the_machine(triple, flags, cpu, on, off):
    chosen = machine("--target", triple, "--cflags", flags)
    assert (chosen["cpu"], on in chosen["features"], off in chosen["features"]) == (cpu, True, False)
    assert chosen["triple"].endswith("hf") == ("=hard" in flags)
    code = hloc("compile", "f.mlir", "--target", triple, "--cflags", flags, "--emit=asm", "-o", "-").stdout
    assert bool(re.search("__aeabi_fmul|__mulsf3", code)) == ("nofp" in flags or flags.endswith("=soft"))


def test_features_go_on_and_off():
    flags = ["--target", "x86_64-linux-gnu", "--cpu", "x86-64-v3", "--features"]
    assert {"avx", "avx2", "gfni"} & set(machine(*flags, "-avx2,+gfni")["features"]) == {"avx", "gfni"}
    assert "did you mean avx2" in refusal("inspect", "f.mlir", *flags, "+avx22")
    assert "needs the feature `sse2`" in refusal("inspect", "f.mlir", *flags, "-sse")


@pytest.mark.parametrize(
    ("generator", "lines"),
    [
        ("Unix Makefiles", "add_compile_options($<$<COMPILE_LANGUAGE:C>:-mcpu=cortex-a76>)"),
        ("Ninja", "set(CMAKE_BUILD_TYPE Release)\nset(CMAKE_C_FLAGS_RELEASE -mcpu=cortex-a76)"),
        ("Ninja Multi-Config", "set(CMAKE_C_FLAGS_DEBUG -mcpu=cortex-a76)\nset(CMAKE_C_FLAGS_RELEASE -mcpu=generic)"),
    ],
)
def test_cmake_follows_every_source_of_flags_in_a_folder_with_a_percent_sign(generator, lines):
    shutil.copytree(ROOT / "examples/train", "100%/train")
    project = Path("100%/train/CMakeLists.txt")
    project.write_text(project.read_text() + lines)
    compiler = [f"-DCMAKE_C_COMPILER={llvm('llvm-config', '--bindir').strip()}/clang"]
    compiler += ["-DCMAKE_C_COMPILER_TARGET=aarch64-linux-gnu", "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"]
    found = [f"-Dhloc_DIR={ROOT}/cmake", f"-DHLOC_EXECUTABLE={HLOC}"]
    run("cmake", "-S", project.parent, "-B", "100%/build", "-G", generator, *compiler, *found)
    outputs = [run("cmake", "--build", "100%/build", "--target", "descend_hloc").stdout for _ in range(2)]
    assert ["Compiling descend" in output for output in outputs] == [True, False]
    assert "CPU cortex-a76" in next(Path("100%/build").rglob("descend.h")).read_text()


def test_make_reads_a_percent_sign_in_a_depfile():
    write("a%.mlir", SQUARE)
    write("Makefile", f"b\\%.o:\n\t{HLOC} compile a%.mlir -o b%.o --depfile b.d\n-include b.d\n")
    run("make", "b%.o")
    run("touch", "--date=1 hour ago", "b%.o")
    run("make", "--question", "b%.o", status=1)
