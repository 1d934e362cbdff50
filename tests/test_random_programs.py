"""Random programs give NumPy's results exactly, on the tuned path and under -O0."""

import os
import subprocess

import numpy as np
import pytest
from random_programs import RandomProgram

# HLOC_SEEDS=1000-2000 searches further.
FIRST, LAST = map(int, os.environ.get("HLOC_SEEDS", "0-40").split("-"))


def check(program, folder, *flags):
    (folder / "program.mlir").write_text(program.text())
    np.savez(folder / "in.npz", *(x.data for x in program.inputs))
    files = [folder / "program.mlir", "--input", folder / "in.npz", "--output", folder / "out.npz"]
    subprocess.run([os.environ.get("HLOC", "target/release/hloc"), "run", *files, *flags], check=True, timeout=120)
    with np.load(folder / "out.npz") as results:
        assert len(results.files) == len(program.results)
        for name, expected in zip(results.files, program.results):
            np.testing.assert_array_equal(results[name], expected.data, f"{expected.name} with {flags}", strict=True)


@pytest.mark.parametrize("seed", range(FIRST, LAST))
def test_tuned_and_plain_paths_match_numpy(seed, tmp_path):
    program = RandomProgram(seed)
    check(program, tmp_path, "--guard")
    if seed % 2 == 0:
        check(program, tmp_path, "-O0")


@pytest.mark.parametrize("seed", range(FIRST, FIRST + (LAST - FIRST) // 4))
def test_programs_large_enough_for_threads_match_numpy(seed, tmp_path):
    check(RandomProgram(seed, steps=16, largest=400_000), tmp_path, "--threads", "3")
