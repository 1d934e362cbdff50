"""Low-bit weights and integer products, against NumPy.

Scales are powers of two and the rest are whole numbers, so every sum is exact in any order and results must be equal.
`HLOC_SEEDS=100:200` runs other seeds.
"""

import ctypes
import mmap
import os
import platform
import re
from pathlib import Path

import numpy as np
import pytest
from command import evaluate, hloc, llvm, run, write
from dense_programs import Program, Tensor, Window, ints

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SEEDS = range(*map(int, os.environ.get("HLOC_SEEDS", "0:6").split(":")))
ARM = ["--target", "aarch64-linux-gnu", "--runner", "qemu-aarch64 -cpu max", "--cpu"]


def flags_for(seed: int) -> list[str]:
    """Each CPU has other products: `pmaddwd` of two widths, `pmaddubsw`, `sdot`, and plain multiplications."""
    baseline, avx2 = (["--cpu", cpu] if platform.machine() == "x86_64" else [] for cpu in ["x86-64", "x86-64-v3"])
    guarded = [["--threads", threads, "--guard"] for threads in "13"]
    return [guarded[0], guarded[1], baseline, [*ARM, "neoverse-n1"], guarded[1] + avx2, [*ARM, "generic"]][seed % 6]


class Narrow(Program):
    def stored(self, data: np.ndarray, constant: float) -> Tensor:
        return self.constant(data) if self.chance(constant) else self.argument(data)

    def codes(self, shape: list[int], constant: float) -> Tensor:
        """Often only the two ends of the range, where a product that saturates would."""
        kinds = [(np.int8, -128, 127), (np.uint8, 0, 255), (np.int8, -8, 7), (np.int8, -8, 7), (np.uint8, 0, 15)]
        dtype, low, high = self.random.choice([*kinds, (np.int8, -64, 63), (np.int8, -30, 31)])
        data = (
            self.numbers.choice([low, high], shape) if self.chance(0.3) else self.numbers.randint(low, high + 1, shape)
        )
        return self.stored(data.astype(dtype), constant)

    def convert(self, x: Tensor, dtype: type) -> Tensor:
        return x if x.data.dtype == dtype else self.op("convert", [x], x.data.astype(dtype))

    def reshape(self, x: Tensor, shape: list[int]) -> Tensor:
        return self.op("reshape", [x], x.data.reshape(shape))

    def spread(self, choices: list[float], shape: list[int], axes: list[int], constant: float) -> Tensor:
        data = np.asarray(self.numbers.choice(choices, [shape[axis] for axis in axes]))
        small = self.convert(
            self.stored(data.astype(self.random.choice([np.float16, np.float32])), constant), np.float32
        )
        whole = np.broadcast_to(small.data.reshape([n if axis in axes else 1 for axis, n in enumerate(shape)]), shape)
        return self.op("broadcast_in_dim", [small], whole, f"broadcast_dimensions = {ints(axes)}")

    def decoded(self, codes: Tensor, constant: float, has_zero: bool) -> Tensor:
        """Scales and zero points vary along any of the axes but the last."""
        shape, x = list(codes.data.shape), self.convert(codes, np.float32)
        for name, function, choices in [("subtract", np.subtract, [-1, 0, 3]), ("multiply", np.multiply, [0.5, 1, -1])]:
            if self.chance(0.9) if name == "multiply" else has_zero:
                side = self.spread(
                    choices, shape, [axis for axis in range(len(shape) - 1) if self.chance(0.7)], constant
                )
                x = self.op(name, [x, side], function(x.data, side.data))
        return x

    def low_bit_dot(self) -> Tensor:
        pick = self.random.choice
        rows, columns = pick([1, 1, 1, 2, 3, 5, 12, 31, 150]), pick([8, 15, 16, 40, 64, 80, 97, 200])
        groups, group, constant = pick([1, 2, 3, 5]), pick([7, 8, 16, 20, 32, 32, 64, 75]), pick([0, 0.9, 0.9])
        batch, letter = pick([([], ""), ([], ""), ([2], "a")])
        codes = self.codes([*batch, columns, groups, group], constant)
        if self.chance(0.15):
            codes = self.stored(codes.data.astype(np.float16), constant)
        weights = self.reshape(self.decoded(codes, constant, self.chance(0.25)), [*batch, columns, groups * group])
        if self.chance(0.4):
            small = self.numbers.randint(-20, 21, [*batch, rows, groups, group])
            rounded = self.argument(pick([small.astype(np.int8), np.abs(small).astype(np.uint8)]))
            x = self.reshape(self.decoded(rounded, 0, has_zero=False), [*batch, rows, groups * group])
        else:
            x = self.viewed([*batch, rows, groups * group], np.float32)
        pair = self.shuffled([(x, letter + "mk"), (weights, letter + "xk")])
        return self.dot(*pair[0], *pair[1])

    def viewed(self, shape: list[int], dtype: type, constant: float = 0.0) -> Tensor:
        """Integers come from bytes, at times less a zero point."""
        if dtype != np.int32 or np.prod(shape) < 30 or self.chance(0.1):
            return super().viewed(shape, dtype, constant) if dtype != np.int32 else self.leaf(shape, dtype, constant)
        order = self.shuffled(range(len(shape)))
        codes = self.codes([shape[order.index(axis)] for axis in range(len(shape))], 2 * constant)
        x = self.convert(self.transpose(codes, order), np.int32)
        if self.chance(0.2):
            x = self.op("subtract", [x, self.constant(np.full(shape, 77, np.int32))], x.data - 77)
        return x

    def take(self, table: Tensor, rows: Tensor) -> Tensor:
        rest = list(range(1, table.data.ndim))
        numbers = f"offset_dims = {rest}, collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1"
        attributes = (
            f"dimension_numbers = #stablehlo.gather<{numbers}>, slice_sizes = {ints([1, *table.data.shape[1:]])}"
        )
        return self.op("gather", [table, rows], table.data.take(rows.data, 0, mode="clip"), attributes)

    def object_bytes(self) -> int:
        hloc("compile", write("program.mlir", self.text()), "-o", "program.o")
        return Path("program.o").stat().st_size


@pytest.mark.parametrize("seed", SEEDS)
def test_low_bit_dots(seed: int) -> None:
    program = Narrow(seed)
    for _ in range(10):
        program.finish(program.low_bit_dot())
    program.check(*flags_for(seed))


@pytest.mark.parametrize("seed", SEEDS)
def test_integer_dots_and_convolutions(seed: int) -> None:
    program = Narrow(seed)
    for _ in range(6):
        program.finish(program.dot(*program.dot_operands(np.int32)))
    for _ in range(3):
        program.results.append(program.random_convolution(np.int32))
    program.check(*flags_for(seed))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 sums in 16 bits")
@pytest.mark.parametrize(("cpu", "rows"), [("x86-64-v2", 7), ("x86-64-v3", 1), ("x86-64-v3", 11)])
def test_sums_in_16_bits_never_overflow(cpu: str, rows: int) -> None:
    """The ranges are on both sides of what one, two, four and eight steps can hold."""
    program = Narrow(0)
    signed = [((-128, 127), (-64, high)) for high in (64, 65)]
    signed += [((-x, x), (-w, w)) for x, w in [(63, 65), (63, 66), (32, 63), (32, 64), (15, 68), (15, 69)]]
    unsigned = [((0, 255), (-64, 64)), ((0, 255), (-65, 64)), ((0, 127), (-128, 127)), ((3, 63), (-128, 127))]
    for (low, high), ends in signed + unsigned:
        dtype = np.int8 if low < 0 else np.uint8
        x, codes = program.numbers.choice([-300, 300], (rows, 77)), program.numbers.choice(ends, (24, 77))
        x[0], x[-1], codes[0], codes[1] = 300, -300, *ends
        source = program.random.choice([np.int32, np.float32])
        bounds = [program.constant(np.array(bound, source)) for bound in (low, high)]
        x = program.op(
            "clamp", [bounds[0], program.argument(x.astype(source)), bounds[1]], x.clip(low, high).astype(source)
        )
        factors = [program.convert(x, dtype), program.constant(codes.astype(np.int8))]
        x, codes = (program.convert(factor, np.int32) for factor in factors)
        program.results.append(program.dot(x, "mk", codes, "xk"))
    program.check("--cpu", cpu, "--guard")
    trace = hloc("compile", "program.mlir", "--cpu", cpu, "-o", "program.o", "-vvv").stderr
    assert [int(steps) for steps in re.findall(r"product: Short.*short_steps: (\d)", trace)] == [
        1,
        2,
        1,
        4,
        2,
        8,
        4,
        1,
        1,
        2,
    ]


def bytes_program(rows: int, depth: int = 96) -> Narrow:
    """Small activations take long runs, middling ones short runs, and large ones are widened. All have outliers."""
    program, random = Narrow(0), np.random.default_rng(rows)
    for spread, groups, dtype in [
        (3, 1, np.int8),
        (10, 3, np.uint8),
        (24, 1, np.int8),
        (30, 2, np.int8),
        (200, 1, np.uint8),
    ]:
        x = random.normal(0, spread, (2, rows, groups, depth)).clip(-128, 127)
        for _ in range(rows):
            batch, row, at = random.integers([2, rows, depth - 4])
            x[batch, row, -1, at : at + random.integers(1, 5)] = random.choice([-128, 127, 64, -65])
        # Some columns lie along a row, so that their sums are as large as the norms allow.
        codes = random.normal(0, 35, (2, 72, groups, depth))
        codes[:, 0], codes[:, 1] = x[:, 0] * 45 / spread, x[:, -1] * -45 / spread
        codes[:, 2, :, :40], codes[:, 3, :, 50:60] = 127 * (spread < 20), -128
        codes = program.constant((codes.clip(-128, 127) + 128 * (dtype == np.uint8)).astype(dtype))
        x = program.argument(x.astype(np.int8))
        if groups == 1:
            x, codes = (program.convert(factor, np.int32) for factor in (x, codes))
        else:
            x, codes = (program.convert(factor, np.float32) for factor in (x, codes))
            scales = program.spread([0.5, 1, -1], list(codes.data.shape), [1, 2], 1)
            codes = program.op("multiply", [codes, scales], codes.data * scales.data)
        x, codes = (program.reshape(factor, [2, -1, groups * depth]) for factor in (x, codes))
        program.results.append(program.dot(x, "amk", codes, "axk"))
    return program


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 sums in 16 bits")
@pytest.mark.parametrize(
    ("cpu", "rows", "depth"),
    [("x86-64-v2", 7, 192), *(("x86-64-v3", *shape) for shape in [(1, 96), (2, 96), (6, 96), (9, 64), (41, 288)])],
)
def test_outliers_among_whole_bytes(cpu: str, rows: int, depth: int) -> None:
    bytes_program(rows, depth).check("--cpu", cpu, "--guard", "--threads", "3")
    assert hloc("compile", "program.mlir", "--cpu", cpu, "-o", "program.o", "-vvv").stderr.count("product: Bytes") == 5


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 sums in 16 bits")
@pytest.mark.parametrize("code", [-128, -65, 90, 127])
def test_runs_on_both_sides_of_their_limits(code: int) -> None:
    """Equal activations meet equal codes, where the bound on their sum is reached."""
    program, x = Narrow(0), np.zeros((2, 256, 512), np.int8)
    x[1, :, 64:] = program.numbers.choice([-1, 1], (256, 448)) * 2300 // abs(code)
    x[:, :, 32:64] = np.arange(-128, 128)[:, None]
    codes = np.full((16, 512), code, np.int8)
    codes[1] = -1 - code
    factors = [program.convert(it, np.int32) for it in (program.argument(x), program.constant(codes))]
    program.results.append(program.dot(factors[0], "mnk", factors[1], "xk"))
    program.check("--cpu", "x86-64-v3")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 sums in 16 bits")
@pytest.mark.parametrize("pair", [(127, 127), (-128, -128), (127, -128), (65, 64), (-1, -128)])
def test_a_run_of_nothing_but_outliers(pair: tuple[int, int]) -> None:
    """The other activations are so small that the row is not widened."""
    program, x = Narrow(0), np.ones((11, 2048), np.int8)
    x[:, 96:160] = np.tile(pair, 32)
    codes = program.numbers.randint(-20, 20, (24, 2048)).astype(np.int8)
    codes[0, 96:160], codes[1, 96:160], codes[2, 96:160] = 127, -128, x[0, 96:160]
    factors = [program.convert(it, np.int32) for it in (program.argument(x), program.constant(codes))]
    program.results.append(program.dot(factors[0], "mk", factors[1], "xk"))
    program.check("--cpu", "x86-64-v3", "--guard")


@pytest.mark.parametrize("layouts", [["b01f", "o01i", "b01f"], ["bf01", "oi01", "bf01"]])
def test_low_bit_convolutions(layouts: list[str]) -> None:
    program, window = Narrow(0), Window(layouts, [(1, 1), (0, 1)], strides=(1, 2))
    for constant in [0, 1]:
        x = program.leaf([[2, 16, 9, 7][axis] for axis in window.order(0)], np.float32)
        codes = program.codes([[24, 16, 3, 3][axis] for axis in window.order(1)], constant)
        program.finish(program.convolution(x, program.decoded(codes, constant, has_zero=True), window))
    program.check("--guard")


@pytest.mark.parametrize(("dtype", "most", "bits"), [(np.int8, 8, 4), (np.int8, 128, 8), (np.float32, 99, 32)])
@pytest.mark.parametrize("is_multiplied", [False, True])
def test_a_table_is_stored_once_and_narrow(dtype: type, most: int, bits: int, is_multiplied: bool) -> None:
    program = Narrow(0)
    table = program.constant(program.numbers.randint(-most, most, (1001, 512)).astype(dtype))
    program.results.append(program.take(table, program.argument(np.array([5, -3, 1000, 17, 2**40, 992]))))
    for rows in [3] * is_multiplied:
        x = program.leaf([rows, 512], np.float32)
        program.results.append(program.dot(x, "mk", program.convert(table, np.float32), "xk"))
    program.check("--guard")
    assert program.object_bytes() < 1.1 * table.data.size * bits / 8


def test_huge_and_infinite_activations_meet_nibbles() -> None:
    program = Narrow(0)
    weights = program.convert(program.constant(program.numbers.randint(-8, 8, (64, 64)).astype(np.int8)), np.float32)
    for odd in [2.0**120, np.inf, np.nan, 2.0**-140]:
        x = np.zeros((1, 64), np.float32)
        x[0, 5] = odd
        with np.errstate(invalid="ignore"):
            program.results.append(program.dot(program.argument(x), "mk", weights, "xk"))
    program.check()


@pytest.mark.parametrize(("name", "low"), [("i4", -8), ("ui4", 0)])
def test_constants_of_four_bits(name: str, low: int) -> None:
    """One is packed, one is only looked up, and one is also needed as it is."""
    program = Narrow(0)
    x, rows = program.leaf([3, 256], np.float32), program.argument(np.array([1, 79], np.int32))
    tables = [program.constant(program.numbers.randint(low, low + 16, (80, 256)).astype(np.int8)) for _ in range(3)]
    program.results += [program.dot(x, "mk", program.convert(tables[at], np.float32), "xk") for at in (0, 2)]
    program.results += [
        program.convert(x, np.int32) for x in (program.take(tables[1], rows), program.transpose(tables[2], [1, 0]))
    ]
    text = program.text().replace("xi8>", f"x{name}>")
    for flags in [], ["-O0"]:
        results = evaluate(write("program.mlir", text), [x.data, rows.data], *flags)
        for got, wanted in zip(results, program.results, strict=True):
            np.testing.assert_array_equal(got, wanted.data)


def check_on_avx2(program: Narrow, text: str) -> None:
    """Runs LLVM IR that was written for another CPU."""
    write("model.ll", text)
    llvm("llc", "-O1", "-mcpu=x86-64-v3", "-relocation-model=pic", "-filetype=obj", "model.ll", "-o", "model.o")
    run("cc", "-shared", "model.o", "-o", "model.so")

    library, outputs = (
        ctypes.CDLL(str(Path("model.so").absolute())),
        [np.zeros(x.data.shape, x.data.dtype) for x in program.results],
    )
    inputs, scratch = [x.data.copy() for x in program.arguments], mmap.mmap(-1, library.model_scratch_bytes() + 1)
    pointers = [(ctypes.c_void_p * len(group))(*(x.ctypes.data for x in group)) for group in (inputs, outputs)]
    assert library.model_call(*pointers, ctypes.byref(ctypes.c_char.from_buffer(scratch)), None) == 0
    for got, wanted in zip(outputs, program.results, strict=True):
        np.testing.assert_array_equal(got, wanted.data)


VPDPBUSD = """
define internal <8 x i32> @quads(<8 x i32> %sum, <32 x i8> %unsigned, <32 x i8> %signed) {
  %x = zext <32 x i8> %unsigned to <32 x i32>
  %y = sext <32 x i8> %signed to <32 x i32>
  %p = mul <32 x i32> %x, %y
  %s0 = add <8 x i32> %sum, zeroinitializer
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the rest of the code is for AVX2")
def test_vnni_kernels_with_the_instruction_spelled_out() -> None:
    """Neither qemu nor every machine has VNNI."""
    program = Narrow(1)
    for _ in range(6):
        program.results += [program.dot(*program.dot_operands(np.int32)), program.low_bit_dot()]
    module = write("program.mlir", program.text())
    assert "vpdpbusd" in hloc("compile", module, "--cpu", "znver4", "--emit=asm", "-o-").stdout
    hloc("compile", module, "--cpu", "alderlake", "-o", "model.ll")
    text = re.sub(r"declare .*vpdpbusd.*", "", Path("model.ll").read_text())
    text, calls = re.subn(r"@llvm\.x86\.avx512\.vpdpbusd\.256", "@quads", text)
    text += VPDPBUSD
    for at in range(4):
        picks = ", ".join(f"i32 {lane}" for lane in range(at, 32, 4))
        text += f"%t{at} = shufflevector <32 x i32> %p, <32 x i32> %p, <8 x i32> <{picks}>\n"
        text += f"%s{at + 1} = add <8 x i32> %s{at}, %t{at}\n"
    assert calls > 0
    check_on_avx2(program, text + "ret <8 x i32> %s4\n}")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it runs as AVX2")
def test_whole_bytes_at_512_bits_with_the_instructions_in_halves() -> None:
    """For the first CPUs with AVX-512, which have no VNNI."""
    program = bytes_program(13)
    hloc("compile", write("program.mlir", program.text()), "--cpu", "skylake-avx512", "-o", "model.ll")
    empty_asm = r'call <[^>]*> asm (?:sideeffect )?"", "=v,0"\((<[^>]*> [^)]*)\).*'
    text = re.sub(empty_asm, r"freeze \1", Path("model.ll").read_text())
    for name, half, lanes, source, result in [
        ("pmaddubs.w", "ub.sw", 32, "i8", "i16"),
        ("pmaddw.d", "wd", 16, "i16", "i32"),
    ]:
        text = re.sub(rf"declare .*avx512\.{name}.*", "", text)
        text, calls = re.subn(rf"@llvm\.x86\.avx512\.{name}\.512", f"@{name}", text)
        whole, part, sums = f"<{2 * lanes} x {source}>", f"<{lanes} x {source}>", f"<{lanes // 2} x {result}>"
        picks = [f"<{lanes} x i32> <{', '.join(f'i32 {lane + at * lanes}' for lane in range(lanes))}>" for at in (0, 1)]
        text += f"define internal <{lanes} x {result}> @{name}({whole} %x, {whole} %y) {{\n"
        for at in (0, 1):
            text += "".join(f"%{x}{at} = shufflevector {whole} %{x}, {whole} poison, {picks[at]}\n" for x in "xy")
            text += f"%s{at} = call {sums} @llvm.x86.avx2.pmadd.{half}({part} %x{at}, {part} %y{at})\n"
        text += f"%s = shufflevector {sums} %s0, {sums} %s1, {picks[0]}\nret <{lanes} x {result}> %s\n}}\n"
        assert calls > 0
    check_on_avx2(program, text)


@pytest.mark.parametrize("form", ["int4", "w8a8", "w7a7", "w4a8"])
def test_rows_that_are_counted_at_run_time(form: str) -> None:
    """One object must give, at each size, what an object for that size gives."""
    program = Narrow(0)
    weights = program.constant(program.numbers.randn(128, 72).astype(np.float32))
    program.results.append(program.dot(program.leaf([2, 77, 128], np.float32), "mnk", weights, "kx"))
    module = write("program.mlir", program.text().replace("<2x77x", "<?x?x"))
    for shape in [(1, 1), (1, 3), (2, 13), (2, 0)]:
        x, flags = program.numbers.randn(*shape, 128).astype(np.float32), ["--quantize", form]
        [sized] = evaluate(module, [x], *flags, "--shape", "0=1..2x0..77x128", "--guard")
        [fixed] = evaluate(module, [x], *flags)
        np.testing.assert_allclose(sized, fixed, atol=1e-4, strict=True)
