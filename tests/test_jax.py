"""Runs the checks in jax/ under a Python that has JAX: $HLOC_JAX_PYTHON, or the one that scripts/setup-jax installs."""

import os
import re
from pathlib import Path

import pytest
from command import HLOC, ROOT
from running import HOME, succeed

PYTHON = Path(os.environ.get("HLOC_JAX_PYTHON", HOME / "jax/bin/python"))


def run(script, *arguments, platform="cpu", python=PYTHON):
    paths = os.pathsep.join(
        [str(ROOT / "python"), str(ROOT / "benches"), *filter(None, [os.environ.get("PYTHONPATH")])]
    )
    return succeed(python, "-B", ROOT / script, *arguments, HLOC=str(HLOC), PYTHONPATH=paths, JAX_PLATFORMS=platform)


def test_jax_runs_on_the_plugin():
    run("tests/jax/check_plugin.py", platform="hloc,cpu")


@pytest.mark.parametrize("python", [PYTHON, HOME / "jax-oldest/bin/python"], ids=["newest", "oldest"])
def test_python_package(python):
    run("tests/jax/check_package.py", python=python)


@pytest.mark.parametrize("script", ["exports", "operations", "libraries", "source_lines", "casadi", "updates", "sizes"])
def test_against_jax(script):
    run(f"tests/jax/check_{script}.py")


def test_ipopt_reaches_casadis_own_solution():
    said = run("examples/ipopt/solve.py")
    assert said.count("Solve_Succeeded") == 2
    assert float(said.split()[-1]) < 1e-6


def test_flax_example_trains_on_the_plugin():
    losses = re.findall(r"on hloc: loss (\S+)", run("examples/pjrt/train.py", platform="hloc"))
    assert float(losses[-1]) < 0.1 < 1 < float(losses[0])
