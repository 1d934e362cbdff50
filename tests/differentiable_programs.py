"""Builds random differentiable functions out of every kind of op, branch and loop that has a derivative.

Each step is a method named `step_*` that takes one tensor and gives another, with random attributes.
"""

import itertools
import math
import random
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

COMPLEX = "complex<f64>"


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple
    element: str = "f64"

    @property
    def type(self):
        return "tensor<" + "".join(f"{size}x" for size in self.shape) + self.element + ">"

    @property
    def size(self):
        return math.prod(self.shape)


def names(values):
    return ", ".join(x.name for x in values)


def types(values):
    return ", ".join(x.type for x in values)


def ints(values):
    return "array<i64" + (": " if len(values) else "") + ", ".join(map(str, values)) + ">"


def pairs(values):
    return f"dense<{[list(pair) for pair in values]}> : tensor<{len(values)}x2xi64>"


def window_count(size, window, stride, padding, base_dilation, dilation):
    room = (size - 1) * base_dilation + 1 + sum(padding) - ((window - 1) * dilation + 1)
    return room // stride + 1


class Writer:
    """Writes ops in the generic form."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.RandomState(seed)
        self.lines, self.counter = [], itertools.count()

    def new(self, shape, element="f64"):
        return Tensor(f"%v{next(self.counter)}", tuple(int(size) for size in shape), element)

    def ops(self, name, operands, results, attributes="", regions=()):
        results = [self.new(*result) for result in results]
        name = name if "." in name else f"stablehlo.{name}"
        bodies = f"({', '.join(regions)})" if regions else ""
        signature = f"({types(operands)}) -> ({types(results)})"
        self.lines.append(f'{names(results)} = "{name}"({names(operands)}) {bodies} {{{attributes}}} : {signature}')
        return results

    def op(self, name, *operands, shape=None, element=None, attributes="", regions=()):
        like = operands[-1] if name == "select" else operands[0] if operands else None
        result = (like.shape if shape is None else shape, element or like.element)
        return self.ops(name, operands, [result], attributes, regions)[0]

    @contextmanager
    def nested(self):
        outer, self.lines = self.lines, []
        yield self.lines
        self.lines = outer

    def region(self, arguments, body):
        arguments = [self.new(x.shape, x.element) for x in arguments]
        with self.nested() as lines:
            results = body(*arguments)
        results = results if isinstance(results, list) else [results]
        label = f"^bb0({', '.join(f'{x.name}: {x.type}' for x in arguments)}):" if arguments else ""
        return "\n".join(["{" + label, *lines, f'"stablehlo.return"({names(results)}) : ({types(results)}) -> ()', "}"])

    def combiner(self, body, elements=("f64",)):
        scalars = [Tensor("", (), element) for element in elements] * 2
        return self.region(scalars, (lambda a, b: self.op(body, a, b)) if isinstance(body, str) else body)

    def constant(self, data, element="f64"):
        data = np.asarray(data, {"f": "f8", "i": f"i{int(element[1:]) // 8}" if element[0] == "i" else ""}[element[0]])
        if element == "f32":
            data = data.astype("f4")
        value = f'value = dense<"0x{data.tobytes().hex()}"> : {Tensor("", data.shape, element).type}'
        return self.op("constant", shape=data.shape, element=element, attributes=value)

    def like(self, x, number):
        if x.element == COMPLEX:
            real = Tensor("", x.shape)
            return self.op("complex", self.like(real, number), self.like(real, 0), element=COMPLEX)
        return self.broadcast(self.constant(number, x.element), x.shape, [])

    def noise(self, shape):
        return self.constant(self.numbers.uniform(-1, 1, shape))

    def broadcast(self, x, shape, axes):
        return self.op("broadcast_in_dim", x, shape=shape, attributes=f"broadcast_dimensions = {ints(axes)}")

    def reshape(self, x, shape):
        return self.op("reshape", x, shape=shape)

    def slice(self, x, starts, limits, strides=None):
        strides = strides or [1] * len(starts)
        shape = [len(range(*bounds)) for bounds in zip(starts, limits, strides)]
        attributes = f"start_indices = {ints(starts)}, limit_indices = {ints(limits)}, strides = {ints(strides)}"
        return self.op("slice", x, shape=shape, attributes=attributes)

    def transpose(self, x, order):
        shape = [x.shape[axis] for axis in order]
        return self.op("transpose", x, shape=shape, attributes=f"permutation = {ints(order)}")

    def concatenate(self, parts, axis=0):
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        return self.op("concatenate", *parts, shape=shape, attributes=f"dimension = {axis} : i64")

    def compare(self, direction, a, b):
        attributes = f"comparison_direction = #stablehlo<comparison_direction {direction}>"
        return self.op("compare", a, b, element="i1", attributes=attributes)

    def reduce(self, x, axes, body="add", init=0.0):
        init = init if isinstance(init, Tensor) else self.like(Tensor("", (), x.element), init)
        shape = [size for axis, size in enumerate(x.shape) if axis not in axes]
        regions = [self.combiner(body, [x.element])]
        return self.op("reduce", x, init, shape=shape, attributes=f"dimensions = {ints(axes)}", regions=regions)

    def total(self, x):
        return self.reduce(x, range(len(x.shape)))

    def dot(self, a, b, batch, contracting, element=None):
        free = [[at for at in range(len(x.shape)) if at not in batch[i] + contracting[i]] for i, x in enumerate([a, b])]
        shape = [a.shape[at] for at in batch[0] + free[0]] + [b.shape[at] for at in free[1]]
        lists = zip(itertools.product(["batching", "contracting"], ["lhs", "rhs"]), [*batch, *contracting])
        numbers = ", ".join(f"{side}_{kind}_dimensions = {axes}" for (kind, side), axes in lists if axes)
        attributes = f"dot_dimension_numbers = #stablehlo.dot<{numbers}>"
        return self.op("dot_general", a, b, shape=shape, element=element, attributes=attributes)

    def matmul(self, a, b):
        batch = list(range(len(a.shape) - 2))
        return self.dot(a, b, (batch, batch), ([len(batch) + 1], [len(batch)]))

    def adjoint(self, x):
        rank = len(x.shape)
        return self.op("chlo.conj", self.transpose(x, [*range(rank - 2), rank - 1, rank - 2]))

    def dynamic_slice(self, x, starts, sizes):
        return self.op("dynamic_slice", x, *starts, shape=sizes, attributes=f"slice_sizes = {ints(sizes)}")

    def loop(self, inits, condition, body):
        results = [(x.shape, x.element) for x in inits]
        return self.ops("while", inits, results, regions=[self.region(inits, condition), self.region(inits, body)])


class Program(Writer):
    def __init__(self, seed, steps):
        super().__init__(seed)
        self.depth = 0
        self.inputs = [self.new(shape) for shape in [(7,), (3, 4)]]
        self.pool = list(self.inputs)
        self.results = []
        for step in steps:
            result = self.real(getattr(self, f"step_{step}")(self.pick()))
            # Every step is a result, so that an error in one is neither hidden nor blamed on another.
            self.results.append(result)
            self.pool.append(self.op("sine", result))

    def function(self, name):
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.inputs)
        head = f"func.func private @{name}({arguments}) -> ({types(self.results)}) {{"
        return "\n".join([head, *self.lines, f"return {names(self.results)} : {types(self.results)}", "}"])

    def pick(self):
        return self.random.choice(self.pool[-3:] + self.inputs)

    def sizes(self, rank, least=1, most=4):
        return [self.random.randint(least, most) for _ in range(rank)]

    def fit(self, x, shape, element="f64"):
        """A tensor of this shape that depends on `x`, with no two elements alike."""
        if element == COMPLEX:
            return self.op("complex", self.fit(x, shape), self.fit(self.pick(), shape), element=COMPLEX)
        size = math.prod(shape)
        copies = -(-size // x.size)
        tiled = self.reshape(self.broadcast(self.reshape(x, [x.size]), [copies, x.size], [1]), [copies * x.size])
        return self.op("add", self.reshape(self.slice(tiled, [0], [size]), shape), self.noise(shape))

    def other(self, shape, element="f64"):
        """A second operand, which is sometimes constant."""
        if element == "f64" and self.random.random() < 0.2:
            return self.noise(shape)
        return self.fit(self.pick(), shape, element)

    def real(self, x):
        if x.element == COMPLEX:
            parts = [self.reshape(self.op(part, x, element="f64"), [x.size]) for part in ["real", "imag"]]
            return self.concatenate(parts)
        return x if x.element == "f64" else self.op("convert", x, element="f64")

    def joined(self, parts):
        return self.concatenate([self.reshape(x, [x.size]) for x in map(self.real, parts)])

    def element(self):
        return self.random.choice(["f64", "f64", COMPLEX])

    def positive(self, x):
        return self.op("exponential", self.op("sine", x))

    def small(self, x):
        return self.op("multiply", self.op("sine", x), self.like(x, 0.8))

    def index(self, low, high, shape=(), element="i32"):
        """Integers that the compiler cannot fold."""
        return self.op("optimization_barrier", self.constant(self.numbers.randint(low, high + 1, shape), element))

    def step_unary(self, x):
        x = self.fit(x, [3])
        ops = "abs cbrt cosine exponential exponential_minus_one exp2 logistic negate sine tanh floor"
        return self.joined([self.op(name, x) for name in ops.split()])

    def step_positive_unary(self, x):
        x = self.positive(self.fit(x, [2]))
        ops = "log log2 log_plus_one rsqrt sqrt chlo.lgamma chlo.digamma"
        return self.joined([self.op(name, x) for name in ops.split()])

    def step_special(self, x):
        x = self.small(self.fit(x, [2]))
        ops = self.random.sample("acos asin asinh atan atanh cosh erf erf_inv erfc sinh square tan".split(), 5)
        shifted = self.op("chlo.acosh", self.op("add", x, self.like(x, 2)))
        return self.joined([self.op("tan", x), shifted, *(self.op(f"chlo.{name}", x) for name in ops)])

    def step_binary(self, x):
        x, y = self.fit(x, [3]), self.other([3])
        results = [self.op(name, x, y) for name in "add subtract multiply maximum minimum atan2".split()]
        results += [self.op(name, x, self.positive(y)) for name in ["divide", "remainder"]]
        results += [self.op("power", self.positive(x), y), self.op("fma", x, y, self.other([3]))]
        low = self.other(self.random.choice([(), (3,)]))
        results += [self.op("clamp", low, x, y, shape=[3]), self.op("maximum", x, self.like(x, 0))]
        return self.joined(results)

    def step_select(self, x):
        x, y = self.fit(x, [2, 3]), self.other([2, 3])
        condition = self.compare("GT", *self.random.choice([(x, y), (self.total(x), self.total(y))]))
        guarded = self.op("select", self.compare("GT", x, self.like(x, 0.1)), self.op("log", x), y)
        return self.joined([self.op("select", condition, self.op("multiply", x, x), self.op("cosine", y)), guarded])

    def step_softplus(self, x):
        x, y = self.fit(x, [4]), self.other([4])
        tail = self.op("exponential", self.op("negate", self.op("abs", self.op("subtract", x, y))))
        sigmoid = self.op("divide", self.like(x, 1), self.op("add", self.like(x, 1), self.op("exponential", x)))
        return self.joined([self.op("add", self.op("maximum", x, y), self.op("log_plus_one", tail)), sigmoid])

    def step_softmax(self, x):
        x = self.fit(x, [3, 3])
        # Only a shift along the summed axis cancels.
        shift = self.broadcast(self.reduce(x, [1], "maximum", -np.inf), x.shape, [self.random.randrange(2)])
        weights = self.op("exponential", self.op("subtract", x, shift))
        return self.op("divide", weights, self.broadcast(self.reduce(weights, [1]), x.shape, [0]))

    def step_complex(self, x):
        z, w = self.fit(x, [2], COMPLEX), self.other([2], COMPLEX)
        holomorphic = "cosine exponential exponential_minus_one log log_plus_one logistic negate sine tanh"
        others = self.random.sample("sqrt rsqrt sign tan chlo.asin chlo.atanh chlo.acosh chlo.sinh".split(), 2)
        results = [self.op(name, z) for name in [*self.random.sample(holomorphic.split(), 4), *others, "chlo.conj"]]
        results += [self.op(name, z, w) for name in ["add", "subtract", "multiply", "divide", "power"]]
        widened = self.op("multiply", self.op("convert", self.fit(x, [2]), element=COMPLEX), w)
        return self.joined([*results, widened, self.op("abs", z, element="f64"), self.op("convert", z, element="f64")])

    def step_shapes(self, x):
        x = self.fit(x, self.sizes(3), self.element())
        x = self.transpose(x, self.random.sample(range(3), 3))
        x = self.op("reverse", x, attributes=f"dimensions = {ints(self.random.sample(range(3), 2))}")
        axes = self.random.sample(range(4), 3)
        shape = self.sizes(4, 1, 2)
        for axis, size in zip(axes, x.shape):
            shape[axis] = size if size > 1 else shape[axis]
        x = self.broadcast(x, shape, axes)
        starts = [self.random.randrange(size) for size in shape]
        x = self.slice(x, starts, shape, self.sizes(4, 1, 2))
        empty = self.slice(x, [0] * 4, [*x.shape[:3], 0])
        return self.concatenate([x, empty, self.other(x.shape, x.element), x], 3)

    def step_slices(self, x):
        x = self.fit(x, [self.random.choice([6, 40]), 16])
        parts = []
        for _ in range(5):
            axis = self.random.randrange(2)
            starts, limits = [0, 0], list(x.shape)
            starts[axis] = self.random.randrange(5)
            limits[axis] = starts[axis] + self.random.randint(1, 2)
            parts.append(self.total(self.op("sine", self.slice(x, starts, limits))))
        return self.joined(parts + self.random.choice([[], [self.total(self.op("cosine", x))]]))

    def step_pad(self, x):
        x, results = self.fit(x, self.sizes(2, 3, 4)), []
        for least, value in [(0, self.constant(0.0)), (-1, self.other(()))]:
            low, high, interior = self.sizes(2, least, 2), self.sizes(2, least, 2), self.sizes(2, 0, 2)
            shape = [n + (n - 1) * i + a + b for n, i, a, b in zip(x.shape, interior, low, high)]
            lists = [("edge_padding_low", low), ("edge_padding_high", high), ("interior_padding", interior)]
            attributes = ", ".join(f"{name} = {ints(values)}" for name, values in lists)
            results.append(self.op("pad", x, value, shape=shape, attributes=attributes))
        return self.joined(results)

    def step_dynamic_slices(self, x):
        x = self.fit(x, [4, 5], self.element())
        part = self.dynamic_slice(x, [self.index(-2, 6), self.index(-2, 6)], self.sizes(2, 1, 3))
        update = self.other(self.sizes(2, 1, 3), x.element)
        return self.joined([part, self.op("dynamic_update_slice", x, update, self.index(-2, 6), self.index(-2, 6))])

    def step_dot(self, x):
        sizes = dict(zip("bcdlmr", self.sizes(6, 1, 3)))
        letters = [letter for letter in sizes if self.random.random() < 0.7]
        sides = [[letter for letter in letters if letter in side] for side in ["bcdlm", "bcdr"]]
        for side in sides:
            self.random.shuffle(side)
        element = self.element()
        a, b = self.fit(x, [sizes[at] for at in sides[0]], element), self.other([sizes[at] for at in sides[1]], element)
        axes = [[[side.index(at) for at in kind if at in letters] for side in sides] for kind in ["b", "dc"]]
        return self.dot(a, b, *axes)

    def step_convolution(self, x):
        rank, groups = self.random.randint(1, 2), self.random.choice([(1, 1), (1, 1), (2, 1), (3, 1), (1, 2)])
        (batch, features, outputs), spatial = self.sizes(3, 1, 2), self.sizes(rank, 5, 7)
        window, strides = self.sizes(rank, 1, 3), self.sizes(rank, 1, 3)
        base, dilation = self.sizes(rank, 1, 2), self.sizes(rank, 1, 2)
        padding = [
            (self.random.randint(-1, 3), self.random.randint(1, 3))[:: self.random.choice([1, -1])] for _ in base
        ]
        counts = [window_count(*axis) for axis in zip(spatial, window, strides, padding, base, dilation)]
        digits, outputs = [str(axis) for axis in range(rank)], outputs * groups[0] * groups[1]
        sizes = [
            dict(zip(["b", "f", *digits], [batch * groups[1], features * groups[0], *spatial])),
            dict(zip(["i", "o", *digits], [features, outputs, *window])),
            dict(zip(["b", "f", *digits], [batch, outputs, *counts])),
        ]
        layouts = [self.random.sample(list(axes), len(axes)) for axes in sizes]
        shapes = [[axes[letter] for letter in layout] for axes, layout in zip(sizes, layouts)]
        reversal = ", ".join(self.random.choice(["false", "false", "true"]) for _ in base)
        attributes = (
            "dimension_numbers = #stablehlo.conv<[{}]x[{}]->[{}]>, ".format(*map(", ".join, layouts))
            + f"window_strides = {ints(strides)}, padding = {pairs(padding)}, lhs_dilation = {ints(base)}, "
            + f"rhs_dilation = {ints(dilation)}, window_reversal = array<i1: {reversal}>, "
            + f"feature_group_count = {groups[0]} : i64, batch_group_count = {groups[1]} : i64"
        )
        element = self.element()
        operands = self.fit(x, shapes[0], element), self.fit(self.pick(), shapes[1], element)
        return self.op("convolution", *operands, shape=shapes[2], attributes=attributes)

    def compounding(self, a, b):
        return self.op("add", self.op("add", a, b), self.op("multiply", a, b))

    def step_reduce(self, x):
        x, axes = self.small(self.fit(x, self.sizes(3))), self.random.sample(range(3), self.random.randint(1, 3))
        reducers = [("add", 0), ("add", self.other(())), ("multiply", 1), (self.compounding, 0)]
        reducers += [("maximum", -np.inf), ("minimum", self.other(()))]
        return self.joined([self.reduce(x, axes, *reducer) for reducer in reducers])

    def step_variadic_reduce(self, x):
        keys, payload = self.fit(x, [3, 5]), self.fit(self.pick(), [3, 5])

        def larger(key, value, other_key, other_value):
            wins = self.compare("GT", key, other_key)
            return [self.op("select", wins, key, other_key), self.op("select", wins, value, other_value)]

        operands = [keys, payload, self.constant(-np.inf), self.constant(0.0)]
        regions = [self.combiner(larger, ["f64"] * 2)]
        return self.joined(self.ops("reduce", operands, [([3], "f64")] * 2, f"dimensions = {ints([1])}", regions))

    def reduce_window(self, x, body, init, window, strides, padding, base=(1, 1), dilation=(1, 1)):
        shape = [window_count(*axis) for axis in zip(x.shape, window, strides, padding, base, dilation)]
        attributes = (
            f"window_dimensions = {ints(window)}, window_strides = {ints(strides)}, padding = {pairs(padding)}, "
            f"base_dilations = {ints(base)}, window_dilations = {ints(dilation)}"
        )
        init = init if isinstance(init, Tensor) else self.constant(init)
        return self.op("reduce_window", x, init, shape=shape, attributes=attributes, regions=[self.combiner(body)])

    def step_windows(self, x):
        x = self.small(self.fit(x, [6, 4]))

        def window(dilated):
            spacing = [self.sizes(2, 1, 2) if dilated else [1, 1] for _ in range(2)]
            return self.sizes(2, 2, 2), self.sizes(2, 1, 3), [self.sizes(2, 0, 1) for _ in range(2)], *spacing

        extreme = self.random.choice([("maximum", -np.inf), ("minimum", np.inf)])
        results = [self.reduce_window(x, "add", 0.0, *window(True)), self.reduce_window(x, *extreme, *window(False))]
        results.append(self.reduce_window(x, "add", 0.0, [3, 2], [3, 2], [(0, 0)] * 2))
        general = self.random.choice([("maximum", -1.0), ("multiply", 1.0), ("add", self.other(()))])
        return self.joined([*results, self.reduce_window(x, *general, *window(True))])

    def step_wide_window(self, x):
        return self.reduce_window(self.fit(x, [7, 7]), "maximum", -np.inf, [6, 6], [1, 2], [(0, 1), (1, 1)])

    def step_cumulative(self, x):
        size = self.random.randint(2, 7)
        x, padding = self.small(self.fit(x, [2, size])), self.random.choice([(size - 1, 0), (0, size - 1)])
        reducers = [("add", 0.0), self.random.choice([("multiply", 1.0), ("maximum", -np.inf)])]
        return self.joined([self.reduce_window(x, *how, [1, size], [1, 1], [(0, 0), padding]) for how in reducers])

    def indexing(self):
        """An array's shape, indices into it of which some are out of range, and what they select."""
        shape, batched = [2, 4, 5, 3], self.random.random() < 0.5
        indexed = self.random.sample([1, 2], self.random.randint(1, 2))
        collapsed = sorted(axis for axis in indexed if self.random.random() < 0.6)
        sizes = [1 if axis in collapsed or axis == 0 and batched else self.random.randint(1, 2) for axis in range(4)]
        kept = [sizes[axis] for axis in range(int(batched), 4) if axis not in collapsed]
        vector_axis, index_shape = self.random.randrange(3), [2, 3]
        result, offsets = list(index_shape), sorted(self.random.sample(range(2 + len(kept)), len(kept)))
        for axis, size in zip(offsets, kept):
            result.insert(axis, size)
        if len(indexed) > 1 or vector_axis < 2:
            index_shape.insert(vector_axis, len(indexed))
        indices = self.index(-2, 5, index_shape, self.random.choice(["i8", "i32", "i64"]))
        batching = [[0], [int(vector_axis == 0)]] if batched else [[], []]
        return shape, indices, result, sizes, [offsets, collapsed, *batching, indexed, vector_axis]

    def step_gather(self, x):
        shape, indices, result, sizes, numbers = self.indexing()
        fields = "offset_dims collapsed_slice_dims operand_batching_dims start_indices_batching_dims start_index_map"
        numbers = ", ".join(f"{name} = {value}" for name, value in zip([*fields.split(), "index_vector_dim"], numbers))
        attributes = f"dimension_numbers = #stablehlo.gather<{numbers}>, slice_sizes = {ints(sizes)}"
        return self.op("gather", self.fit(x, shape, self.element()), indices, shape=result, attributes=attributes)

    def scatter(self, x, indices, updates, numbers, body):
        fields = "update_window_dims inserted_window_dims input_batching_dims scatter_indices_batching_dims"
        fields = [*fields.split(), "scatter_dims_to_operand_dims", "index_vector_dim"]
        numbers = ", ".join(f"{name} = {value}" for name, value in zip(fields, numbers))
        attributes = f"scatter_dimension_numbers = #stablehlo.scatter<{numbers}>"
        return self.op("scatter", x, indices, updates, attributes=attributes, regions=[self.combiner(body)])

    def step_scatter(self, x):
        shape, indices, result, _, numbers = self.indexing()
        x, updates = self.fit(x, shape), self.other(result)
        bodies = ["add", lambda old, new: new, self.random.choice(["maximum", "minimum", "multiply"])]
        return self.joined([self.scatter(x, indices, updates, numbers, body) for body in bodies])

    def step_sort(self, x):
        keys, axis = self.fit(x, [3, 4]), self.random.randrange(2)
        less = self.region([Tensor("", ())] * 4, lambda a, b, *_: self.compare("LT", a, b))
        operands, results = [keys, self.other(keys.shape)], [(keys.shape, "f64")] * 2
        top = self.ops("chlo.top_k", [keys], [([3, 2], "f64"), ([3, 2], "i32")], "k = 2 : i64")[0]
        return self.joined([top, *self.ops("sort", operands, results, f"dimension = {axis} : i64", [less])])

    def step_fft(self, x):
        shape = self.sizes(3, 2, 5)
        half, lengths = [*shape[:2], shape[2] // 2 + 1], shape[self.random.randint(1, 2) :]
        cases = [("RFFT", shape, "f64", half, COMPLEX), ("IRFFT", half, COMPLEX, shape, "f64")]
        cases.append((self.random.choice(["FFT", "IFFT"]), shape, COMPLEX, shape, COMPLEX))
        results = []
        for kind, before, source, after, target in cases:
            attributes = f"fft_type = #stablehlo<fft_type {kind}>, fft_length = {ints(lengths)}"
            operand = self.fit(x, before, source)
            results.append(self.op("fft", operand, shape=after, element=target, attributes=attributes))
        return self.joined(results)

    def matrix(self, x, rows=None, columns=None, element=None):
        """A well-conditioned matrix, or two, whose singular values lie apart."""
        rows = rows or self.random.randint(2, 4)
        shape = [*self.random.choice([[], [2]]), rows, columns or rows]
        scale = np.eye(*shape[-2:]) * (4 + 3 * np.arange(shape[-1]))
        parts = [self.op("add", self.small(self.fit(x, shape)), self.constant(np.broadcast_to(scale, shape)))]
        if (element or self.element()) == COMPLEX:
            return self.op("complex", parts[0], self.small(self.other(shape)), element=COMPLEX)
        return parts[0]

    def triangular_solve(self, a, b, left, lower, unit, transpose="NO_TRANSPOSE"):
        flags = f"left_side = {left}, lower = {lower}, unit_diagonal = {unit}".lower()
        attributes = f"{flags}, transpose_a = #stablehlo<transpose {transpose}>"
        return self.op("triangular_solve", a, b, shape=b.shape, attributes=attributes)

    def step_triangular_solve(self, x):
        a, (left, lower, unit) = self.matrix(x), (self.random.random() < 0.5 for _ in range(3))
        b = self.other([*a.shape[:-2], *([a.shape[-1], 2] if left else [2, a.shape[-1]])], a.element)
        how = self.random.choice(["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"])
        return self.triangular_solve(a, b, left, lower, unit, how)

    def step_cholesky(self, x):
        a, lower = self.matrix(x), self.random.random() < 0.5
        factor = self.op("cholesky", a, attributes=f"lower = {str(lower).lower()}")
        mask = np.broadcast_to((np.tril if lower else np.triu)(np.ones(a.shape[-2:])), a.shape)
        kept = self.compare("GT", self.constant(mask), self.constant(np.zeros(a.shape)))
        return self.op("select", kept, factor, self.like(a, 0))

    def lapack(self, routine, operands, results, has_status=True, **options):
        config = ", ".join(f"{name} = {ord(letter)} : ui8" for name, letter in options.items())
        names = routine.split("/")
        target = f"z{names[-1]}" if operands[0].element == COMPLEX else f"d{names[0]}"
        attributes = f'call_target_name = "lapack_{target}_ffi", mhlo.backend_config = {{{config}}}'
        status = [(operands[-1].shape[:-2], "i32")] if has_status else []
        return self.ops("custom_call", operands, results + status, attributes)[: len(results)]

    def factorize(self, routine, a, element, **options):
        return self.lapack(
            routine, [a], [(a.shape, a.element), ([*a.shape[:-2], min(a.shape[-2:])], element)], **options
        )

    def flipped(self, a):
        return self.op("reverse", a, attributes=f"dimensions = {ints([len(a.shape) - 2])}")

    def step_lu(self, x):
        return self.factorize("getrf", self.flipped(self.matrix(x, *self.sizes(2, 2, 4))), "i32")[0]

    def step_lu_solve(self, x):
        factors = self.factorize("getrf", self.flipped(self.matrix(x)), "i32")[0]
        b = self.other([*factors.shape[:-1], 2], factors.element)
        return self.triangular_solve(factors, self.triangular_solve(factors, b, True, True, True), True, False, False)

    def step_qr(self, x):
        a = self.matrix(x, *self.sizes(2, 2, 4))
        packed, scales = self.factorize("geqrf", a, a.element, has_status=False)
        (rows, columns), rank = a.shape[-2:], len(a.shape)
        thin = self.slice(packed, [0] * rank, [*a.shape[:-1], min(rows, columns)])
        full = self.concatenate(
            [thin, self.like(self.new([*a.shape[:-1], max(rows - columns, 0)], a.element), 0)], rank - 1
        )
        products = [self.lapack("orgqr/ungqr", [v, scales], [(v.shape, v.element)], False)[0] for v in [thin, full]]
        return self.joined([packed, scales, *products])

    def weighted_product(self, left, values, right):
        """A matrix function, which does not depend on the phases of the vectors."""
        weights = self.op("convert", self.op("sine", values), element=left.element)
        rank = len(left.shape)
        return self.matmul(
            self.op("multiply", left, self.broadcast(weights, left.shape, [*range(rank - 2), rank - 1])), right
        )

    def step_eigh(self, x):
        vectors, values = self.factorize("syevd/heevd", self.matrix(x), "f64", mode="V", uplo=self.random.choice("LU"))
        return self.joined([values, self.weighted_product(vectors, values, self.adjoint(vectors))])

    def step_svd(self, x):
        a = self.matrix(x, *self.sizes(2, 2, 4))
        batch, (rows, columns), size = a.shape[:-2], a.shape[-2:], min(a.shape[-2:])
        results = [([*batch, size], "f64"), ([*batch, rows, size], a.element), ([*batch, size, columns], a.element)]
        _, values, left, right = self.lapack("gesdd", [a], [(a.shape, a.element), *results], mode="S")
        return self.joined([values, self.weighted_product(left, values, right)])

    def step_tridiagonal_solve(self, x):
        middle = self.op("add", self.small(self.fit(x, [2, 4])), self.constant(np.full([2, 4], 5.0)))
        below, above, b = self.small(self.other([2, 4])), self.small(self.other([2, 4])), self.other([2, 4, 3])
        operands = [below, middle, above, b]
        return self.lapack("gtsv", operands, [(x.shape, x.element) for x in operands])[3]

    def step_narrow(self, x):
        x, y = (self.op("convert", self.fit(value, [2, 2]), element="f32") for value in [x, self.pick()])
        rounded = self.op("reduce_precision", x, attributes="exponent_bits = 8 : i32, mantissa_bits = 23 : i32")
        return self.joined([self.op("sine", rounded), self.dot(x, y, ([], []), ([1], [0]), "f64")])

    def inner(self, x):
        """A random step inside a region, which may also use values from outside. The result is like `x`."""
        outer, self.pool = self.pool, [*self.pool, x]
        self.depth += 1
        step = self.random.choice(CONTROL if self.depth == 1 and self.random.random() < 0.4 else LIGHT)
        result = self.real(getattr(self, f"step_{step}")(x))
        mixed = self.op(
            "add", self.fit(result, x.shape), self.broadcast(self.total(self.op("sine", result)), x.shape, [])
        )
        self.pool, self.depth = outer, self.depth - 1
        return self.op(
            "multiply",
            self.op("add", x, self.op("sine", self.op("multiply", mixed, self.like(x, 0.2)))),
            self.like(x, 0.7),
        )

    def step_if(self, x):
        x, y = self.fit(x, [3]), self.other([2])
        branches = [self.region([], lambda: [self.inner(x), y]), self.region([], lambda: [x, self.inner(y)])]
        condition = self.compare("GT", self.total(x), self.constant(0.0))
        return self.joined(self.ops("if", [condition], [([3], "f64"), ([2], "f64")], regions=branches))

    def step_case(self, x):
        x = self.fit(x, [3])
        branches = [self.region([], body) for body in [lambda: self.inner(x), lambda: self.noise([3]), lambda: x]]
        self.random.shuffle(branches)
        return self.op("case", self.index(-1, 3), shape=[3], element="f64", regions=branches)

    def counted(self, inits, body, start=0, end=5, step=1, direction="LT", element="i32"):
        """A loop whose counter is its last carry."""
        limit = end if isinstance(end, Tensor) else self.constant(end, element)

        def trip(*carries):
            return [*body(carries[-1], *carries[:-1]), self.op("add", carries[-1], self.like(carries[-1], step))]

        inits = [*inits, self.constant(start, element)]
        return self.loop(inits, lambda *carries: self.compare(direction, carries[-1], limit), trip)

    def step_counted_loop(self, x):
        counters = [
            (0, 19, 1, "LT"),
            (1, 10, 3, "LE"),
            (6, 0, -1, "GT"),
            (7, -3, -2, "GE"),
            (2, 8, 2, "NE"),
            (3, 3, 1, "LT"),
        ]

        def trip(counter, a, b, fixed):
            time = self.broadcast(self.op("convert", counter, element="f64"), a.shape, [])
            return [b, self.inner(self.op("add", self.op("multiply", a, fixed), self.op("sine", time))), fixed]

        inits = [self.fit(x, [3]), self.other([3]), self.small(self.other([3]))]
        return self.joined(
            self.counted(inits, trip, *self.random.choice(counters), self.random.choice(["i8", "i32", "i64"]))
        )

    def step_open_loop(self, x):
        """A trip count from an input. Some need several segments of tape."""
        end = self.index(*self.random.choice([(0, 3), (120, 700)]))
        end = self.random.choice([end, self.op("minimum", end, self.like(end, 200))])
        rate = self.small(self.other([3]))

        def trip(_, a, total):
            return [
                self.op(
                    "add", a, self.op("multiply", self.op("cosine", self.op("multiply", a, rate)), self.like(a, 0.01))
                ),
                self.op("add", total, self.op("multiply", self.op("sine", a), self.like(a, 0.01))),
            ]

        return self.joined(self.counted([self.fit(x, [3]), self.other([3])], trip, end=end)[:2])

    def step_data_dependent_loop(self, x):
        def trip(a, time):
            a = self.inner(a)
            return [a, self.op("add", time, self.positive(self.total(a)))]

        inits = [self.fit(x, [3]), self.constant(0.0)]
        return self.joined(self.loop(inits, lambda _, time: self.compare("LT", time, self.constant(4.0)), trip))

    def step_triangular_loops(self, x):
        def trip(counter, a):
            return self.counted([a], lambda _, b: [self.inner(b)], end=counter)[:1]

        return self.counted([self.fit(x, [2])], trip, end=4)[0]

    def step_scan(self, x):
        trips, width = self.random.choice([(5, 3), (18, 3), (17, 36)])
        inputs, weights = self.fit(x, [trips, width]), self.small(self.other([width, width]))
        start = self.random.choice([self.like(inputs, 0), inputs])
        zero, backwards = self.constant(0, "i32"), self.random.random() < 0.5

        def trip(counter, state, outputs):
            row = self.op("subtract", self.like(counter, trips - 1), counter) if backwards else counter
            state = self.op("multiply", self.matmul(state, weights), self.like(state, 1 / width))
            state = self.op("tanh", self.op("add", state, self.dynamic_slice(inputs, [row, zero], state.shape)))
            return [state, self.op("dynamic_update_slice", outputs, state, row, zero)]

        state, outputs, _ = self.counted([self.other([1, width]), start], trip, end=trips)
        if self.random.random() < 0.5:
            outputs = self.reduce(self.op("multiply", outputs, self.op("add", outputs, inputs)), [0])
        return self.joined([state, outputs])

    def step_row_updates(self, x):
        zero, reads_all = self.constant(0, "i32"), self.random.random() < 0.5

        def trip(counter, table):
            source = self.op("remainder", self.op("multiply", counter, counter), self.like(counter, 9))
            row = self.dynamic_slice(table, [source, zero], [1, 3])
            if reads_all:
                row = self.op("add", row, self.reshape(self.reduce(self.op("multiply", table, table), [0]), [1, 3]))
            table = self.op(
                "dynamic_update_slice",
                table,
                self.op("sine", self.op("multiply", row, self.like(row, 0.3))),
                counter,
                zero,
            )
            body = self.random.choice(["add", "multiply", lambda old, new: new])
            update = self.reshape(self.op("cosine", self.op("multiply", row, self.like(row, 0.2))), [3])
            return [self.scatter(table, self.reshape(source, [1]), update, [[0], [0], [], [], [0], 0], body)]

        return self.counted([self.fit(x, [8, 3])], trip, end=self.random.choice([6, 11]))[0]


CONTROL = "if case counted_loop open_loop data_dependent_loop triangular_loops scan row_updates".split()
LIGHT = "select softmax shapes dynamic_slices dot gather sort triangular_solve".split()
# Single precision needs a longer step and a looser tolerance, so it is tested apart.
STEPS = [name[5:] for name in dir(Program) if name.startswith("step_") and name != "step_narrow"]
