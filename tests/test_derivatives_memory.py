"""The scratch that the gradients of long loops take, and that they are right when they take little."""

import json

import long_loops
import numpy as np
import pytest
from command import evaluate, hloc, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def inspect(text, *flags):
    report = json.loads(hloc("inspect", write("loop.mlir", text), "--grad", "0", "--json", *flags).stdout)
    return report["entries"][0]["scratch_bytes"], report["tapes"]


@pytest.mark.parametrize("program", [long_loops.plain, long_loops.stacking])
def test_checkpoints_fit_a_long_loop_into_16_mib(program):
    trips, x = 100_000, np.linspace(-2, 2, 1024).reshape(1, -1)
    scratch, tapes = inspect(program(trips, 1024), "--checkpoint")
    assert sum(tape["bytes"] for tape in tapes) <= scratch < 16 << 20
    assert [tape["rows"] for tape in tapes] == [316, 317]

    state, slope, slopes = x[0, ::128], 1, 0
    for _ in range(trips):
        state, slope = state + 1e-5 * np.sin(state), slope * (1 + 1e-5 * np.cos(state))
        slopes = slopes + slope
    _, gradient = evaluate("loop.mlir", [x], "--grad", "0", "--checkpoint")
    np.testing.assert_allclose(gradient[0, ::128], slope if program is long_loops.plain else slopes, 1e-9)


@pytest.mark.parametrize("program", [long_loops.stacking, long_loops.updating_rows])
def test_scratch_grows_with_the_trips(program):
    (short, _), (long, [tape]) = (inspect(program(trips, 64)) for trips in [1000, 10_000])
    assert long <= 12 * short
    assert tape["bytes"] == 10_000 * 64 * 8


def test_a_tape_too_large_to_keep_is_checkpointed_unasked():
    assert inspect(long_loops.plain(1_000_000, 1024))[0] < 32 << 20
