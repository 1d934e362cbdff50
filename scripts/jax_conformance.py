"""Runs the conformance corpus's JAX programs, unchanged, on hloc's plugin, and judges values and gradients.

JAX_PLATFORMS=hloc PYTHONPATH=python python scripts/jax_conformance.py FOLDER [REGEX]

FOLDER holds corpus/ and tools/. The Python must have JAX.
"""

from __future__ import annotations

import importlib
import json
import re
import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np


def main(folder: Path, pattern: str) -> int:
    sys.path.insert(0, str(folder / "tools"))
    mismatch = importlib.import_module("compare").mismatch
    operations, workloads = (importlib.import_module(f"programs.{name}") for name in ("operations", "workloads"))
    programs: dict[str, Any] = {f"operations/{name}": program for name, program in operations.PROGRAMS.items()}
    programs |= {f"workloads/{make.__name__}": make(True) for group in workloads.GROUPS.values() for make in group}
    if jax.default_backend() != "hloc":
        sys.exit("set JAX_PLATFORMS=hloc")

    passed = failed = 0
    for name, program in programs.items():
        case = folder / "corpus" / "jax" / name
        checks = [("expected", program.function), ("expected_grad", program.with_gradient())]
        for kind, function in checks[: 1 + bool(program.grad)] if re.search(pattern, name) else []:
            try:
                results = [np.asarray(leaf) for leaf in jax.tree.leaves(jax.jit(function)(*program.inputs))]
                expected = list(np.load(case / f"{kind}.npz").values())
                problem = mismatch(results, expected, json.loads((case / "case.json").read_text()))
            except (jax.errors.JaxRuntimeError, NotImplementedError) as error:
                problem = str(error)
            if problem:
                print(f"{name} ({kind}): {problem}", flush=True)
            passed, failed = passed + (not problem), failed + bool(problem)
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0 or passed == 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else ""))
