"""`--quantize`, StableHLO's quantized types, and weights that entry points share or that stay in a file."""

import ctypes
import json
import mmap
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from command import evaluate, hloc, refusal, write
from dense_programs import Program, Window, ints
from test_narrow_weights import Narrow

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def model() -> Narrow:
    """An embedding that is also the output layer, around a matrix of the other layout; and a convolution."""
    program = Narrow(0)

    def weights(*shape: int):
        return program.constant(program.numbers.randn(*shape).astype(np.float32))

    table = weights(256, 128)
    x = program.take(table, program.argument(np.array([3, 255, 40, 7, 9], np.int32)))
    x = program.dot(x, "mk", weights(128, 2048), "kx")
    x = program.dot(x, "mk", program.transpose(weights(128, 2048), [1, 0]), "kx")
    window = Window(["b01f", "01io", "b01f"], [(0, 0), (0, 0)], strides=(2, 2))
    image = program.argument(program.numbers.randn(1, 7, 7, 32).astype(np.float32))
    program.results += [program.dot(x, "mk", table, "xk"), program.convolution(image, weights(3, 3, 32, 16), window)]
    return program


@pytest.mark.parametrize(
    ("form", "bits", "error"),
    [
        ("f16", 16, 1e-3),
        ("bf16", 16, 8e-3),
        ("int8", 8.2, 0.03),
        ("w8a8", 8.2, 0.03),
        ("w7a7", 8.2, 0.06),
        ("int4", 4.8, 0.2),
        ("w4a8", 4.8, 0.2),
    ],
)
def test_each_form_reports_its_size_and_error(form: str, bits: float, error: float) -> None:
    program, flags = model(), ["--quantize", form]
    results = program.run(*flags, "--guard")
    report = hloc("compile", "program.mlir", "-o", "model.o", "--input", "inputs.npz", *flags).stderr
    [(before, after)] = re.findall(r"4 weights of (\S+) MiB now take (\S+) MiB", report)
    assert float(after) == pytest.approx(float(before) * bits / 32, rel=0.04)
    assert Path("model.o").stat().st_size < float(after) * 2**20 + 60_000
    for got, exact, reported in zip(
        results, program.results, re.findall(r"relative error (\S+),", report), strict=True
    ):
        measured = np.linalg.norm(got - exact.data) / np.linalg.norm(exact.data)
        assert error / 20 < measured < error
        assert float(reported) == pytest.approx(measured, rel=0.02)


def uneven(program: Narrow, shape: list[int], summed: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Weights whose size along `summed` varies sixtyfold, and those sizes."""
    sizes = 60 ** program.numbers.rand(*(size if axis in summed else 1 for axis, size in enumerate(shape)))
    return (program.numbers.randn(*shape) * sizes).astype(np.float32), sizes.astype(np.float32)


def relative_errors(program: Narrow, *flags: str) -> list[float]:
    pairs = zip(program.run(*flags), program.results, strict=True)
    return [np.linalg.norm(got - exact.data) / np.linalg.norm(exact.data) for got, exact in pairs]


@pytest.mark.parametrize("form", ["int4", "w4a8"])
@pytest.mark.parametrize("right", ["kxl", "xlk", "lkx"])
def test_small_weights_survive_beside_large_ones(form: str, right: str) -> None:
    """Each input adds as much to the result, so unbalanced groups would lose half of it."""
    program, size = Narrow(0), {"k": 32, "l": 64, "x": 80}
    stack, sizes = uneven(program, [3, *map(size.get, right)], [0, 1 + right.index("k"), 1 + right.index("l")])
    zero, third = (program.argument(np.array(n, np.int32)) for n in (0, 2))
    attributes = f"slice_sizes = {ints([1, *stack.shape[1:]])}"
    whole = program.constant(stack)
    last = program.op("dynamic_slice", [whole, third, zero, zero, zero], stack[2:], attributes)
    attributes = f"start_indices = {ints([1, 0, 0, 0])}, limit_indices = {ints([2, *stack.shape[1:]])}"
    second = program.op("slice", [whole], stack[1:2], f"{attributes}, strides = {ints([1] * 4)}")
    layers = [program.constant(stack[0]), *(program.reshape(layer, list(stack.shape[1:])) for layer in (second, last))]
    for index, weights in enumerate(layers):
        x = program.numbers.randn(64, 5, 32).astype(np.float32) / np.einsum(f"{right}->lxk", sizes[index])
        program.results.append(program.dot(program.argument(x), "lmk", weights, right))
        turned = program.transpose(weights, [2, 1, 0])
        program.results.append(program.dot(turned, right[::-1], program.argument(-x), "lnk"))
    assert max(relative_errors(program, "--quantize", form)) < 0.16


@pytest.mark.parametrize("case", ["returned", "both_axes", "reversed", "uneven_view"])
def test_weights_that_cannot_be_balanced_keep_their_values(case: str) -> None:
    program = Narrow(0)
    if case == "uneven_view":
        stack = program.constant(uneven(program, [2, 48, 128], [1])[0])
        factor = program.reshape(program.transpose(stack, [0, 2, 1]), [384, 32])
    else:
        factor = program.constant(uneven(program, [128, 64], [1])[0])
    if case == "reversed":
        factor = program.op("reverse", [factor], factor.data[:, ::-1], "dimensions = array<i64: 1>")
    for axes in ["xk", "kx"][: 1 + (case == "both_axes")]:
        x = program.numbers.randn(5, factor.data.shape[axes.index("k")]).astype(np.float32)
        program.results.append(program.dot(program.argument(x), "mk", factor, axes))
    if case == "returned":
        program.results.append(factor)
    assert max(relative_errors(program, "--quantize", "int4")) < 0.16


def test_weights_that_four_bits_hold_stay_exact() -> None:
    program = Narrow(0)
    codes = program.numbers.randint(-1, 2, (64, 64)) * program.numbers.randint(1, 8, 64)
    codes[:, ::32] = -8
    weights = program.constant(codes.astype(np.float32))
    program.results.append(program.dot(program.leaf([5, 64], np.float32), "mk", weights, "xk"))
    program.check("--quantize", "int4")


def test_quantize_says_when_it_has_nothing_to_do() -> None:
    program = Program(0)
    weights = np.ones((64, 64), np.float32)
    weights[0, 0] = 1e6
    program.results.append(program.dot(program.leaf([2, 64], np.float32), "mk", program.constant(weights), "kx"))
    program.check("--quantize", "f16")
    report = hloc("compile", "program.mlir", "-o", "model.o", "--quantize", "f16").stderr
    assert "holds 1000000" in report and "no large constant weights" in report
    assert "own code" in refusal("compile", "program.mlir", "-o", "out.mlir", "--quantize", "int8", status=2)


SCALES = 2.0 ** -(np.arange(24) % 3 + 4)
CODES = np.random.default_rng(0).integers(-127, 128, (40, 24), np.int8)
WEIGHTS = f"tensor<40x24x!quant.uniform<i8<-127:127>:f32:1, {{{', '.join(map(str, SCALES))}}}>>"
CONSTANT = (
    f'%w = "stablehlo.constant"() {{value = dense<"0x{CODES.tobytes().hex()}"> : tensor<40x24xi8>}} : () -> {WEIGHTS}'
)
ROUNDED, SUMS = "tensor<5x40x!quant.uniform<u8:f32, 0.25:100>>", "tensor<5x24x!quant.uniform<i8<-100:100>:f32, 2.0:-3>>"
X = np.random.default_rng(1).integers(-400, 400, (5, 40)).astype(np.float32) / 8


def test_quantized_types_along_an_axis() -> None:
    text = f"""
    func.func @main(%x: tensor<5x40xf32>) -> (tensor<5x24xf32>, {SUMS}) {{
      {CONSTANT}
      %hybrid = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
          : (tensor<5x40xf32>, {WEIGHTS}) -> tensor<5x24xf32>
      %q = stablehlo.uniform_quantize %x : (tensor<5x40xf32>) -> {ROUNDED}
      %y = stablehlo.dot_general %q, %w, contracting_dims = [1] x [0] : ({ROUNDED}, {WEIGHTS}) -> {SUMS}
      return %hybrid, %y : tensor<5x24xf32>, {SUMS}
    }}"""
    rounded = (np.rint(X * 4 + 100).clip(0, 255) - 100) / 4
    for flags in [], ["-O0"]:
        hybrid, sums = evaluate(write("f.mlir", text), [X], *flags)
        np.testing.assert_array_equal(hybrid, X @ (CODES * SCALES))
        expected = np.rint(rounded @ (CODES * SCALES) / 2 - 3).clip(-100, 100).astype(np.int8)
        np.testing.assert_array_equal(sums, expected, strict=True)
    kernels = hloc("compile", "f.mlir", "-o", "f.o", "--print-ir-after", "optimize").stderr
    assert kernels.count('family = "narrow"') == 2


def test_a_derivative_passes_frozen_weights_but_no_rounding() -> None:
    text = f"""func.func @main(%x: tensor<5x40xf32>, %z: tensor<5x40xf32>) -> tensor<5x24xf32> {{
      {CONSTANT}
      %q = stablehlo.uniform_quantize %z : (tensor<5x40xf32>) -> {ROUNDED}
      %r = stablehlo.uniform_dequantize %q : ({ROUNDED}) -> tensor<5x40xf32>
      %s = stablehlo.add %x, %r : tensor<5x40xf32>
      %y = stablehlo.dot_general %s, %w, contracting_dims = [1] x [0]
          : (tensor<5x40xf32>, {WEIGHTS}) -> tensor<5x24xf32>
      return %y : tensor<5x24xf32>
    }}"""
    _, gradient = evaluate(write("f.mlir", text), [X, X, X[:, :24]], "--vjp", "0")
    np.testing.assert_array_equal(gradient, X[:, :24] @ (CODES * SCALES).T)
    assert re.search(r"f.mlir:3:\d+: error: this rounds", refusal("compile", "f.mlir", "--vjp", "1", "-o", "f.o"))


def test_exports_share_weights_and_kernels() -> None:
    functions, exports = [], []
    for index, rows in enumerate([1, 2, 7, 16, 64, 100]):
        program = Program(0)
        weights = program.constant(program.numbers.randn(512, 512).astype(np.float32))
        program.results.append(program.dot(program.leaf([rows, 512], np.float32), "mk", weights, "kx"))
        functions.append(program.text().replace("@main", f"@f{index}"))
        exports.append(f"--export=f{index}=f{index}")
    hloc("compile", write("f.mlir", "\n".join(functions)), "-o", "f.o", *exports)
    assert Path("f.o").stat().st_size < 1.1 * 2**20
    assembly = hloc(
        "compile", write("g.mlir", model().text()), "--export=a=main", "--export=b=main", "--emit=asm", "-o-"
    )
    alone = hloc("compile", "g.mlir", "--emit=asm", "-o-")
    assert 0 < alone.stdout.count("\nnarrow_") == assembly.stdout.count("\nnarrow_")


def test_weights_in_a_file_of_their_own() -> None:
    program, flags = model(), ["--quantize", "int4"]
    expected = program.run(*flags)
    exports = ["--export=a=main", "--export=b=main", "--header", "model.h"]
    hloc("compile", "program.mlir", "-o", "model.so", "--weights", "model.weights", *exports, *flags)
    hloc("compile", "program.mlir", "-o", "other.o", "--weights", "other.weights", "--quantize", "int8")
    weights, other = (np.memmap(f"{name}.weights", mode="r") for name in ("model", "other"))
    assert Path("model.so").stat().st_size < weights.size / 5 < other.size / 8
    assert f"#define B_WEIGHTS_BYTES {weights.size}" in Path("model.h").read_text()

    library, outputs = ctypes.CDLL(str(Path("model.so").absolute())), [np.zeros_like(result) for result in expected]
    scratch = mmap.mmap(-1, library.b_scratch_bytes() + 1)

    def call(file: np.ndarray) -> int:
        groups = [*(x.data for x in program.arguments), file], outputs
        pointers = [(ctypes.c_void_p * len(group))(*(x.ctypes.data for x in group)) for group in groups]
        return library.b_call(*pointers, ctypes.byref(ctypes.c_char.from_buffer(scratch)), None)

    assert call(other) == 6 and not outputs[0].any()
    assert call(weights) == 0
    for got, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(got, wanted)
    matches = [
        library.a_weights_match(ctypes.c_void_p(weights.ctypes.data), ctypes.c_uint64(weights.size - cut))
        for cut in (0, 1)
    ]
    assert matches == [1, 0]


def save_safetensors(path: str, arrays: dict[str, tuple[str, np.ndarray]]) -> bytes:
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, (dtype, array) in arrays.items():
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [len(data), len(data) + array.nbytes]}
        data += array.tobytes()
    text = json.dumps(header).encode()
    Path(path).write_bytes(whole := struct.pack("<Q", len(text)) + text + data)
    return whole


def test_safetensors_in_and_out() -> None:
    write(
        "f.mlir",
        """func.func @main(%a: tensor<2xf8E5M2>, %b: tensor<2xf32>) -> (tensor<2xbf16>, tensor<2xf32>) {
          %0 = stablehlo.convert %a : (tensor<2xf8E5M2>) -> tensor<2xbf16>
          return %0, %b : tensor<2xbf16>, tensor<2xf32>
        }""",
    )
    one_and_two, floats = np.array([0x3C, 0x40], np.uint8), np.array([5, 6], np.float32)
    whole = save_safetensors("in.safetensors", {"x10": ("F32", floats), "x9": ("F8_E5M2", one_and_two)})
    for flags in ["--input", "in.safetensors"], ["--bind", "0=in.safetensors"]:
        hloc("run", "f.mlir", *flags, "--output", "out.safetensors")
        saved = Path("out.safetensors").read_bytes()
        header, data = json.loads(saved[8:-12]), saved[-12:]
        assert [header[key]["dtype"] for key in ("arr_0", "arr_1")] == ["BF16", "F32"]
        assert data[slice(*header["arr_0"]["data_offsets"])] == struct.pack("<2H", 0x3F80, 0x4000)
        assert data[slice(*header["arr_1"]["data_offsets"])] == floats.tobytes()

    save_safetensors("other.safetensors", {"a": ("F8_E4M3", one_and_two), "b": ("F32", floats)})
    assert "f8E4M3FN" in refusal("run", "f.mlir", "--input", "other.safetensors")
    for damaged, cause in [
        (whole[:-1], "the file holds 9"),
        (whole[:30], "claims"),
        (whole.replace(b"[2]", b"[3]"), "damaged"),
    ]:
        Path("bad.safetensors").write_bytes(damaged)
        assert cause in refusal("run", "f.mlir", "--input", "bad.safetensors")
