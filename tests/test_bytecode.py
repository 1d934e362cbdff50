"""Bytecode of every version means what its text does, and damaged bytecode is refused."""

from __future__ import annotations

import random
from pathlib import Path

import numpy as np
import pytest
from command import HLOC, ROOT
from running import assert_close, command, refusal, results, succeed

FOLDER = ROOT / "tests/bytecode"
NEWEST = FOLDER / "ops.1.25.3.mlirbc"


def test_every_version_reads_as_the_text_does() -> None:
    def printed(path: Path) -> str:
        # Writers spell out different defaults, which normalising leaves alone.
        text = succeed(HLOC, "opt", path)
        return text.replace(", lhs_dilate = [1]", "").replace("{}", "").replace(" )", ")")

    files = sorted(FOLDER.glob("ops.*.mlirbc"))
    assert len(files) == 6
    for path in files:
        assert printed(path) == printed(FOLDER / "ops.mlir"), path


def test_the_oldest_version_runs(tmp_path: Path) -> None:
    inputs = [np.arange(8, dtype=np.float32).reshape(2, 4) - 2.5, np.array([[1], [1]], np.int32)]
    actual = results(tmp_path, FOLDER / "ops.0.9.0.mlirbc", inputs, "-O0")
    assert_close(actual[:1], [inputs[0] @ inputs[0].T])
    assert_close(actual[5:8], [[1, 0, 0, 1, 1, 0, 0, 0, 1], [1, 1, 1], [12, 1.75, -448]])


def test_the_container_of_jax_export(tmp_path: Path) -> None:
    assert_close(results(tmp_path, FOLDER / "affine.exported", [np.arange(3, dtype=np.float32)]), [[1, 3, 5]])
    (tmp_path / "cut").write_bytes((FOLDER / "affine.exported").read_bytes()[:400])
    assert "cut short" in refusal("opt", tmp_path / "cut")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"v1.25.3", b"v1.99.0", ["StableHLO 1.99.0", "0.9.0 to 1.25.3"]),
        (b"ML\xefR\x0d", b"ML\xefR\x0f", ["version 7", "0 to 6"]),
        (b"pad_v1", b"pad_v9", ["vhlo.pad_v9"]),
    ],
)
def test_what_is_newer_is_named(tmp_path: Path, old: bytes, new: bytes, words: list[str]) -> None:
    (tmp_path / "newer").write_bytes(NEWEST.read_bytes().replace(old, new))
    message = refusal("opt", tmp_path / "newer")
    assert all(word in message for word in words), message


@pytest.mark.parametrize("name", ["ops.0.9.0.mlirbc", "ops.1.25.3.mlirbc", "ops.plain.mlirbc"])
def test_damage_is_never_a_crash(tmp_path: Path, name: str) -> None:
    sound, chance, refused = (FOLDER / name).read_bytes(), random.Random(name), 0
    for trial in range(40):
        damaged = bytearray(sound[: chance.randrange(4, len(sound))] if trial % 8 == 0 else sound)
        for _ in range(chance.randint(1, 3)):
            damaged[chance.randrange(3, len(damaged))] = chance.choice([0, 1, 0xFF, chance.randrange(256)])
        (tmp_path / "damaged").write_bytes(damaged)
        done = command(HLOC, "opt", tmp_path / "damaged")
        assert done.returncode == 0 or (done.returncode == 1 and "error: " in done.stderr), (trial, done.stderr)
        refused += done.returncode
    assert refused > 20
