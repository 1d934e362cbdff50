"""Random functions whose derivatives are sparse, and whose branches, loops and indices depend on their inputs."""

import numpy as np
from differentiable_programs import Program, ints


class Moving(Program):
    """Any step of a `Program`. Its indices follow the input, unless the seed is even."""

    def __init__(self, seed, steps):
        self.is_fixed = seed % 2 == 0
        super().__init__(seed, steps)

    def index(self, low, high, shape=(), element="i32"):
        if self.is_fixed:
            return super().index(low, high, shape, element)
        x = self.fit(self.inputs[0], shape)
        wave = self.op("abs", self.op("sine", self.op("multiply", x, self.like(x, 50))))
        spread = self.op("multiply", wave, self.like(x, high - low + 0.99))
        return self.op("convert", self.op("floor", self.op("add", spread, self.like(x, low))), element=element)

    def as_main(self, is_scalar):
        """With `is_scalar`, the one result is a weighted sum of squares."""
        if is_scalar:
            everything = self.joined(self.results)
            squares = self.op("multiply", everything, everything)
            self.results = [self.total(self.op("multiply", squares, self.noise(everything.shape)))]
        return self.function("main").replace("private ", "")


class Staged(Moving):
    """Steps that keep the rows of a long array mostly apart."""

    ROWS, WIDTH = 53, 3

    def __init__(self, seed, steps):
        super().__init__(seed, [])
        self.inputs = [self.new((self.ROWS, self.WIDTH)), self.new((2,))]
        x = self.inputs[0]
        for step in steps:
            x = getattr(self, f"row_{step}")(x)
        self.results = [x, self.total(self.op("cosine", self.column(self.inputs[0], 1)))]

    def column(self, x, at):
        return self.slice(x, [0, at], [self.ROWS, at + 1])

    def rolled(self, x, axis):
        cut = [0, 0]
        cut[axis] = 1
        first = [1 if at == axis else size for at, size in enumerate(x.shape)]
        return self.concatenate([self.slice(x, cut, x.shape), self.slice(x, [0, 0], first)], axis)

    def row_mix(self, x):
        return self.op(
            "divide", self.op("sine", self.rolled(x, 1)), self.positive(self.op("multiply", x, self.noise(x.shape)))
        )

    def row_stencil(self, x):
        return self.op("subtract", self.op("multiply", x, x), self.op("tanh", self.rolled(x, 0)))

    def row_parameter(self, x):
        shared = self.positive(self.reshape(self.slice(self.inputs[1], [1], [2]), []))
        return self.op("multiply", x, self.broadcast(shared, x.shape, []))

    def row_matrix(self, x):
        weights = self.numbers.uniform(-1, 1, (self.WIDTH, self.WIDTH)) * (
            self.numbers.rand(self.WIDTH, self.WIDTH) < 0.6
        )
        return self.op("add", x, self.op("chlo.atan", self.matmul(x, self.constant(weights))))

    def row_select(self, x):
        is_large = self.compare("GT", x, self.like(x, 0.1))
        return self.op("select", is_large, self.op("sqrt", self.op("abs", x)), self.op("maximum", self.rolled(x, 1), x))

    def row_branch(self, x):
        corner = self.reshape(self.slice(self.inputs[0], [0, 0], [1, 1]), [])
        branches = [self.region([], lambda step=step: step(x)) for step in (self.row_mix, self.row_stencil)]
        return self.op(
            "if", self.compare("GT", corner, self.like(corner, 0)), shape=x.shape, element="f64", regions=branches
        )

    def row_loop(self, x):
        return self.counted([x], lambda _, y: [self.row_mix(y)], end=2)[0]

    def row_open_loop(self, x):
        return self.counted([x], lambda _, y: [self.row_mix(y)], end=self.index(0, 3))[0]

    def row_scan(self, x):
        zero = self.constant(0, "i32")

        def trip(counter, rows):
            row = self.dynamic_slice(x, [counter, zero], [1, self.WIDTH])
            return [self.op("dynamic_update_slice", rows, self.op("multiply", row, self.rolled(row, 1)), counter, zero)]

        return self.counted([self.like(x, 0)], trip, end=self.ROWS)[0]

    def row_solve(self, x):
        square = (self.ROWS, self.WIDTH, self.WIDTH)
        mixed = self.op("multiply", self.broadcast(self.small(x), square, [0, 2]), self.noise(square))
        matrices = self.op("add", mixed, self.broadcast(self.constant(3 * np.eye(self.WIDTH)), square, [1, 2]))
        left, lower, unit = (self.random.choice(["true", "false"]) for _ in range(3))
        turn = self.random.choice(["NO_TRANSPOSE", "TRANSPOSE"])
        sides = self.reshape(x, (*x.shape, 1) if left == "true" else (self.ROWS, 1, self.WIDTH))
        options = (
            f"left_side = {left}, lower = {lower}, unit_diagonal = {unit}, transpose_a = #stablehlo<transpose {turn}>"
        )
        return self.reshape(
            self.op("triangular_solve", matrices, sides, shape=sides.shape, attributes=options), x.shape
        )

    def row_gather(self, x):
        numbers = (
            "#stablehlo.gather<collapsed_slice_dims = [1], operand_batching_dims = [0], "
            "start_indices_batching_dims = [0], start_index_map = [1], index_vector_dim = 2>"
        )
        attributes = f"dimension_numbers = {numbers}, slice_sizes = {ints([1, 1])}"
        return self.op("multiply", x, self.op("gather", x, self.index(-1, self.WIDTH, x.shape), attributes=attributes))


ROW_STEPS = [name[4:] for name in dir(Staged) if name.startswith("row_")]
