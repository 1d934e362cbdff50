"""Elementwise ops against NumPy: errors in ulps, special values, and the cases that would trap in C."""

import math
import platform

import numpy as np
import pytest
from calls import Program
from command import evaluate, hloc, write

WIDE = np.longdouble
SPECIAL = [0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 3.0, -3.0, 0.5, -0.5, 8.0, np.inf, -np.inf, np.nan]
# Without FMA, F16C or a rounding instruction, the other half of the code runs.
CPUS = ["native", "x86-64"] if platform.machine() == "x86_64" else ["native"]

# The op, its reference, and the most ulps of error that the manual allows.
UNARY = [
    ("stablehlo.exponential", np.exp, 1.5),
    ("stablehlo.exp2", np.exp2, 1.5),
    ("stablehlo.exponential_minus_one", np.expm1, 2),
    ("stablehlo.log", np.log, 1),
    ("stablehlo.log2", np.log2, 1),
    ("stablehlo.log_plus_one", np.log1p, 1),
    ("stablehlo.tanh", np.tanh, 3),
    ("stablehlo.logistic", lambda x: 1 / (1 + np.exp(-x)), 3),
    ("stablehlo.sine", np.sin, 2),
    ("stablehlo.cosine", np.cos, 2),
    ("stablehlo.tan", np.tan, 3),
    ("stablehlo.cbrt", np.cbrt, 1),
    ("stablehlo.rsqrt", lambda x: 1 / np.sqrt(x), 1.5),
    ("chlo.erf", lambda x: np.vectorize(math.erf)(x.astype(np.float64)), 2),
    ("stablehlo.round_nearest_even", np.rint, 0),
    ("stablehlo.round_nearest_afz", lambda x: np.copysign(np.trunc(x) + np.trunc(2 * np.modf(x)[0]), x), 0),
    ("stablehlo.sign", lambda x: np.copysign(np.sign(x), x), 0),
]
BINARY = [
    ("stablehlo.power", np.power, 1.5),
    ("stablehlo.atan2", np.arctan2, 2),
    ("stablehlo.maximum", lambda x, y: np.where(x == y, np.where(np.signbit(x), y, x), np.maximum(x, y)), 0),
    ("stablehlo.minimum", lambda x, y: np.where(x == y, np.where(np.signbit(x), x, y), np.minimum(x, y)), 0),
]


def samples(dtype, count, seed=0):
    """Every binade, the working range, the edges of overflow, and the neighbours of multiples of pi/2."""
    random, info = np.random.default_rng(seed), np.finfo(dtype)
    anywhere = np.frombuffer(random.bytes(count * info.bits // 8), dtype)
    ranges = [random.uniform(-limit, limit, count) for limit in (1.2, 7, 1.1 * np.log(info.max), 1.1 * info.maxexp)]
    near_one = 1 + random.normal(size=count) * 10.0 ** random.uniform(-8, -1, count)
    quadrants = np.round(10.0 ** random.uniform(0, 10, count)) * (np.pi / 2)
    edges = [info.max, -info.max, info.tiny, info.smallest_subnormal, -info.smallest_subnormal]
    return np.concatenate([anywhere[np.isfinite(anywhere)], *ranges, near_one, quadrants, edges, SPECIAL], dtype=dtype)


def ulps(got, exact):
    """Infinite where a NaN, an infinity or the sign of a zero is wrong."""
    rounded = exact.astype(got.dtype)
    spacing = np.spacing(np.minimum(np.abs(rounded), np.finfo(got.dtype).max / 2) * got.dtype.type(1))
    error = np.abs(got.astype(WIDE) - exact) / np.where(
        np.abs(rounded) > np.finfo(got.dtype).max / 2, 2 * spacing, spacing
    )
    same = (got == rounded) & (np.signbit(got) == np.signbit(rounded)) | np.isnan(got) & np.isnan(rounded)
    return np.where(np.isfinite(rounded) & (exact != 0), np.nan_to_num(error, nan=np.inf), np.where(same, 0, np.inf))


def errors(dtype, cpu, count):
    """For each op: its bound, its worst error, and where that is."""
    x, random = samples(dtype, count), np.random.default_rng(1)
    grid = [axis.ravel() for axis in np.meshgrid(SPECIAL, SPECIAL)]
    bases = np.abs(x)
    reach = np.nan_to_num(random.uniform(-1, 1, len(x)) * np.log(np.finfo(dtype).max) / np.log(bases))
    left = np.concatenate([grid[0], x, bases, x], dtype=dtype)
    right = np.concatenate([grid[1], random.permutation(x), reach, random.integers(-9, 9, len(x))], dtype=dtype)
    program = Program()
    cases = [(*case, [x]) for case in UNARY] + [(*case, [left, right]) for case in BINARY]
    for name, _, _, operands in cases:
        program.call(name, operands, operands[:1])
    for (name, reference, bound, operands), [got] in zip(cases, program.run("--cpu", cpu)):
        exact = reference(*(operand.astype(WIDE) for operand in operands))
        error = ulps(got, exact)
        if name == "stablehlo.logistic":
            error[(exact < np.finfo(dtype).tiny) & (got == 0)] = 0
        yield name, bound, float(error.max()), [operand[error.argmax()] for operand in operands]


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_accuracy(dtype, cpu):
    if np.finfo(WIDE).nmant <= np.finfo(dtype).nmant:
        pytest.skip("NumPy has no wider float on this architecture to be the reference")
    with np.errstate(all="ignore"):
        assert [case for case in errors(dtype, cpu, 3000) if case[2] > case[1]] == []


def test_scalars_and_vectors_agree_to_the_bit():
    x, program = np.linspace(0.1, 40, 19), Program()
    for name, _, _ in UNARY[:14]:
        for operand in (x, x[7:8].reshape(())):
            program.call(name, [operand], [operand])
    results = program.run()
    assert [vector[7] for [vector] in results[::2]] == [scalar for [scalar] in results[1::2]]


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(("name", "reference", "bound"), [case for case in BINARY if case[0] != "stablehlo.atan2"])
def test_a_constant_operand_keeps_the_special_cases(cpu, name, reference, bound):
    x, ty = np.array([*SPECIAL, 0.3, 1e-40, -7.7, 1e30] * 2, np.float32), "tensor<36xf32>"
    constants = np.array(SPECIAL, np.float32)
    lines = [
        f"%c{at} = stablehlo.constant dense<0x{bits:08X}> : {ty}\n%y{at} = {name} %x, %c{at} : {ty}\n"
        for at, bits in enumerate(constants.view(np.uint32))
    ]
    names, types = ", ".join(f"%y{at}" for at in range(len(lines))), ", ".join([ty] * len(lines))
    text = f"func.func @main(%x: {ty}) -> ({types}) {{\n{''.join(lines)}return {names} : {types}\n}}"
    for constant, got in zip(constants, evaluate(write("program.mlir", text), [x], "--cpu", cpu), strict=True):
        with np.errstate(all="ignore"):
            exact = reference(x.astype(np.float64), np.full(36, constant, np.float64))
            assert ulps(got, exact).max() <= bound, constant


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(("dtype", "element"), [(np.float32, "f32"), (np.float64, "f64")])
def test_an_exponential_has_the_same_bits_where_its_argument_is_bounded(cpu, dtype, element):
    x = np.concatenate([SPECIAL, np.linspace(-800, 800, 6001), np.linspace(-30, 30, 6001)]).astype(dtype)
    ty = f"tensor<{len(x)}x{element}>"
    text = f"""func.func @main(%x: {ty}) -> ({", ".join([ty] * 8)}) {{
      %limit = stablehlo.constant dense<10.5> : {ty}
      %size = stablehlo.abs %x : {ty}
      %clipped = stablehlo.minimum %size, %limit : {ty}
      %squares = stablehlo.multiply %clipped, %clipped : {ty}
      %a0 = stablehlo.negate %size : {ty}
      %a1 = stablehlo.negate %squares : {ty}
      %a2 = stablehlo.subtract %clipped, %limit : {ty}
      %a3 = stablehlo.add %squares, %limit : {ty}
      {" ".join(f"%y{at} = stablehlo.exponential %a{at} : {ty}" for at in range(4))}
      return %a0, %a1, %a2, %a3, %y0, %y1, %y2, %y3 : {", ".join([ty] * 8)}
    }}"""
    results, plain = evaluate(write("program.mlir", text), [x], "--cpu", cpu), Program()
    for argument in results[:4]:
        plain.call("stablehlo.exponential", [argument], [argument])
    for got, [wanted] in zip(results[4:], plain.run("--cpu", cpu), strict=True):
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(("dtype", "element", "count"), [(np.float32, "f32", 1003), (np.float64, "f64", 333)])
def test_a_long_chain_that_is_cut_gives_the_bits_of_its_steps(cpu, dtype, element, count):
    """The first result takes the place of the argument, which the second still reads."""
    x, ty = np.random.default_rng(0).normal(0, 2, count).astype(dtype), f"tensor<{count}x{element}>"
    steps = ["exponential", "log_plus_one", "tanh", "exponential_minus_one", "logistic"]
    lines = "\n".join(f"%y{at + 1} = stablehlo.{step} %y{at} : {ty}" for at, step in enumerate(steps))
    text = f"""func.func @main(%y0: {ty} {{tf.aliasing_output = 0 : i32}}) -> ({ty}, {ty}) {{
      {lines}
      %less = stablehlo.compare LT, %y1, %y2 : ({ty}, {ty}) -> tensor<{count}xi1>
      %greater = stablehlo.not %less : tensor<{count}xi1>
      %chosen = stablehlo.select %greater, %y0, %y5 : tensor<{count}xi1>, {ty}
      return %y5, %chosen : {ty}, {ty}
    }}"""
    module, wanted = write("program.mlir", text), [x]
    for step in steps:
        single = Program()
        single.call(f"stablehlo.{step}", wanted[-1:], [x])
        wanted += single.run("--cpu", cpu, "-O0")[0]
    last, chosen = evaluate(module, [x], "--cpu", cpu, "--guard")
    np.testing.assert_array_equal(last, wanted[5])
    np.testing.assert_array_equal(chosen, np.where(wanted[1] < wanted[2], wanted[5], x))
    assert "cut a long chain" in hloc("compile", module, "--cpu", cpu, "-o", "program.o", "-vvv").stderr


def wrapped(value, dtype):
    return np.array(value % 2**64, np.uint64).astype(dtype)


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int32, np.int64, np.uint64])
def test_integer_edges(dtype):
    info = np.iinfo(dtype)
    values = sorted(
        {int(wrapped(v, dtype)) for v in (0, 1, 2, 3, -1, -3, info.bits - 1, info.bits, info.min, info.max)}
    )
    pairs, span = [(x, y) for x in values for y in values], 2**info.bits

    def quotient(x, y):
        return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)

    references = {
        "divide": lambda x, y: quotient(x, y) if y else -1,
        "remainder": lambda x, y: x - y * quotient(x, y) if y else x,
        "shift_left": lambda x, y: x << y if 0 <= y < info.bits else 0,
        "shift_right_logical": lambda x, y: x % span >> y if 0 <= y < info.bits else 0,
        "shift_right_arithmetic": lambda x, y: (x + span // 2) % span - span // 2 >> min(y % span, info.bits),
        "power": lambda x, y: pow(x, y, span) if y >= 0 else x ** (y % 2) if abs(x) == 1 else 0,
    }
    operands, program = [np.array(column, dtype) for column in zip(*pairs)], Program()
    for name in references:
        program.call(f"stablehlo.{name}", operands, operands[:1])
    for (name, reference), [got] in zip(references.items(), program.run()):
        np.testing.assert_array_equal(got, [wrapped(reference(x, y), dtype) for x, y in pairs], name)


@pytest.mark.parametrize("cpu", CPUS)
def test_conversions(cpu):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = halves[:0x7C00].astype(np.float64)
    ties = (finite + np.append(finite[1:], 65536)) / 2
    doubles = np.concatenate([ties, -np.nextafter(ties, 0), np.nextafter(ties, np.inf), [1e300], SPECIAL])
    reals = np.array([*SPECIAL, 1e30, -1e30, 127.5, 255.9, -128.9, 2.0**31, -(2.0**31), 2.0**32, 2.0**63, 2.0**64])
    with np.errstate(all="ignore"):
        cases = [(halves, halves.astype(np.float32)), (doubles, doubles.astype(np.float16))]
    for source in (reals, reals.astype(np.float32)):
        for info in map(np.iinfo, (np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64)):
            saturated = [0 if math.isnan(v) else int(min(max(v, info.min), info.max)) for v in source.tolist()]
            cases.append((source, np.array(saturated, info.dtype)))
    program = Program()
    for source, want in cases:
        program.call("stablehlo.convert", [source], [want])
    for (_, want), [got] in zip(cases, program.run("--cpu", cpu)):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(("dtype", "name"), [(np.float32, "f32"), (np.float64, "f64")])
@pytest.mark.usefixtures("in_empty_folder")
def test_rounding_into_small_integers(cpu, dtype, name):
    targets = {"i8": np.int8, "ui8": np.uint8, "i16": np.int16, "ui16": np.uint16}
    ties = (np.add.outer([0, 128, -128, 256, 32768, -32768, 65536], np.arange(-3, 3)) + 0.5).astype(dtype).ravel()
    x = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties), [*SPECIAL, 3e7, -1e30]]).astype(
        dtype
    )
    for target, info in zip(targets, map(np.iinfo, targets.values())):
        source, to = (f"tensor<{len(x)}x{element}>" for element in (name, target))
        module = f"""
        func.func @main(%x: {source}) -> {to} {{
          %0 = stablehlo.round_nearest_even %x : {source}
          %1 = stablehlo.convert %0 : ({source}) -> {to}
          return %1 : {to}
        }}"""
        [got] = evaluate(write("f.mlir", module), [x], "--cpu", cpu)
        np.testing.assert_array_equal(got, np.nan_to_num(np.rint(x)).clip(info.min, info.max))


@pytest.mark.parametrize(("dtype", "name"), [(np.float32, "f32"), (np.float64, "f64")])
@pytest.mark.parametrize("start", [-np.inf, 0.25, -np.nan])
@pytest.mark.usefixtures("in_empty_folder")
def test_the_largest_magnitude_keeps_nan_and_infinity(dtype, name, start):
    rows, length = len(SPECIAL) + 2, 77
    x = np.zeros((rows, length), dtype)
    x[:, ::2] = -0.0
    x[np.arange(rows), np.arange(rows) * 5] = [*SPECIAL, -np.nan, -np.finfo(dtype).smallest_subnormal]
    whole, each = f"tensor<{rows}x{length}x{name}>", f"tensor<{rows}x{name}>"
    module = f"""
    func.func @main(%x: {whole}, %start: tensor<{name}>) -> {each} {{
      %0 = stablehlo.abs %x : {whole}
      %1 = stablehlo.reduce(%0 init: %start) applies stablehlo.maximum across dimensions = [1]
        : ({whole}, tensor<{name}>) -> {each}
      return %1 : {each}
    }}"""
    [got] = evaluate(write("f.mlir", module), [x, np.array(start, dtype)])
    np.testing.assert_array_equal(got, np.abs(x).max(1, initial=start))
    assert not np.signbit(got[~np.isnan(got)]).any()
