"""Builds random programs on arrays with two symbolic sizes. An axis is a number, or a name for a size at run time."""

import itertools
import random
from dataclasses import dataclass

import numpy as np
from random_programs import ints

SCALAR = "tensor<f64>"
STARTS = {"add": "0.0", "maximum": "0xFFF0000000000000", "minimum": "0x7FF0000000000000"}


@dataclass(frozen=True)
class Array:
    name: str
    axes: tuple

    @property
    def type(self):
        return "tensor<" + "".join("?x" if isinstance(axis, str) else f"{axis}x" for axis in self.axes) + "f64>"


class SizedProgram:
    def __init__(self, seed, steps=12):
        self.random, self.names = random.Random(seed), itertools.count()
        self.bounds = {name: self.random.choice([3, 9, 20, 37]) for name in "ab"}
        width = self.random.choice([2, 5, 16])
        self.inputs = [Array(f"%arg{i}", axes) for i, axes in enumerate([("a", width), ("b", width), ("a", "b")])]
        self.lines, self.pool = [], list(self.inputs)
        moves = [self.combine, self.transpose, self.reduce, self.dot, self.dot, self.join, self.pad, self.reverse]
        moves += [self.sort, self.window, self.spread, self.flatten, self.count, self.halve, self.loop]
        while len(self.pool) < len(self.inputs) + steps:
            x = self.pool[-1 - min(int(self.random.expovariate(0.5)), len(self.pool) - 1)]
            x = x if x.axes else self.random.choice(self.inputs)
            if made := self.random.choice(moves)(x, self.random.randrange(len(x.axes))):
                self.pool.append(made)
        sums = [self.fold(self.squash(x), "add", range(len(x.axes))) for x in self.pool[-4:]]
        total = sums[0]
        for x in sums[1:]:
            total = self.emit("add", [total, x], ())
        self.results = [total, *self.pool[-2:]]

    def text(self):
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.inputs)
        names, types = ", ".join(x.name for x in self.results), ", ".join(x.type for x in self.results)
        body = "\n".join(self.lines)
        return f"func.func @main({arguments}) -> ({types}) {{\n{body}\nreturn {names} : {types}\n}}"

    def ranges(self):
        def spelled(x):
            return "x".join(f"0..{self.bounds[axis]}" if axis in self.bounds else str(axis) for axis in x.axes)

        return [f"--shape={i}={spelled(x)}" for i, x in enumerate(self.inputs)]

    def arrays(self, sizes):
        numbers = np.random.RandomState(self.random.randrange(1000))
        return [numbers.uniform(-1, 1, [sizes.get(axis, axis) for axis in x.axes]) for x in self.inputs]

    def line(self, text):
        name = f"%v{next(self.names)}"
        self.lines.append(f"{name} = {text}")
        return name

    def emit(self, op, operands, axes, attributes="", region=""):
        pairs = [(x.name, x.type) if isinstance(x, Array) else x for x in operands]
        names, types = (", ".join(side) for side in zip(*pairs))
        head = f'"stablehlo.{op}"({names}) {region} {{{attributes}}}'
        return Array(self.line(f"{head} : ({types}) -> {Array('', tuple(axes)).type}"), tuple(axes))

    def scalar(self, text):
        return Array(self.line(f"stablehlo.constant dense<{text}> : {SCALAR}"), ())

    def region(self, body):
        x, y, z = (f"%r{next(self.names)}" for _ in range(3))
        op, result = body
        return f"({{ ^bb0({x}: {SCALAR}, {y}: {SCALAR}): {z} = {op.format(x, y)}\nstablehlo.return {z} : {result} }})"

    def combiner(self, name):
        return self.region((f"stablehlo.{name} {{}}, {{}} : {SCALAR}", SCALAR))

    def size(self, x, axis):
        return self.line(f"stablehlo.get_dimension_size {x.name}, dim = {axis} : ({x.type}) -> tensor<i32>")

    def number(self, value):
        return self.line(f"stablehlo.constant dense<{value}> : tensor<i32>")

    def listed(self, sizes):
        parts = [self.line(f"stablehlo.reshape {size} : (tensor<i32>) -> tensor<1xi32>") for size in sizes]
        types, result = ", ".join(["tensor<1xi32>"] * len(parts)), f"tensor<{len(parts)}xi32>"
        return self.line(f"stablehlo.concatenate {', '.join(parts)}, dim = 0 : ({types}) -> {result}"), result

    def sizes(self, x):
        return [self.size(x, axis) for axis in range(len(x.axes))]

    def changed(self, x, axis, by=None):
        """The axes of `x` with one replaced: by a number if it is one and `by` is given, else by a new name."""
        old = x.axes[axis]
        new = old + by if by is not None and isinstance(old, int) else f"n{next(self.names)}"
        return (*x.axes[:axis], new, *x.axes[axis + 1 :])

    def squash(self, x):
        return self.emit("tanh", [x], x.axes)

    def fold(self, x, name, axes):
        kept = [size for axis, size in enumerate(x.axes) if axis not in axes]
        start = self.scalar(STARTS[name])
        return self.emit("reduce", [x, start], kept, f"dimensions = {ints(list(axes))}", self.combiner(name))

    def combine(self, x, _):
        other = self.random.choice([y for y in self.pool if y.axes == x.axes])
        return self.emit(self.random.choice(["add", "multiply", "subtract"]), [self.squash(x), other], x.axes)

    def transpose(self, x, _):
        order = self.random.sample(range(len(x.axes)), len(x.axes))
        return self.emit("transpose", [x], [x.axes[axis] for axis in order], f"permutation = {ints(order)}")

    def reduce(self, x, axis):
        return self.squash(self.fold(x, self.random.choice(list(STARTS)), [axis]))

    def dot(self, x, axis):
        y = self.random.choice([y for y in self.pool if x.axes[axis] in y.axes])
        other = y.axes.index(x.axes[axis])
        axes = x.axes[:axis] + x.axes[axis + 1 :] + y.axes[:other] + y.axes[other + 1 :]
        summed = f"lhs_contracting_dimensions = [{axis}], rhs_contracting_dimensions = [{other}]"
        is_small = len(axes) <= 3 and sum(isinstance(size, str) for size in axes) <= 2
        return is_small and self.emit("dot_general", [x, y], axes, f"dot_dimension_numbers = #stablehlo.dot<{summed}>")

    def join(self, x, axis):
        axes = self.changed(x, axis, x.axes[axis])
        return self.emit("concatenate", [x, self.squash(x)], axes, f"dimension = {axis} : i64")

    def pad(self, x, axis):
        low, high = self.random.randrange(3), self.random.randrange(3)
        only = [ints([value * (at == axis) for at in range(len(x.axes))]) for value in (low, high, 0)]
        attributes = "edge_padding_low = {}, edge_padding_high = {}, interior_padding = {}".format(*only)
        return self.emit("pad", [x, self.scalar("0.5")], self.changed(x, axis, low + high), attributes)

    def reverse(self, x, axis):
        return self.emit("reverse", [x], x.axes, f"dimensions = {ints([axis])}")

    def sort(self, x, axis):
        less = self.region((f"stablehlo.compare LT, {{}}, {{}} : ({SCALAR}, {SCALAR}) -> tensor<i1>", "tensor<i1>"))
        return self.emit("sort", [x], x.axes, f"dimension = {axis} : i64, is_stable = true", less)

    def window(self, x, axis):
        rank, name = len(x.axes), self.random.choice(["add", "maximum"])
        sizes, padding = [1 + 2 * (at == axis) for at in range(rank)], [[int(at == axis)] * 2 for at in range(rank)]
        attributes = f"window_dimensions = {ints(sizes)}, padding = dense<{padding}> : tensor<{rank}x2xi64>"
        return self.emit("reduce_window", [x, self.scalar(STARTS[name])], x.axes, attributes, self.combiner(name))

    def spread(self, x, axis):
        rest = [at for at in range(len(x.axes)) if at != axis]
        operands = [self.fold(x, "add", [axis]), self.listed(self.sizes(x))]
        repeated = self.emit("dynamic_broadcast_in_dim", operands, x.axes, f"broadcast_dimensions = {ints(rest)}")
        return self.emit("subtract", [x, repeated], x.axes)

    def flatten(self, x, _):
        if len(x.axes) == 2:
            count = self.line("stablehlo.multiply {}, {} : tensor<i32>".format(*self.sizes(x)))
            flat = self.emit("dynamic_reshape", [x, self.listed([count])], [f"n{next(self.names)}"])
            return self.fold(self.count(flat, 0), "add", [0])

    def count(self, x, axis):
        positions = self.emit("dynamic_iota", [self.listed(self.sizes(x))], x.axes, f"iota_dimension = {axis} : i64")
        return self.emit("multiply", [x, self.emit("cosine", [positions], x.axes)], x.axes)

    def halve(self, x, axis):
        starts = [self.number(0) for _ in x.axes]
        starts[axis] = self.line(f"stablehlo.divide {self.size(x, axis)}, {self.number(2)} : tensor<i32>")
        lists = [self.listed(sizes) for sizes in (starts, self.sizes(x), [self.number(1) for _ in x.axes])]
        return self.emit("real_dynamic_slice", [x, *lists], self.changed(x, axis))

    def loop(self, x, _):
        trips, zero, one = self.size(self.inputs[0], 0), self.number(0), self.number(1)
        n = next(self.names)
        self.lines.append(f"""%w{n}:2 = stablehlo.while(%i{n} = {zero}, %c{n} = {x.name}) : tensor<i32>, {x.type}
        cond {{
          %more{n} = stablehlo.compare LT, %i{n}, {trips} : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %more{n} : tensor<i1>
        }} do {{
          %next{n} = stablehlo.add %i{n}, {one} : tensor<i32>
          %new{n} = stablehlo.sine %c{n} : {x.type}
          stablehlo.return %next{n}, %new{n} : tensor<i32>, {x.type}
        }}""")
        return Array(f"%w{n}#1", x.axes)
