"""Arrays by name: in flags, in the header, in Rust, and in the build rules."""

import os
from pathlib import Path

import numpy as np
import pytest
from command import HLOC, ROOT, hloc, refusal, run, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

LOSS = """
func.func @main(%b: tensor<f32> loc("params['b']"), %w: tensor<1x2xf32> loc("params['w']"),
                %x: tensor<1x2xf32> loc("x")) -> (tensor<f32> {jax.result_info = "loss"}) {
  %0 = stablehlo.dot_general %w, %x, contracting_dims = [0, 1] x [0, 1]
      : (tensor<1x2xf32>, tensor<1x2xf32>) -> tensor<f32>
  %1 = stablehlo.add %0, %b : tensor<f32>
  return %1 : tensor<f32>
}"""

AWKWARD = r"""
func.func @main(%a: tensor<2xi1> loc("x"), %b: tensor<complex<f32>> loc("X"), %c: tensor<bf16> loc("x.rank"),
                %d: tensor<0xf32> loc("0.*/\22??/\0A\C3\A9"), %e: tensor<f32>) {
  return
}"""

C_COMPILERS = [("cc", "-std=c99"), ("c++", "-std=c++11", "-x", "c++")]


def run_c(compiler, body: str) -> str:
    source = f'#include <stdio.h>\n#include "model.h"\nint main(void) {{\n{body}\nreturn 0;\n}}\n'
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
    run(*compiler, *strict, write("main.c", source), "-x", "none", "model.o", "-lm", "-o", "main")
    return run("./main").stdout


@pytest.mark.parametrize("compiler", C_COMPILERS)
def test_c_calls_by_name(compiler):
    hloc("compile", write("model.mlir", LOSS), "--grad", "params", "-o", "model.o", "--header", "model.h")
    body = """
    static char scratch[MODEL_SCRATCH_BYTES + 64] __attribute__((aligned(64)));
    float b = 1, w[MODEL_IN_PARAMS_W_ELEMENTS] = {2, 3}, x[MODEL_IN_X_DIM1] = {4, 5}, loss, db, dw[2];
    const void *inputs[MODEL_INPUT_COUNT];
    void *outputs[MODEL_OUTPUT_COUNT];
    const hloc_array *table = model_input_table();
    int at = hloc_find(table, "params['w']");
    inputs[MODEL_IN_PARAMS_B] = &b, inputs[at] = w, inputs[MODEL_IN_X] = x;
    outputs[MODEL_OUT_LOSS] = &loss, outputs[MODEL_OUT_GRAD_PARAMS_FIRST] = &db, outputs[MODEL_OUT_GRAD_PARAMS_W] = dw;
    if (model_call(inputs, outputs, scratch, NULL)) return 1;
    printf("%g %g %g %d %d; ", loss, db, dw[1], MODEL_IN_PARAMS_COUNT, hloc_find(table, "params"));
    printf("%s %d %d %d", table[at].element, (int)table[at].rank, (int)table[at].dims[1], (int)table[at].bytes);"""
    assert run_c(compiler, body) == "24 1 5 2 -1; f32 2 2 8"


@pytest.mark.parametrize("compiler", C_COMPILERS)
def test_awkward_names_stay_text_and_stay_apart(compiler):
    hloc("compile", write("model.mlir", AWKWARD), "-o", "model.o", "--header", "model.h", "--rust", "model.rs")
    body = """
    if (hloc_find(model_input_table(), "rank") != 2) return 1;
    printf("%d %d %d %d ", MODEL_IN_X, MODEL_IN_X_1, MODEL_IN_X_RANK_2, hloc_find(model_input_table(), ""));
    for (const hloc_array *row = model_input_table(); row->name; row++) printf("%s|", row->name);"""
    assert run_c(compiler, body) == '0 1 2 -1 x|X|x.rank|0.*/"??/\né||'
    run("rustc", "--edition=2021", "--crate-type=lib", "--emit=metadata", "-Dwarnings", "model.rs")


def test_cargo_takes_names_and_rust_calls_by_name():
    write("model.mlir", LOSS)
    np.save("x.npy", np.float32([[4, 5]]))
    manifest = f"""
    package = {{ name = "named", edition = "2024" }}
    bin = [{{ name = "named", path = "main.rs" }}]
    build-dependencies.hloc-build.path = "{ROOT}/hloc-build"
    """
    write("Cargo.toml", manifest)
    rule = 'hloc_build::Module::new("model.mlir").grad("params.w").shape("x", &[1, 2]).bind("x", "x.npy")'
    write("build.rs", f'fn main() {{ {rule}.compile("model").unwrap() }}')
    source = """
    mod model { include!(concat!(env!("OUT_DIR"), "/model.rs")); }
    fn main() {
        let weights = model::INPUTS.map(|array| vec![2f32; array.bytes / 4]);
        let inputs = weights.each_ref().map(|array| array[..].into());
        let mut results = model::OUTPUTS.map(|array| vec![0f32; array.bytes / 4]);
        let mut model = model::Model::new().unwrap();
        model.call_slices(&inputs, &mut results.each_mut().map(|array| (&mut array[..]).into())).unwrap();
        println!("{:?} {:?}", results[model::output::GRAD_PARAMS_W], model::input::PARAMS_W_DIMS);
        let _ = model.call_slices(&inputs, &mut [(&mut [0f32][..]).into(), (&mut [0i32; 2][..]).into()]);
    }"""
    write("main.rs", source)
    environment = {**os.environ, "HLOC": str(HLOC), "CARGO_TARGET_DIR": "target"}
    done = run("cargo", "run", "--offline", env=environment, status=101)
    assert done.stdout == "[4.0, 5.0] [1, 2]\n" and "warning" not in done.stderr
    assert "does not have the type and size of Array { name: \"grad_params['w']\"" in done.stderr


def test_cmake_takes_names_and_refuses_a_malformed_binding():
    write("model.mlir", LOSS)
    np.savez("w.npz", w=np.float32([[2, 3]]), b=np.float32(1))
    project = "cmake_minimum_required(VERSION 3.20)\nproject(named C)\nfind_package(hloc REQUIRED)\n"
    configure = ["cmake", "-S", ".", "-B", "build", f"-Dhloc_DIR={ROOT}/cmake", f"-DHLOC_EXECUTABLE={HLOC}"]
    write("CMakeLists.txt", project + "hloc_add_library(model model.mlir BIND w.npz)")
    assert "BIND takes an argument and a file" in run(*configure, status=1).stderr
    write("CMakeLists.txt", project + "hloc_add_library(model model.mlir BIND params=w.npz GRAD x ALIAS x=grad_x)")
    run(*configure)
    run("cmake", "--build", "build", "--target", "model_hloc")
    header = Path("build/model.hloc/model.h").read_text()
    assert "#define MODEL_IN_X 0" in header and "in_x and out_grad_x may be the same pointer" in header


def test_a_mismatch_names_the_file_the_key_and_the_argument():
    np.savez("w.npz", w=np.float32([2, 3]), b=np.float32(1))
    said = refusal("compile", write("model.mlir", LOSS), "--bind", "params=w.npz", "-o", "model.o")
    assert "w.npz: argument 1 (params['w']) is tensor<1x2xf32>, but `w` is tensor<2xf32>" in said
    np.savez("all.npz", x=np.float32([[4, 5]]), w=np.float32([2, 3]), b=np.float32(1))
    said = refusal("run", "model.mlir", "--input", "all.npz")
    assert "input 1 (params['w'])" in said and "`w`" in said and "all.npz" in said


@pytest.mark.parametrize("command", [["inspect"], ["check-grad", "--grad", "params"]])
def test_names_print_without_backslashes(command):
    said = hloc(*command, write("model.mlir", LOSS)).stdout
    assert "params['w']" in said and "\\" not in said
