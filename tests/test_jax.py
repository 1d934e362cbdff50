"""Runs the checks in jax/ under a Python that has JAX: $HLOC_JAX_PYTHON, or the one that scripts/setup-jax installs."""

from __future__ import annotations

import os
import re
from pathlib import Path

import pytest
from command import HLOC, ROOT
from running import HOME, PLUGIN, command, succeed

PYTHON = Path(os.environ.get("HLOC_JAX_PYTHON", HOME / "jax/bin/python"))

pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="needs scripts/setup-jax")


def run(script: Path, platform: str) -> str:
    paths = os.pathsep.join([str(ROOT / "python"), *filter(None, [os.environ.get("PYTHONPATH")])])
    return succeed(PYTHON, "-B", script, HLOC=str(HLOC), PYTHONPATH=paths, JAX_PLATFORMS=platform)


@pytest.mark.skipif(not PLUGIN.exists(), reason="libhloc_pjrt.so is not built")
def test_jax_runs_on_the_plugin() -> None:
    run(ROOT / "tests/jax/check_plugin.py", "hloc,cpu")


def test_python_package() -> None:
    run(ROOT / "tests/jax/check_package.py", "cpu")


@pytest.mark.skipif(not PLUGIN.exists(), reason="libhloc_pjrt.so is not built")
def test_flax_example_trains_on_the_plugin() -> None:
    if command(PYTHON, "-c", "import importlib.util as u; assert u.find_spec('flax')").returncode != 0:
        pytest.skip("needs Flax")
    losses = re.findall(r"on hloc: loss (\S+)", run(ROOT / "examples/pjrt/train.py", "hloc"))
    assert float(losses[-1]) < 0.1 < 1 < float(losses[0])
