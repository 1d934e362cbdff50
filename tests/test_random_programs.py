"""Random programs give NumPy's results exactly, on the tuned path and under -O0."""

import os
import platform
import subprocess

import numpy as np
import pytest
from random_programs import RandomProgram, RowProgram

# HLOC_SEEDS=1000-2000 searches further.
FIRST, LAST = map(int, os.environ.get("HLOC_SEEDS", "0-40").split("-"))


def run(program, inputs, folder, *flags):
    (folder / "program.mlir").write_text(program.text())
    np.savez(folder / "in.npz", *inputs)
    files = [folder / "program.mlir", "--input", folder / "in.npz", "--output", folder / "out.npz"]
    subprocess.run([os.environ.get("HLOC", "target/release/hloc"), "run", *files, *flags], check=True, timeout=120)
    with np.load(folder / "out.npz") as results:
        return [results[name] for name in results.files]


def check(program, folder, *flags):
    results = run(program, [x.data for x in program.inputs], folder, *flags)
    for result, expected in zip(results, program.results, strict=True):
        np.testing.assert_array_equal(result, expected.data, f"{expected.name} with {flags}", strict=True)


@pytest.mark.parametrize("seed", range(FIRST, LAST))
def test_tuned_and_plain_paths_match_numpy(seed, tmp_path):
    program = RandomProgram(seed)
    check(program, tmp_path, "--guard")
    if seed % 2 == 0:
        check(program, tmp_path, "-O0")


@pytest.mark.parametrize("seed", range(FIRST, FIRST + (LAST - FIRST) // 4))
def test_programs_large_enough_for_threads_match_numpy(seed, tmp_path):
    check(RandomProgram(seed, steps=16, largest=400_000), tmp_path, "--threads", "3")


@pytest.mark.parametrize("seed", range(FIRST, FIRST + (LAST - FIRST) // 2))
def test_row_by_row_programs_match_numpy(seed, tmp_path):
    cpu = ["--cpu", "x86-64"] if seed % 4 == 3 and platform.machine() == "x86_64" else []
    check(RowProgram(seed, steps=10, largest=400_000), tmp_path, "--guard", *cpu)


@pytest.mark.parametrize("seed", range(FIRST, FIRST + (LAST - FIRST) // 8))
def test_rounding_does_not_depend_on_threads(seed, tmp_path):
    program = RowProgram(seed, steps=10, largest=400_000)
    noise = np.random.RandomState(seed)
    inputs = [
        (x.data + noise.random(x.shape) * (x.data.dtype.kind == "f")).astype(x.data.dtype) for x in program.inputs
    ]
    alone, shared = (run(program, inputs, tmp_path, "--threads", threads) for threads in "13")
    assert [x.tobytes() for x in alone] == [x.tobytes() for x in shared]
