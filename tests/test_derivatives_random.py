"""Checks reverse mode against forward mode, and both against finite differences, on random programs.

HLOC_TEST_ROUNDS=N runs N times as many programs, starting from round HLOC_TEST_FIRST_ROUND.
"""

import os
import random
import re
from pathlib import Path

import numpy as np
import pytest
from command import ROOT, hloc
from differentiable_programs import STEPS, Program, Tensor, names, types

pytestmark = pytest.mark.usefixtures("in_empty_folder")

FIRST_ROUND = int(os.environ.get("HLOC_TEST_FIRST_ROUND", "0"))
ROUNDS = range(FIRST_ROUND, FIRST_ROUND + int(os.environ.get("HLOC_TEST_ROUNDS", "1")))
STEPS_PER_PROGRAM = 4
BOTH = "{diffArgIndices = dense<[0, 1]> : tensor<2xi64>}"


def renamed(prefix, tensors):
    return [Tensor(f"%{prefix}{index}", x.shape) for index, x in enumerate(tensors)]


def function(name, arguments, lines, results):
    head = f"func.func {name}({', '.join(f'{x.name}: {x.type}' for x in arguments)}) -> ({types(results)}) {{"
    return "\n".join([head, *lines, f"return {names(results)} : {types(results)}", "}"])


def sweep(op, callee, inputs, seeds, results):
    keyword = "tangents" if op == "jvp" else "cotangents"
    call = f'gradient.{op} "auto" @{callee}({names(inputs)}) {keyword}({names(seeds)}) {BOTH}'
    return f"{names(results)} = {call} : ({types(inputs + seeds)}) -> ({types(results)})"


def gradient_of(program):
    """The function @f, which is the gradient of a weighted sum of the program's results, and its results."""
    inputs, results = renamed("x", program.inputs), renamed("g", program.inputs)
    with program.nested() as lines:
        weights = [program.noise(x.shape) for x in program.results]
    lines.append(sweep("vjp", "primal", inputs, weights, renamed("y", program.results) + results))
    return program.function("primal") + "\n" + function("private @f", inputs, lines, results), results


def run(text, arrays, flags):
    Path("program.mlir").write_text(text)
    np.savez("inputs.npz", *arrays)
    log = hloc("run", "-vv", "program.mlir", "--input", "inputs.npz", "--output", "outputs.npz", *flags).stderr
    with np.load("outputs.npz") as outputs:
        return [outputs[name] for name in outputs.files], log


def check(seed, steps, order=1, step=1e-6, tolerance=1e-6):
    """Gives the pairs of mode and op that Enzyme saw."""
    program, numbers = Program(seed, steps), np.random.RandomState(seed)
    text, outputs = gradient_of(program) if order == 2 else (program.function("f"), program.results)
    x, v, above, below = (renamed(prefix, program.inputs) for prefix in "xvab")
    w, y, same_y, dy, y_above, y_below = (renamed(prefix, outputs) for prefix in ["w", "y", "z", "dy", "ya", "yb"])
    dx = renamed("dx", x)
    lines = [sweep("jvp", "f", x, v, y + dy), sweep("vjp", "f", x, w, same_y + dx)]
    for moved, results in [(above, y_above), (below, y_below)]:
        lines.append(f"{names(results)} = func.call @f({names(moved)}) : ({types(moved)}) -> ({types(results)})")
    groups = [y, same_y, dy, y_above, y_below, dx]
    text += "\n" + function("@main", x + v + above + below + w, lines, sum(groups, []))

    x, v, w = ([numbers.uniform(-1, 1, tensor.shape) for tensor in tensors] for tensors in [x, v, w])
    moved = [point + sign * step * direction for sign in [1, -1] for point, direction in zip(x, v)]
    results, log = run(text, x + v + moved + w, ["--checkpoint"] if seed % 2 else [])
    y, same_y, dy, y_above, y_below, dx = ([results.pop(0) for _ in group] for group in groups)

    about = f"seed {seed}, order {order}, steps {steps}"
    for index in range(len(y)):
        where = f"{about}, result {index}"
        assert np.isfinite(y[index]).all(), where
        np.testing.assert_allclose(same_y[index], y[index], tolerance / 1000, tolerance / 1000, err_msg=where)
        differences = (y_above[index] - y_below[index]) / (2 * step)
        scale = max(np.abs(differences).max(), np.abs(y[index]).max(), 1)
        np.testing.assert_allclose(dy[index], differences, 0, tolerance * scale, err_msg=where)
    forward, reverse = ([(a * b).sum() for a, b in zip(*pair)] for pair in [(dy, w), (dx, v)])
    assert abs(sum(forward) - sum(reverse)) <= tolerance / 1000 * np.abs(forward + reverse).sum(), about
    return {(mode, op) for mode, ops in re.findall(r"Enzyme, in (\w+) mode: (.*)", log) for op in ops.split()}


def programs(round_number):
    """Every step, dealt into a few programs."""
    deck = random.Random(round_number).sample(STEPS, len(STEPS))
    starts = range(0, len(deck), STEPS_PER_PROGRAM)
    return [(1000 * round_number + at, deck[start : start + STEPS_PER_PROGRAM]) for at, start in enumerate(starts)]


@pytest.mark.parametrize("round_number", ROUNDS)
def test_modes_agree_and_cover_the_allow_list(round_number):
    seen = check(round_number, ["narrow"], step=2**-9, tolerance=1e-3)
    for seed, steps in programs(round_number):
        seen |= check(seed, steps)
    source = (ROOT / "passes/differentiate/src/enzyme/allowed.rs").read_text()
    listed = re.findall(r"op::(\w+)", re.search(r"const ALLOWED.*?\];", source, re.DOTALL).group())
    allowed = [f"stablehlo.{name.lower()}" for name in listed]
    assert len(allowed) > 10
    assert {op for mode, op in seen if mode == "reverse"} == set(allowed)
    assert {op for mode, op in seen if mode == "forward"} == set(allowed) - {"stablehlo.divide"}


@pytest.mark.parametrize("round_number", ROUNDS)
@pytest.mark.parametrize("steps", [["convolution", "windows"], ["scan", "cholesky"], ["data_dependent_loop"]])
def test_second_derivatives(round_number, steps):
    check(round_number + 1, steps, order=2)


@pytest.mark.parametrize("round_number", ROUNDS)
def test_jacobians_hold_the_tangents(round_number):
    """The batched sweeps of both modes give what a single forward sweep gives."""
    steps = random.Random(round_number).sample(STEPS, 4)
    check_jacobians(round_number, steps)


def check_jacobians(seed, steps):
    program, numbers = Program(seed, steps), np.random.RandomState(seed)
    everything = program.joined(program.results)
    x, v = renamed("x", program.inputs), renamed("v", program.inputs)
    text, lines, results = "", [], []
    # Few results are differentiated in reverse, and many forward.
    for name, count in [("few", 3), ("many", 21)]:
        program.results = [
            program.matmul(program.noise([count, everything.size]), program.reshape(everything, [everything.size, 1]))
        ]
        text += program.function(name) + "\n"
        blocks = [Tensor(f"%{name}{at}", (count, 1, *tensor.shape)) for at, tensor in enumerate(x)]
        value, tangent = (Tensor(f"%{name}_{part}", (count, 1)) for part in ["value", "tangent"])
        lines.append(
            f'{names(blocks)} = gradient.grad "auto" @{name}({names(x)}) {BOTH} : ({types(x)}) -> ({types(blocks)})'
        )
        lines.append(sweep("jvp", name, x, v, [value, tangent]))
        results += [*blocks, tangent]
    arrays = [numbers.uniform(-1, 1, tensor.shape) for tensor in x + v]
    results, _ = run(text + function("@main", x + v, lines, results), arrays, [])
    for *blocks, tangent in [results[:3], results[3:]]:
        product = sum(np.tensordot(block, direction, direction.ndim) for block, direction in zip(blocks, arrays[2:]))
        np.testing.assert_allclose(product, tangent, 0, 1e-9 * max(np.abs(tangent).max(), 1), err_msg=f"{seed} {steps}")
