"""Softmaxes that weigh dots, against NumPy in f64."""

import numpy as np
import pytest
from command import evaluate, hloc, write

pytestmark = [pytest.mark.usefixtures("in_empty_folder"), pytest.mark.filterwarnings("ignore::RuntimeWarning")]

HEADS, DEPTH = 3, 32


def attention(queries: int, length: int, fill: float, hides: bool = False, layers: int = 0) -> str:
    """With `hides`, the mask is true where nothing is seen. With `layers`, a loop makes queries of the result."""
    q, kv, scores, rows = (
        "tensor<" + "x".join(map(str, dims)) + "xf32>"
        for dims in [(HEADS, queries, DEPTH), (HEADS, length, DEPTH), (HEADS, queries, length), (HEADS, queries)]
    )
    mask, masks = f"tensor<{queries}x{length}xi1>", scores.replace("f32", "i1")
    layer = f"""
      %dots = stablehlo.dot_general %q, %k, batching_dims = [0] x [0], contracting_dims = [2] x [2]
        : ({q}, {kv}) -> {scores}
      %masks = stablehlo.broadcast_in_dim %mask, dims = [1, 2] : ({mask}) -> {masks}
      %fill = stablehlo.constant dense<0x{np.float32(fill).view(np.uint32):08X}> : {scores}
      %scores = stablehlo.select %masks, {"%fill, %dots" if hides else "%dots, %fill"} : {masks}, {scores}
      %least = stablehlo.constant dense<0xFF800000> : tensor<f32>
      %zero = stablehlo.constant dense<0.0> : tensor<f32>
      %max = stablehlo.reduce(%scores init: %least) applies stablehlo.maximum across dimensions = [2]
        : ({scores}, tensor<f32>) -> {rows}
      %maxes = stablehlo.broadcast_in_dim %max, dims = [0, 1] : ({rows}) -> {scores}
      %shifted = stablehlo.subtract %scores, %maxes : {scores}
      %weights = stablehlo.exponential %shifted : {scores}
      %sum = stablehlo.reduce(%weights init: %zero) applies stablehlo.add across dimensions = [2]
        : ({scores}, tensor<f32>) -> {rows}
      %sums = stablehlo.broadcast_in_dim %sum, dims = [0, 1] : ({rows}) -> {scores}
      %shares = stablehlo.divide %weights, %sums : {scores}
      %turned = stablehlo.dot_general %v, %shares, batching_dims = [0] x [0], contracting_dims = [1] x [2]
        : ({kv}, {scores}) -> tensor<{HEADS}x{DEPTH}x{queries}xf32>
      %y = stablehlo.transpose %turned, dims = [0, 2, 1] : (tensor<{HEADS}x{DEPTH}x{queries}xf32>) -> {q}
    """
    loop = f"""
      %start = stablehlo.constant dense<0> : tensor<i32>
      %end = stablehlo.constant dense<{layers}> : tensor<i32>
      %one = stablehlo.constant dense<1> : tensor<i32>
      %loop:2 = stablehlo.while(%i = %start, %q = %first) : tensor<i32>, {q} cond {{
        %more = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      }} do {{ {layer}
        %next = stablehlo.add %i, %one : tensor<i32>
        stablehlo.return %next, %y : tensor<i32>, {q}
      }}
    """
    first, body, result = ("%first", loop, "%loop#1") if layers else ("%q", layer, "%y")
    return f"func.func @main({first}: {q}, %k: {kv}, %v: {kv}, %mask: {mask}) -> {q} {{ {body} return {result} : {q} }}"


def reference(q, k, v, visible, fill):
    scores = np.where(visible, q.astype(np.float64) @ k.swapaxes(1, 2), fill)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ v


def arrays(queries: int, length: int) -> list[np.ndarray]:
    rng = np.random.default_rng(length)
    return [rng.standard_normal((HEADS, rows, DEPTH), np.float32) for rows in (queries, length, length)]


@pytest.mark.parametrize(
    ("queries", "length", "fill", "hides", "layers", "flags"),
    [
        (1, 256, -1e9, False, 0, ["--guard"]),
        (3, 77, -np.inf, True, 0, ["--guard"]),
        (2, 130, -20.0, False, 2, []),
        (2, 20_000, -3e38, True, 0, ["--threads", "3"]),
        (70, 100, -1e9, False, 0, []),
    ],
)
def test_any_mask(queries, length, fill, hides, layers, flags):
    module, (q, k, v) = write("program.mlir", attention(queries, length, fill, hides, layers)), arrays(queries, length)
    positions, rows = np.arange(length), np.arange(queries)[:, None]
    masks = [positions <= last + rows for last in (0, 37, length - 1)]
    # With holes, and with a row that sees nothing, which a finite fill makes see everything.
    masks += [(positions % 3 == rows % 3) & (positions < 50), positions < 9 * rows]
    for visible in masks:
        [got], wanted = evaluate(module, [q, k, v, visible ^ hides], *flags), q
        for _ in range(max(layers, 1)):
            wanted = reference(wanted, k, v, visible, fill)
        np.testing.assert_allclose(got, wanted, atol=1e-4)


@pytest.mark.parametrize(("fill", "layers"), [(-1e9, 0), (-np.inf, 0), (-1e9, 2)])
def test_the_cache_is_not_read_past_the_last_visible_position(fill, layers):
    module, (q, k, v) = write("program.mlir", attention(1, 200, fill, layers=layers)), arrays(1, 200)
    visible = np.arange(200)[None] < 41
    [clean] = evaluate(module, [q, k, v, visible])
    k[:, 41:] = v[:, 41:] = np.nan
    np.testing.assert_array_equal(evaluate(module, [q, k, v, visible])[0], clean)
    kernels = hloc("compile", module, "-o", "program.o", "--print-ir-after", "limit-kernels").stderr.splitlines()
    assert sum('family = "dense"' in line and "hloc.sizes" in line for line in kernels) == 2


def test_scores_under_the_fill_give_the_hidden_positions_their_weight():
    module, (q, k, v) = write("program.mlir", attention(1, 200, -1e9)), arrays(1, 200)
    q[0], k[0], visible = 1e5, -1e5, np.arange(200)[None] < 5
    np.testing.assert_allclose(evaluate(module, [q, k, v, visible])[0], reference(q, k, v, visible, -1e9), atol=1e-5)


@pytest.mark.parametrize("queries", [1, 70])
def test_a_score_that_is_not_finite_spoils_its_rows_alone(queries):
    module, (q, k, v) = write("program.mlir", attention(queries, 100, -1e9)), arrays(queries, 100)
    k[0, 33, 0], k[1, 0, 0], visible = np.nan, np.inf, np.ones((queries, 100), bool)
    np.testing.assert_allclose(evaluate(module, [q, k, v, visible])[0], reference(q, k, v, visible, -1e9), atol=1e-4)


def test_dividing_last_does_not_overflow():
    module, (q, k, v) = write("program.mlir", attention(70, 100, -1e9)), arrays(70, 100)
    [got] = evaluate(module, [q * 0, k, v * 0 + 3e38, np.ones((70, 100), bool)])
    np.testing.assert_allclose(got, 3e38, rtol=1e-5)
