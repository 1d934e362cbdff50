"""Builds random programs of awkward shapes, and computes their results with NumPy along the way.

Values are small whole numbers, so every order of summing gives the same answer and results compare exactly.
"""

import itertools
import random
from dataclasses import dataclass

import numpy as np

ELEMENTS = {"float32": "f32", "float64": "f64", "int32": "i32", "int64": "i64", "int16": "i16", "bool": "i1"}
SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 13, 16, 17, 31, 33, 65]
COMBINERS = {"add": np.add, "maximum": np.maximum, "minimum": np.minimum}


@dataclass
class Tensor:
    name: str
    data: np.ndarray

    @property
    def shape(self):
        return self.data.shape

    @property
    def type(self):
        return type_of(self.data)


def type_of(data):
    return "tensor<" + "".join(f"{size}x" for size in data.shape) + ELEMENTS[data.dtype.name] + ">"


def ints(values):
    return "array<i64" + (": " if len(values) else "") + ", ".join(map(str, values)) + ">"


class RandomProgram:
    def __init__(self, seed, steps=40, largest=3000):
        self.random, self.numbers = random.Random(seed), np.random.RandomState(seed)
        self.largest, self.names = largest, itertools.count()
        self.inputs, self.lines, self.pool, self.used = [], [], [], set()
        self.dtype = self.random.choice(["float32", "float32", "float64", "int32", "int64"])
        self.pool.append(self.input(self.new_shape()))
        for _ in range(steps):
            self.step()
        self.results = [x for x in self.pool if x.name not in self.used or self.random.random() < 0.1]

    def text(self):
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.inputs)
        names, types = ", ".join(x.name for x in self.results), ", ".join(x.type for x in self.results)
        return "\n".join(
            [f"func.func @main({arguments}) -> ({types}) {{", *self.lines, f"return {names} : {types}", "}"]
        )

    def new_shape(self):
        shape = [self.random.choice(SIZES) for _ in range(self.random.choice([1, 2, 2, 3, 3, 4]))]
        while self.largest > 3000 and np.prod(shape) * 8 < self.largest:
            shape[self.random.randrange(len(shape))] *= 5
        while np.prod(shape) > self.largest:
            shape[shape.index(max(shape))] = self.random.choice(SIZES)
        return shape

    def input(self, shape, low=-3, high=4, dtype=None):
        data = np.asarray(self.numbers.randint(low, high, shape), dtype or self.dtype)
        self.inputs.append(Tensor(f"%arg{len(self.inputs)}", data))
        return self.inputs[-1]

    def emit(self, op, operands, data, attributes="", regions=""):
        result = Tensor(f"%v{next(self.names)}", np.array(data, order="C"))
        names, types = ", ".join(x.name for x in operands), ", ".join(x.type for x in operands)
        self.lines.append(
            f'{result.name} = "stablehlo.{op}"({names}) {regions} {{{attributes}}} : ({types}) -> {result.type}'
        )
        self.used.update(x.name for x in operands)
        return result

    def constant(self, value, shape=(), dtype=None):
        data = np.full(shape, value, dtype or self.dtype)
        return self.emit("constant", [], data, f"value = dense<{data.dtype.type(value).item()}> : {type_of(data)}")

    def pick(self):
        return self.pool[-1 - min(int(self.random.expovariate(0.4)), len(self.pool) - 1)]

    def like(self, shape):
        """Some tensor of this shape: an earlier one, a broadcast, an iota or a new input."""
        shape, choice = tuple(shape), self.random.random()
        same = [x for x in self.pool if x.shape == shape]
        if same and choice < 0.65:
            return self.random.choice(same[-4:])
        for x in reversed(self.pool[-8:]) if choice < 0.85 else []:
            for axes in itertools.permutations(range(len(shape)), x.data.ndim):
                if x.shape != shape and all(size in (1, shape[axis]) for size, axis in zip(x.shape, axes)):
                    return self.spread(x, shape, axes)
        if shape and choice > 0.93:
            axis = self.random.randrange(len(shape))
            iota = self.emit("iota", [], np.indices(shape)[axis].astype(self.dtype), f"iota_dimension = {axis} : i64")
            return self.wrapped(iota) if shape[axis] > 70 else iota
        return self.input(shape)

    def spread(self, x, shape, axes):
        sizes = [x.shape[axes.index(axis)] if axis in axes else 1 for axis in range(len(shape))]
        data = np.broadcast_to(x.data.transpose(np.argsort(axes)).reshape(sizes), shape)
        return self.emit("broadcast_in_dim", [x], data, f"broadcast_dimensions = {ints(axes)}")

    def combiner(self, name):
        scalar = type_of(np.zeros((), self.dtype))
        a, b, c = (f"%r{next(self.names)}" for _ in range(3))
        body = f"stablehlo.return {b} : {scalar}"
        if name != "set":
            body = f"{c} = stablehlo.{name} {a}, {b} : {scalar}\nstablehlo.return {c} : {scalar}"
        return f"({{\n^bb0({a}: {scalar}, {b}: {scalar}):\n{body}\n}})"

    def makers(self, x):
        makers = [self.binary] * 7 + [self.select, self.reduce, self.reduce, self.broadcast, self.reshape, self.loop]
        if x.data.ndim and x.data.size:
            makers += [self.transpose, self.reverse, self.slice, self.pad, self.concatenate, self.roll, self.dot]
            makers += [self.dynamic_slice, self.update, self.gather, self.scatter, self.window, self.running]
        return makers

    def step(self):
        x = self.pick()
        result = self.random.choice(self.makers(x))(x)
        if np.abs(result.data).max(initial=0) > 12:
            result = self.wrapped(result)
        if result.data.size <= 2 * self.largest and (result.data.size or self.random.random() < 0.5):
            self.pool.append(result)

    def wrapped(self, x):
        low, high = self.constant(-9), self.constant(9)
        if x.data.dtype.kind == "f" and self.random.random() < 0.5:
            return self.emit("clamp", [low, x, high], np.clip(x.data, -9, 9))
        return self.emit("remainder", [x, self.constant(7, x.shape)], np.fmod(x.data, 7).astype(self.dtype))

    def binary(self, x):
        name, function = self.random.choice([*COMBINERS.items(), ("subtract", np.subtract), ("multiply", np.multiply)])
        y = self.like(x.shape)
        return self.emit(name, [x, y], function(x.data, y.data))

    def select(self, x):
        y, z = self.like(x.shape), self.like(x.shape)
        less = self.emit(
            "compare", [x, y], x.data < y.data, "comparison_direction = #stablehlo<comparison_direction LT>"
        )
        return self.emit("select", [less, z, x], np.where(less.data, z.data, x.data))

    def reduce(self, x):
        axes = [axis for axis in range(x.data.ndim) if self.random.random() < 0.5]
        name = self.random.choice(["add", "add", "maximum", "minimum"])
        init = 0 if name == "add" else self.random.randint(-2, 2)
        data = COMBINERS[name].reduce(x.data, tuple(axes), x.data.dtype, initial=init)
        result = self.emit("reduce", [x, self.constant(init)], data, f"dimensions = {ints(axes)}", self.combiner(name))
        if self.random.random() < 0.5:
            return result
        self.pool.append(result := self.wrapped(result))
        back = self.spread(result, x.shape, [axis for axis in range(x.data.ndim) if axis not in axes])
        return self.emit("subtract", [x, back], x.data - back.data)

    def broadcast(self, x):
        shape, axis = list(x.shape), self.random.randint(0, x.data.ndim)
        shape.insert(axis, self.random.choice(SIZES if x.data.size < 50 else [1, 2, 3]))
        return self.spread(x, shape, [at for at in range(len(shape)) if at != axis]) if len(shape) < 6 else x

    def reshape(self, x):
        shape, rest = [], x.data.size
        for _ in range(self.random.randint(0, 3)):
            shape.append(self.random.choice([size for size in range(1, 70) if rest % size == 0]))
            rest //= shape[-1]
        shape.insert(self.random.randint(0, len(shape)), rest)
        return self.emit("reshape", [x], x.data.reshape(shape))

    def transpose(self, x):
        order = self.random.sample(range(x.data.ndim), x.data.ndim)
        return self.emit("transpose", [x], x.data.transpose(order), f"permutation = {ints(order)}")

    def reverse(self, x):
        axis = self.random.randrange(x.data.ndim)
        return self.emit("reverse", [x], np.flip(x.data, axis), f"dimensions = {ints([axis])}")

    def cut(self, x, starts, limits, strides):
        attributes = f"start_indices = {ints(starts)}, limit_indices = {ints(limits)}, strides = {ints(strides)}"
        return self.emit("slice", [x], x.data[tuple(map(slice, starts, limits, strides))], attributes)

    def slice(self, x):
        starts = [self.random.choice([0, 0, self.random.randrange(size)]) for size in x.shape]
        limits = [self.random.choice([size, size, self.random.randint(at, size)]) for at, size in zip(starts, x.shape)]
        return self.cut(x, starts, limits, [self.random.choice([1, 1, 1, 2, 3]) for _ in x.shape])

    def pad(self, x):
        low, high = ([self.random.choice([0, 0, 0, 1, 2, 5, -(size > 2)]) for size in x.shape] for _ in range(2))
        gaps = [self.random.choice([0, 0, 0, 1, 2]) for _ in x.shape]
        filler = self.like(())
        data = np.full([(size - 1) * (gap + 1) + 11 for size, gap in zip(x.shape, gaps)], filler.data)
        data[tuple(slice(5, -5, gap + 1) for gap in gaps)] = x.data
        data = data[tuple(slice(5 - a, size - 5 + b) for a, b, size in zip(low, high, data.shape))]
        edges = f"edge_padding_low = {ints(low)}, edge_padding_high = {ints(high)}, interior_padding = {ints(gaps)}"
        return self.emit("pad", [x, filler], data, edges)

    def join(self, parts, axis):
        return self.emit(
            "concatenate", parts, np.concatenate([x.data for x in parts], axis), f"dimension = {axis} : i64"
        )

    def concatenate(self, x):
        axis, parts = self.random.randrange(x.data.ndim), [x]
        for _ in range(self.random.choice([1, 1, 1, 2, 2, 3, 19 if x.data.size < 200 else 4])):
            size = self.random.choice([x.shape[axis], 0, 1, 2, 8])
            parts.insert(self.random.randint(0, len(parts)), self.like([*x.shape[:axis], size, *x.shape[axis + 1 :]]))
        return self.join(parts, axis)

    def roll(self, x):
        axis, rank = self.random.randrange(x.data.ndim), x.data.ndim
        at = self.random.choice([1, x.shape[axis] - 1])
        head = self.cut(x, [0] * rank, [*x.shape[:axis], at, *x.shape[axis + 1 :]], [1] * rank)
        rolled = self.join([self.cut(x, [at * (a == axis) for a in range(rank)], x.shape, [1] * rank), head], axis)
        return self.emit("add", [x, rolled], x.data + rolled.data)

    def dot(self, x):
        axis = self.random.randrange(x.data.ndim)
        y = self.like([x.shape[axis], *self.random.choice([[], [3], [5], [17]])])
        dims = f"#stablehlo.dot<lhs_contracting_dimensions = [{axis}], rhs_contracting_dimensions = [0]>"
        return self.emit(
            "dot_general", [x, y], np.tensordot(x.data, y.data, (axis, 0)), f"dot_dimension_numbers = {dims}"
        )

    def box(self, x, starts=None):
        """A window's sizes, its start operands, and where it lands once clamped."""
        sizes = [self.random.choice([size, size, 1, self.random.randint(1, size)]) for size in x.shape]
        starts = starts or [self.input((), -2, size + 2, "int32") for size in x.shape]
        corner = [min(max(int(start.data), 0), whole - size) for start, whole, size in zip(starts, x.shape, sizes)]
        return sizes, starts, tuple(slice(at, at + size) for at, size in zip(corner, sizes))

    def dynamic_slice(self, x):
        sizes, starts, where = self.box(x)
        return self.emit("dynamic_slice", [x, *starts], x.data[where], f"slice_sizes = {ints(sizes)}")

    def update(self, x):
        sizes, starts, where = self.box(x)
        new, data = self.like(sizes), x.data.copy()
        if self.random.random() < 0.5:
            old = self.emit("dynamic_slice", [x, *starts], x.data[where], f"slice_sizes = {ints(sizes)}")
            new = self.emit("add", [old, new], old.data + new.data)
        data[where] = new.data
        return self.emit("dynamic_update_slice", [x, new, *starts], data)

    def indexing(self, x):
        axis = self.random.randrange(x.data.ndim)
        indices = self.input([self.random.choice(SIZES)], -2, x.shape[axis] + 2, self.random.choice(["int32", "int64"]))
        return axis, indices, [at for at in range(x.data.ndim) if at != axis]

    def gather(self, x):
        axis, indices, others = self.indexing(x)
        dims = (
            f"offset_dims = {others}, collapsed_slice_dims = [{axis}], start_index_map = [{axis}], index_vector_dim = 1"
        )
        sizes = ints([1 if at == axis else size for at, size in enumerate(x.shape)])
        data = x.data.take(indices.data, axis, mode="clip")
        return self.emit(
            "gather", [x, indices], data, f"dimension_numbers = #stablehlo.gather<{dims}>, slice_sizes = {sizes}"
        )

    def scatter(self, x):
        axis, indices, others = self.indexing(x)
        name, data = self.random.choice([*COMBINERS, "set"]), x.data.copy()
        updates = self.like([*x.shape[:axis], indices.data.size, *x.shape[axis + 1 :]])
        for index, row in zip(indices.data, np.moveaxis(updates.data, axis, 0)):
            if 0 <= index < x.shape[axis]:
                rows = np.moveaxis(data, axis, 0)
                rows[index] = row if name == "set" else COMBINERS[name](rows[index], row)
        dims = (
            f"update_window_dims = {others}, inserted_window_dims = [{axis}], scatter_dims_to_operand_dims = [{axis}]"
        )
        attributes = f"scatter_dimension_numbers = #stablehlo.scatter<{dims}, index_vector_dim = 1>"
        return self.emit("scatter", [x, indices, updates], data, attributes, self.combiner(name))

    def windows(self, x, sizes, strides, padding):
        name = self.random.choice(list(COMBINERS))
        views = np.lib.stride_tricks.sliding_window_view(np.pad(x.data, padding), sizes)
        views = views[tuple(slice(None, None, stride) for stride in strides)]
        data = COMBINERS[name].reduce(views, tuple(range(-len(sizes), 0)), x.data.dtype, initial=0)
        attributes = f"window_dimensions = {ints(sizes)}, window_strides = {ints(strides)}, "
        attributes += f"padding = dense<{padding}> : tensor<{len(sizes)}x2xi64>"
        return self.emit("reduce_window", [x, self.constant(0)], data, attributes, self.combiner(name))

    def window(self, x):
        sizes = [min(self.random.choice([1, 1, 2, 3, 5]), size) for size in x.shape]
        padding = [[self.random.randrange(size), self.random.randrange(size)] for size in sizes]
        return self.windows(x, sizes, [self.random.randint(1, size) for size in sizes], padding)

    def running(self, x):
        axis = self.random.randrange(x.data.ndim)
        if x.shape[axis] > 300:
            return self.binary(x)
        sizes = [size if at == axis else 1 for at, size in enumerate(x.shape)]
        order = self.random.choice([1, -1])
        return self.windows(x, sizes, [1] * len(sizes), [[size - 1, 0][::order] for size in sizes])

    def loop(self, x):
        """Three carries that are mixed, swapped or kept on each trip, sometimes under a branch."""
        n, t = next(self.names), x.type
        carries, outer = [x, self.like(x.shape), self.like(x.shape)], self.like(x.shape)
        is_counted = self.random.random() < 0.5
        trips = self.constant(self.random.randrange(8), (), "int32") if is_counted else self.input((), 0, 5, "int32")
        zero, one = self.constant(0, (), "int32"), self.constant(1, (), "int32")
        picks = [self.random.randrange(6) for _ in carries]
        axes = list(range(x.data.ndim))[-1:]
        values = [carry.data for carry in carries]
        for trip in range(int(trips.data)):
            a, b, c = values
            options = [a, b, c, np.maximum(a, np.flip(b, axes)), c - outer.data, a if trip < 1 else np.minimum(b, c)]
            values = [options[pick] for pick in picks]
        returned = ", ".join(f"%{'abcdef'[pick]}{n}" for pick in picks)
        inits = ", ".join(f"%{name}{n} = {carry.name}" for name, carry in zip("abc", carries))
        self.lines.append(f"""%w{n}:4 = stablehlo.while(%i{n} = {zero.name}, {inits}) : tensor<i32>, {t}, {t}, {t}
        cond {{
          %go{n} = stablehlo.compare LT, %i{n}, {trips.name} : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %go{n} : tensor<i1>
        }} do {{
          %flip{n} = stablehlo.reverse %b{n}, dims = {axes} : {t}
          %d{n} = stablehlo.maximum %a{n}, %flip{n} : {t}
          %e{n} = stablehlo.subtract %c{n}, {outer.name} : {t}
          %f{n} = "stablehlo.case"(%i{n}) ({{ stablehlo.return %a{n} : {t} }}, {{
            %low{n} = stablehlo.minimum %b{n}, %c{n} : {t}
            stablehlo.return %low{n} : {t}
          }}) : (tensor<i32>) -> {t}
          %next{n} = stablehlo.add %i{n}, {one.name} : tensor<i32>
          stablehlo.return %next{n}, {returned} : tensor<i32>, {t}, {t}, {t}
        }}""")
        self.used.update(carry.name for carry in carries)
        first, second = (
            Tensor(f"%w{n}#{at + 1}", np.array(values[at], order="C")) for at in self.random.sample(range(3), 2)
        )
        return self.emit("subtract", [first, second], first.data - second.data)


class RowProgram(RandomProgram):
    """Mostly reductions and what follows them on large arrays, which are run tile by tile."""

    def new_shape(self):
        return self.random.choice([[96, 1031], [600, 7, 33], [4096, 25], [53, 3, 700], [30000, 3]])

    def makers(self, x):
        rarer = [self.roll, self.transpose, self.window] if x.data.ndim else []
        return [self.binary, self.select, *[self.reduce] * 3] * 2 + rarer
