"""What the tests of bytecode, PJRT and the Python package share."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from command import HLOC
from numpy.typing import NDArray

PLUGIN = HLOC.with_name("libhloc_pjrt.so")
HOME = Path(
    os.environ.get("HLOC_HOME") or Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "hloc"
)


def command(*words: str | Path, **environment: str) -> subprocess.CompletedProcess[str]:
    environment = os.environ | environment
    return subprocess.run(
        words, capture_output=True, text=True, errors="replace", timeout=300, check=False, env=environment
    )


def succeed(*words: str | Path, **environment: str) -> str:
    done = command(*words, **environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def refusal(*arguments: str | Path, status: int = 1, **environment: str) -> str:
    done = command(HLOC, *arguments, **environment)
    assert done.returncode == status, done.stderr
    return done.stderr


def results(folder: Path, program: Path, inputs: list[NDArray[Any]], *flags: str | Path) -> list[NDArray[Any]]:
    np.savez(folder / "in.npz", *inputs)
    succeed(HLOC, "run", program, "--input", folder / "in.npz", "--output", folder / "out.npz", *flags)
    with np.load(folder / "out.npz") as archive:
        return list(archive.values())


def assert_close(actual: list[NDArray[Any]], expected: list[Any]) -> None:
    for got, wanted in zip(actual, expected, strict=True):
        assert got.shape == np.shape(wanted)
        np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5)
