"""Random dots and convolutions with awkward shapes, views and epilogues, against NumPy.

The data are small integers, so every sum is exact in any order and results must be equal.
`HLOC_SEEDS=100:200` runs other seeds.
"""

import itertools
import os
import platform
import random
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

HLOC = os.environ.get("HLOC", "target/debug/hloc")
SEEDS = range(*map(int, os.environ.get("HLOC_SEEDS", "0:6").split(":")))
CPUS = ["native", "native", "x86-64"] if platform.machine() == "x86_64" else ["native"]
TYPES = {"float16": "f16", "float32": "f32", "float64": "f64", "int8": "i8", "bool": "i1", "int32": "i32"}
SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 24, 25, 31, 33, 49, 64, 65, 97, 130, 257, 700, 1301]


@dataclass
class Tensor:
    name: str
    data: np.ndarray

    @property
    def type(self):
        return type_of(self.data)


def type_of(data):
    return f"tensor<{''.join(f'{size}x' for size in data.shape)}{TYPES[data.dtype.name]}>"


def ints(values):
    return f"array<i64: {', '.join(map(str, values))}>" if len(values) else "array<i64>"


class Program:
    """Builds a module and its expected results side by side."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.RandomState(seed)
        self.arguments, self.lines, self.results, self.names = [], [], [], itertools.count()

    def chance(self, probability):
        return self.random.random() < probability

    def shuffled(self, items):
        return self.random.sample(list(items), len(items))

    def op(self, name, operands, data, attributes=""):
        result = Tensor(f"%v{next(self.names)}", np.asarray(data))
        names, types = ", ".join(x.name for x in operands), ", ".join(x.type for x in operands)
        self.lines.append(f'{result.name} = "stablehlo.{name}"({names}) {{{attributes}}} : ({types}) -> {result.type}')
        return result

    def constant(self, data):
        return self.op("constant", [], data, f'value = dense<"0x{data.tobytes().hex()}"> : {type_of(data)}')

    def argument(self, data):
        self.arguments.append(Tensor(f"%a{len(self.arguments)}", data))
        return self.arguments[-1]

    def leaf(self, shape, dtype, constant=0.0):
        data = np.asarray(self.numbers.randint(-3, 4, shape), dtype)
        return self.constant(data) if data.size < 100_000 and self.chance(constant) else self.argument(data)

    def transpose(self, x, order):
        return self.op("transpose", [x], x.data.transpose(order), f"permutation = {ints(order)}")

    def reverse(self, x):
        axes = [axis for axis in range(x.data.ndim) if self.chance(0.5)]
        return self.op("reverse", [x], np.flip(x.data, axes), f"dimensions = {ints(axes)}")

    def viewed(self, shape, dtype, constant=0.0):
        """A tensor of this shape behind a random chain of views."""
        rank = len(shape)
        step = self.random.choice(["transpose", "reshape", "slice", "reverse", "convert", "dynamic", *[None] * 6])
        if step == "transpose":
            order = self.shuffled(range(rank))
            return self.transpose(self.viewed([shape[order.index(axis)] for axis in range(rank)], dtype, constant), order)
        if step == "reshape":
            x = self.viewed(self.shuffled(shape), dtype, constant)
            return self.op("reshape", [x], x.data.reshape(shape))
        if step == "reverse":
            return self.reverse(self.viewed(shape, dtype, constant))
        if step == "convert" and np.dtype(dtype).itemsize > 2:
            x = self.viewed(shape, self.random.choice([np.float16, np.int8]), constant)
            return self.op("convert", [x], x.data.astype(dtype))
        if step == "slice" and 0 < rank and np.prod(shape) < 100_000:
            starts, steps = ([self.random.choice(choices) for _ in shape] for choices in ([0, 0, 1, 3], [1, 1, 1, 2]))
            limits = [start + (size - 1) * step + 1 for start, size, step in zip(starts, shape, steps)]
            x = self.viewed([limit + self.random.randrange(2) for limit in limits], dtype, constant)
            attributes = f"start_indices = {ints(starts)}, limit_indices = {ints(limits)}, strides = {ints(steps)}"
            return self.op("slice", [x], x.data[tuple(map(slice, starts, limits, steps))], attributes)
        if step == "dynamic" and 0 < rank and np.prod(shape) < 100_000:
            room = [self.random.choice([0, 0, 2]) for _ in shape]
            x = self.viewed([size + extra for size, extra in zip(shape, room)], dtype, constant)
            starts = [self.argument(np.array(self.random.randrange(-2, 5), np.int32)) for _ in shape]
            clamped = [int(np.clip(start.data, 0, extra)) for start, extra in zip(starts, room)]
            window = tuple(slice(start, start + size) for start, size in zip(clamped, shape))
            return self.op("dynamic_slice", [x, *starts], x.data[window], f"slice_sizes = {ints(shape)}")
        return self.leaf(shape, dtype, constant)

    def beside(self, x):
        """An operand for an elementwise op on `x`, often a broadcast one."""
        shape = x.data.shape
        axes = [axis for axis in range(len(shape)) if self.chance(0.6)]
        small = self.viewed([shape[axis] for axis in axes], x.data.dtype, constant=0.2)
        data = small.data.reshape([size if axis in axes else 1 for axis, size in enumerate(shape)])
        return self.op("broadcast_in_dim", [small], np.broadcast_to(data, shape), f"broadcast_dimensions = {ints(axes)}")

    def finish(self, x):
        """Returns `x` after a random epilogue, and at times a value from the middle of it."""
        binary = {"add": np.add, "subtract": np.subtract, "maximum": np.maximum}
        for _ in range(self.random.choice([0, 0, 1, 1, 2, 3, 5])):
            if self.chance(0.15):
                self.results.append(x)
            step = self.random.choice(["add", "add", "subtract", "maximum", "transpose", "reshape", "reverse", "mask"])
            if step in binary:
                pair = self.shuffled([x, self.beside(x)])
                x = self.op(step, pair, binary[step](pair[0].data, pair[1].data))
            elif step == "transpose":
                x = self.transpose(x, self.shuffled(range(x.data.ndim)))
            elif step == "reshape":
                x = self.op("reshape", [x], x.data.reshape(self.shuffled(x.data.shape)))
            elif step == "reverse":
                x = self.reverse(x)
            else:
                a, b, other = self.random.choice([x, self.beside(x)]), self.beside(x), self.beside(x)
                mask = self.op("compare", [a, b], a.data > b.data, "comparison_direction = #stablehlo<comparison_direction GT>")
                x = self.op("select", [mask, x, other], np.where(mask.data, x.data, other.data))
        if self.chance(0.1):
            x = self.op("convert", [x], x.data.astype(np.float32 if x.data.dtype == np.float64 else np.float64))
        self.results.append(x)

    def dot_operands(self, dtype):
        """Two factors and their axes as letters: a-b are batch axes, k-l are summed, m-n and x-y are free."""
        while True:
            counts = [self.random.choice(choices) for choices in ([0, 0, 1, 2], [1, 1, 1, 2], [0, 1, 1, 1, 2], [0, 1, 1, 1, 2])]
            batch, summed, rows, columns = (letters[:count] for letters, count in zip(["ab", "kl", "mn", "xy"], counts))
            size = {letter: self.random.choice(SIZES) for letter in batch + summed + rows + columns}
            volume = lambda letters, size=size: np.prod([float(size[letter]) for letter in letters])
            tensors = [batch + rows + summed, batch + summed + columns, batch + rows + columns]
            if 600 < volume(size) < 2e7 and max(map(volume, tensors)) < 3e5:
                break
        left, right = ("".join(self.shuffled(axes)) if self.chance(0.6) else axes for axes in tensors[:2])
        lhs, rhs = (self.viewed([size[letter] for letter in axes], dtype, constant=0.2) for axes in (left, right))
        return lhs, left, rhs, right

    def dot(self, lhs, left, rhs, right):
        batch, summed = ([letter for letter in letters if letter in left] for letters in ("ab", "kl"))
        kept = batch + [letter for letter in left + right if letter in "mnxy"]
        fields = [
            f"{side}_{role}_dimensions = {[axes.index(letter) for letter in letters]}"
            for role, letters in (("batching", batch), ("contracting", summed))
            for side, axes in (("lhs", left), ("rhs", right))
            if letters
        ]
        data = np.einsum(f"{left},{right}->{''.join(kept)}", lhs.data, rhs.data, optimize=True)
        return self.op("dot_general", [lhs, rhs], data, f"dot_dimension_numbers = #stablehlo.dot<{', '.join(fields)}>")

    def dot_in_loop(self, dtype):
        """Adds a product to a carry three times, with one factor that changes from trip to trip."""
        lhs, left, rhs, right = self.dot_operands(dtype)
        outside, self.lines = self.lines, []
        product = self.dot(Tensor("%x", lhs.data), left, rhs, right)
        body, self.lines = self.lines, outside
        start, name = self.leaf(product.data.shape, dtype), f"%v{next(self.names)}"
        self.lines.append(f"""{name}_0 = stablehlo.constant dense<0> : tensor<i32>
            {name}:3 = stablehlo.while(%i = {name}_0, %x = {lhs.name}, %sum = {start.name}) : tensor<i32>, {lhs.type}, {start.type}
            cond {{
              %trips = stablehlo.constant dense<3> : tensor<i32>
              %more = stablehlo.compare LT, %i, %trips : (tensor<i32>, tensor<i32>) -> tensor<i1>
              stablehlo.return %more : tensor<i1>
            }} do {{
              {body[0]}
              %one = stablehlo.constant dense<1> : tensor<i32>
              %next = stablehlo.add %i, %one : tensor<i32>
              %twice = stablehlo.add %x, %x : {lhs.type}
              %total = stablehlo.add %sum, {product.name} : {start.type}
              stablehlo.return %next, %twice, %total : tensor<i32>, {lhs.type}, {start.type}
            }}""".replace(f"{name}_0", f"%zero{name[2:]}"))
        return Tensor(f"{name}#2", start.data + 7 * product.data)

    def laid_out(self, labels):
        """An order for `[major, minor, spatial...]`: channels last, channels first, or any."""
        orders = [[labels[0], *labels[2:], labels[1]], labels, [*labels[2:], labels[1], labels[0]], self.shuffled(labels)]
        order = self.random.choice(orders)
        return [labels.index(label) for label in order], f"[{', '.join(order)}]"

    def convolution(self, dtype):
        pick = self.random.choice
        while True:
            rank = pick([1, 2, 2, 2, 3])
            each = lambda choices, rank=rank: [pick(choices) for _ in range(rank)]
            image, taps = each([1, 4, 7, 8, 9, 14, 19, 33]), each([1, 2, 3, 3, 3, 5, 7, 14])
            strides, holes, spacing = each([1, 1, 1, 2, 3]), each(pick([[1], [1], [1, 2, 2, 3]])), each([1, 1, 1, 2])
            padding = list(zip(each([0, 0, 1, 1, 2, 4, -1]), each([0, 0, 1, 1, 3, -1])))
            feature_groups, batch_groups = pick([(1, 1), (1, 1), (1, 1), (2, 1), (19, 1), (32, 1), (1, 3), (1, 17)])
            grouped = feature_groups * batch_groups > 3
            batch, channels, filters = pick([1, 1, 2, 3, 17]), *(pick([1, 1, 2] if grouped else SIZES[:19]) for _ in "io")
            padded = [(size - 1) * hole + 1 + low + high for size, hole, (low, high) in zip(image, holes, padding)]
            positions = [(size - (n - 1) * gap - 1) // step + 1 for size, n, gap, step in zip(padded, taps, spacing, strides)]
            work = np.prod([batch, channels, filters, feature_groups, batch_groups, *positions, *taps])
            volume = np.prod([batch, max(channels, filters), feature_groups, batch_groups, *padded])
            if min(positions) > 0 and 600 < work < 1e7 and volume < 3e5 and np.prod(taps) < 300:
                break
        spatial, reversal = list(map(str, range(rank))), each([False, False, True])
        (x_order, x_text), (w_order, w_text), (y_order, y_text) = (self.laid_out([*pair, *spatial]) for pair in ("bf", "oi", "bf"))
        x_shape = [batch * batch_groups, channels * feature_groups, *image]
        w_shape = [filters * feature_groups * batch_groups, channels, *taps]
        x = self.viewed([x_shape[axis] for axis in x_order], dtype)
        w = self.viewed([w_shape[axis] for axis in w_order], dtype, constant=0.3)

        kernel = np.flip(w.data.transpose(np.argsort(w_order)), [2 + axis for axis in range(rank) if reversal[axis]])
        data = dilate_and_pad(x.data.transpose(np.argsort(x_order)), holes, padding)
        groups = np.split(data, batch_groups, 0) if batch_groups > 1 else np.split(data, feature_groups, 1)
        parts = [correlate(*pair, positions, strides, spacing) for pair in zip(groups, np.split(kernel, len(groups)))]
        attributes = f"""dimension_numbers = #stablehlo.conv<{x_text}x{w_text}->{y_text}>,
            window_strides = {ints(strides)}, lhs_dilation = {ints(holes)}, rhs_dilation = {ints(spacing)},
            padding = dense<{list(map(list, padding))}> : tensor<{rank}x2xi64>,
            window_reversal = array<i1: {", ".join(map(str, reversal)).lower()}>,
            feature_group_count = {feature_groups} : i64, batch_group_count = {batch_groups} : i64"""
        return self.op("convolution", [x, w], np.concatenate(parts, 1).transpose(y_order), attributes)

    def text(self):
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.arguments)
        names, types = ", ".join(x.name for x in self.results), ", ".join(x.type for x in self.results)
        return "\n".join([f"func.func @main({arguments}) -> ({types}) {{", *self.lines, f"return {names} : {types}", "}"])

    def run(self, folder: Path, *flags):
        (folder / "program.mlir").write_text(self.text())
        np.savez(folder / "inputs.npz", *(x.data for x in self.arguments))
        files = [folder / "program.mlir", "--input", folder / "inputs.npz", "--output", folder / "outputs.npz"]
        subprocess.run([HLOC, "run", *files, *flags, *os.environ.get("HLOC_FLAGS", "").split()], check=True, timeout=60)
        with np.load(folder / "outputs.npz") as outputs:
            return [outputs[name] for name in outputs.files]

    def check(self, folder: Path, *flags):
        for got, want in zip(self.run(folder, *flags), self.results, strict=True):
            np.testing.assert_array_equal(got, want.data, err_msg=f"{want.name} in {folder}", strict=True)


def dilate_and_pad(x, holes, padding):
    dilated = np.zeros([*x.shape[:2], *((size - 1) * hole + 1 for size, hole in zip(x.shape[2:], holes))], x.dtype)
    dilated[(..., *(slice(None, None, hole) for hole in holes))] = x
    padded = np.pad(dilated, [(0, 0), (0, 0), *((max(low, 0), max(high, 0)) for low, high in padding)])
    return padded[(..., *(slice(max(-low, 0), high if high < 0 else None) for low, high in padding))]


def correlate(x, kernel, positions, strides, spacing):
    """Both with channels first."""
    total = 0
    for tap in np.ndindex(kernel.shape[2:]):
        spans = zip(tap, spacing, positions, strides)
        window = x[(..., *(slice(t * gap, t * gap + (n - 1) * step + 1, step) for t, gap, n, step in spans))]
        total = total + np.einsum("bi...,oi->bo...", window, kernel[(..., *tap)])
    return total


def flags_for(seed):
    return ["--threads", str(1 + seed % 2 * 2), *([] if "HLOC_FLAGS" in os.environ else ["--cpu", CPUS[seed % len(CPUS)]])]


@pytest.mark.parametrize("seed", SEEDS)
def test_dots(seed, tmp_path):
    program = Program(seed)
    for dtype in [np.float32, np.float32, np.float64] * 4:
        program.finish(program.dot(*program.dot_operands(dtype)))
    for dtype in [np.float32, np.float64]:
        program.finish(program.dot_in_loop(dtype))
    program.check(tmp_path, *flags_for(seed))


@pytest.mark.parametrize("seed", SEEDS)
def test_convolutions(seed, tmp_path):
    program = Program(seed)
    for dtype in [np.float32, np.float32, np.float64] * 3:
        program.finish(program.convolution(dtype))
    program.check(tmp_path, *flags_for(seed))


def test_rounding_does_not_depend_on_threads(tmp_path):
    program = Program(0)
    for rows, depth, columns in [(150, 1100, 210), (1, 900, 700), (900, 700, 1), (9, 40_000, 20)]:
        lhs, rhs = (program.argument(program.numbers.randn(*shape).astype(np.float32)) for shape in [(rows, depth), (depth, columns)])
        program.results.append(program.dot(lhs, "mk", rhs, "kx"))
    alone = program.run(tmp_path, "--threads", "1", "--max-threads", "1")
    for got, same, want in zip(program.run(tmp_path, "--threads", "5"), alone, program.results, strict=True):
        np.testing.assert_array_equal(got, same)
        np.testing.assert_allclose(got, want.data, atol=1e-5 * np.abs(want.data).max())
