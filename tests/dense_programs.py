"""Builds modules of dots and convolutions among random views and epilogues, with NumPy's results beside them."""

import itertools
import random
from dataclasses import dataclass

import numpy as np
from command import evaluate, write

TYPES = {
    "float16": "f16",
    "float32": "f32",
    "float64": "f64",
    "int8": "i8",
    "uint8": "ui8",
    "int64": "i64",
    "bool": "i1",
    "int32": "i32",
}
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


@dataclass
class Window:
    """A convolution's attributes. Layouts are spelled like "b01f"; `groups` are of features and of the batch."""

    layouts: list
    padding: list
    strides: tuple = (1, 1)
    holes: tuple = (1, 1)
    spacing: tuple = (1, 1)
    reversal: tuple = (False, False)
    groups: tuple = (1, 1)
    precision: str = "DEFAULT"

    def order(self, tensor):
        """The axes of the input, kernel or output, as places in the order with channels first."""
        return [("oi012" if tensor == 1 else "bf012").index(label) for label in self.layouts[tensor]]

    def positions(self, x_shape, w_shape):
        padded = (np.array(x_shape[2:]) - 1) * self.holes + 1 + np.sum(self.padding, 1)
        return (padded - (np.array(w_shape[2:]) - 1) * self.spacing - 1) // self.strides + 1

    def apply(self, x, w):
        x, w = x.transpose(np.argsort(self.order(0))), w.transpose(np.argsort(self.order(1)))
        w = np.flip(w, [2 + axis for axis, flipped in enumerate(self.reversal) if flipped])
        dilated = np.zeros([*x.shape[:2], *((np.array(x.shape[2:]) - 1) * self.holes + 1)], x.dtype)
        dilated[(..., *(slice(None, None, hole) for hole in self.holes))] = x
        padded = np.pad(dilated, np.maximum([(0, 0), (0, 0), *self.padding], 0))
        padded = padded[(..., *(slice(max(-low, 0), high if high < 0 else None) for low, high in self.padding))]
        images = np.stack(
            np.split(padded, self.groups[1], 0) if self.groups[1] > 1 else np.split(padded, self.groups[0], 1)
        )
        kernels, total = np.stack(np.split(w, len(images))), 0
        for tap in np.ndindex(w.shape[2:]):
            spans = zip(np.multiply(tap, self.spacing), self.positions(x.shape, w.shape), self.strides)
            seen = images[(..., *(slice(first, first + (count - 1) * step + 1, step) for first, count, step in spans))]
            total = total + np.einsum("gbi...,goi->bgo...", seen, kernels[(..., *tap)])
        return total.reshape(len(total), -1, *total.shape[3:]).transpose(self.order(2))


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
            return self.transpose(
                self.viewed([shape[order.index(axis)] for axis in range(rank)], dtype, constant), order
            )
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
            room = [self.random.choice([0, 0, 0, 2] if axis else [2]) for axis in range(rank)]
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
        return self.op(
            "broadcast_in_dim", [small], np.broadcast_to(data, shape), f"broadcast_dimensions = {ints(axes)}"
        )

    def long_chain(self, x):
        """Exact, yet costly enough that an epilogue takes several vectors at once."""
        signs = self.argument(self.numbers.choice([-1, 1], x.data.shape).astype(x.data.dtype))
        for name, function in [("divide", np.divide), ("add", np.add)] * 3 + [
            ("multiply", np.multiply),
            ("add", np.add),
        ]:
            x = self.op(name, [x, signs], function(x.data, signs.data))
        return x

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
                mask = self.op(
                    "compare", [a, b], a.data > b.data, "comparison_direction = #stablehlo<comparison_direction GT>"
                )
                x = self.op("select", [mask, x, other], np.where(mask.data, x.data, other.data))
        if x.data.dtype.kind == "f" and self.chance(0.3):
            x = self.long_chain(x)
        if self.chance(0.1):
            x = self.op("convert", [x], x.data.astype(np.float32 if x.data.dtype == np.float64 else np.float64))
        self.results.append(x)

    def dot_operands(self, dtype):
        """Two factors and their axes as letters: a-b are batch axes, k-l are summed, m-n and x-y are free."""
        while True:
            counts = [
                self.random.choice(choices)
                for choices in ([0, 0, 1, 2], [1, 1, 1, 2], [0, 1, 1, 1, 2], [0, 1, 1, 1, 2])
            ]
            batch, summed, rows, columns = (letters[:count] for letters, count in zip(["ab", "kl", "mn", "xy"], counts))
            size = {letter: self.random.choice(SIZES) for letter in batch + summed + rows + columns}
            tensors = [batch + rows + summed, batch + summed + columns, batch + rows + columns]
            work, *volumes = (np.prod([float(size[letter]) for letter in axes]) for axes in [size, *tensors])
            if 600 < work < 2e7 and max(volumes) < 3e5:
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
        """Adds a product to a carry nine times, with one factor that changes its sign from trip to trip."""
        lhs, left, rhs, right = self.dot_operands(dtype)
        outside, self.lines = self.lines, []
        product = self.dot(Tensor("%x", lhs.data), left, rhs, right)
        body, self.lines = self.lines, outside
        start, name = self.leaf(product.data.shape, dtype), f"%v{next(self.names)}"
        first, types = self.constant(np.int32(0)), f"tensor<i32>, {lhs.type}, {start.type}"
        self.lines.append(f"""
            {name}:3 = stablehlo.while(%i = {first.name}, %x = {lhs.name}, %sum = {start.name}) : {types}
            cond {{
              %trips = stablehlo.constant dense<9> : tensor<i32>
              %more = stablehlo.compare LT, %i, %trips : (tensor<i32>, tensor<i32>) -> tensor<i1>
              stablehlo.return %more : tensor<i1>
            }} do {{
              {body[0]}
              %one = stablehlo.constant dense<1> : tensor<i32>
              %next = stablehlo.add %i, %one : tensor<i32>
              %opposite = stablehlo.negate %x : {lhs.type}
              %total = stablehlo.add %sum, {product.name} : {start.type}
              stablehlo.return %next, %opposite, %total : {types}
            }}""")
        return Tensor(f"{name}#2", start.data + product.data)

    def layout(self, major, minor, rank):
        """Channels last, channels first, spatial axes first, or any order."""
        spatial = "012"[:rank]
        anyhow = "".join(self.shuffled(major + minor + spatial))
        return self.random.choice([major + spatial + minor, major + minor + spatial, spatial + minor + major, anyhow])

    def random_convolution(self, dtype):
        pick, rank = self.random.choice, self.random.choice([1, 2, 2, 2, 3])

        def each(*choices):
            return [pick(choices) for _ in range(rank)]

        while True:
            groups = pick([(1, 1), (1, 1), (1, 1), (2, 1), (19, 1), (32, 1), (1, 3), (1, 17)])
            widths = [1, 1, 2] if np.prod(groups) > 3 else SIZES[:19]
            batch, channels, filters = pick([1, 1, 2, 3, 17]), pick(widths), pick(widths)
            x_shape = [batch * groups[1], channels * groups[0], *each(1, 4, 7, 8, 9, 14, 19, 33)]
            w_shape = [filters * groups[0] * groups[1], channels, *each(1, 2, 3, 3, 3, 5, 7, 14)]
            window = Window(
                layouts=[self.layout(*pair, rank) for pair in ("bf", "oi", "bf")],
                padding=list(zip(each(0, 0, 1, 1, 2, 4, -1), each(0, 0, 1, 1, 3, -1))),
                strides=each(1, 1, 1, 2, 3),
                holes=each(1, 2, 2, 3) if self.chance(0.3) else each(1),
                spacing=each(1, 1, 1, 2),
                reversal=each(False, False, True),
                groups=groups,
                precision="HIGHEST",  # Winograd's fractions would round.
            )
            positions = window.positions(x_shape, w_shape)
            outputs = np.prod([batch, w_shape[0], *positions])
            volume = max(outputs, np.prod([*x_shape, *window.holes]))
            work, taps = outputs * np.prod(w_shape[1:]), np.prod(w_shape[2:])
            if min(positions) > 0 and 600 < work < 1e7 and volume < 3e5 and taps < 300:
                break
        x = self.viewed([x_shape[axis] for axis in window.order(0)], dtype)
        return self.convolution(x, self.viewed([w_shape[axis] for axis in window.order(1)], dtype, 0.3), window)

    def convolution(self, x, w, window):
        layouts = [f"[{', '.join(layout)}]" for layout in window.layouts]
        precision, reversal = f"#stablehlo<precision {window.precision}>", ", ".join(map(str, window.reversal)).lower()
        attributes = f"""dimension_numbers = #stablehlo.conv<{layouts[0]}x{layouts[1]}->{layouts[2]}>,
            window_strides = {ints(window.strides)}, window_reversal = array<i1: {reversal}>,
            precision_config = [{precision}, {precision}],
            lhs_dilation = {ints(window.holes)}, rhs_dilation = {ints(window.spacing)},
            padding = dense<{list(map(list, window.padding))}> : tensor<{len(window.padding)}x2xi64>,
            feature_group_count = {window.groups[0]} : i64, batch_group_count = {window.groups[1]} : i64"""
        return self.op("convolution", [x, w], window.apply(x.data, w.data), attributes)

    def text(self):
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.arguments)
        names, types = ", ".join(x.name for x in self.results), ", ".join(x.type for x in self.results)
        return "\n".join(
            [f"func.func @main({arguments}) -> ({types}) {{", *self.lines, f"return {names} : {types}", "}"]
        )

    def run(self, *flags):
        return evaluate(write("program.mlir", self.text()), [x.data for x in self.arguments], *flags)

    def check(self, *flags, tolerance=0.0):
        """The tolerance is relative to the largest finite element."""
        for got, want in zip(self.run(*flags), self.results, strict=True):
            largest = np.abs(want.data[np.isfinite(want.data)]).max(initial=0)
            np.testing.assert_allclose(got, want.data, 0, tolerance * largest, err_msg=want.name, strict=True)
