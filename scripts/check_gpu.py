#!/usr/bin/env python3
"""Runs workloads and their gradients as CUDA executables, and compares the results with the expected ones.

A case is a folder with program.mlir, inputs.npz, expected.npz and case.json. Where case.json lists arguments under
"grad", expected_grad.npz holds the results and then those gradients. This needs NumPy, and `hloc` or $HLOC.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

# Of the largest expected value, by the size of a real number.
TOLERANCES = {2: 4e-3, 4: 2e-4, 8: 1e-10}
# A GPU would round the operands of f32 dots to 10 bits, and a tolerance wide enough for that would hide real faults.
EXACT_DOTS = {
    "NVIDIA_TF32_OVERRIDE": "0",
    "XLA_FLAGS": f"--xla_gpu_enable_triton_gemm=false {os.environ.get('XLA_FLAGS', '')}",
}


class Failure(Exception):
    pass


@dataclass
class Check:
    name: str
    program: list[str | Path]
    inputs: Path
    expected: Path
    tolerance: float | None


def checks(cases: Path) -> Iterator[Check]:
    for folder in sorted(path.parent for path in cases.glob("*/case.json")):
        facts = json.loads((folder / "case.json").read_text())
        program, inputs, tolerance = folder / "program.mlir", folder / "inputs.npz", facts.get("rtol")
        yield Check(folder.name, [program], inputs, folder / "expected.npz", tolerance)
        if facts.get("grad"):
            flag = "--grad=" + ",".join(map(str, facts["grad"]))
            yield Check(f"{folder.name}.grad", [program, flag], inputs, folder / "expected_grad.npz", tolerance)


def hloc(*arguments: str | Path) -> None:
    command = [os.environ.get("HLOC", "hloc"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | EXACT_DOTS, check=False)
    if done.returncode != 0:
        raise Failure(done.stderr.strip())


def this_gpu() -> str:
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        capability = subprocess.run(query, capture_output=True, text=True, check=True).stdout.split()[0]
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: found no GPU ({error}); --target names one")
    return "cuda:sm_" + capability.replace(".", "")


def worst_error(results: Path, check: Check) -> float:
    """Relative to the largest value of its array."""
    actual, expected = (list(np.load(path).values()) for path in (results, check.expected))
    if [(x.shape, x.dtype) for x in actual] != [(x.shape, x.dtype) for x in expected]:
        raise Failure("the results have other shapes or types than expected")
    worst = 0.0
    for index, (got, want) in enumerate(zip(actual, expected, strict=True)):
        is_inexact = want.dtype.kind in "fc"
        finite = np.isfinite(want) if is_inexact else np.zeros(want.shape, bool)
        if not np.array_equal(got[~finite], want[~finite], equal_nan=is_inexact):
            raise Failure(f"result {index} differs")
        if finite.any():
            error = float(np.abs(got[finite] - want[finite]).max() / max(np.abs(want[finite]).max(), 1e-3))
            if not error <= (check.tolerance or TOLERANCES[want.real.itemsize]):
                raise Failure(f"result {index} is off by {error:.1e} of its largest value")
            worst = max(worst, error)
    return worst


def run(check: Check, target: str, plugin: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        executable, results = Path(folder, "program.pjrt"), Path(folder, "results.npz")
        hloc("compile", *check.program, "--target", target, *plugin, "-o", executable)
        hloc("run", executable, *plugin, "--input", check.inputs, "--output", results)
        return f"ok, off by {worst_error(results, check):.1e}"


def export(check: Check, target: str, cases: Path) -> str:
    folder = cases / check.name
    folder.mkdir(parents=True, exist_ok=True)
    hloc("compile", *check.program, "--target", target, "-o", folder / "program.mlir")
    (folder / "inputs.npz").write_bytes(check.inputs.read_bytes())
    (folder / "expected.npz").write_bytes(check.expected.read_bytes())
    (folder / "case.json").write_text(json.dumps({"rtol": check.tolerance}))
    return "exported"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path, help="the folder of cases")
    parser.add_argument("--target", help="by default this machine's first GPU")
    parser.add_argument("--plugin", help="the PJRT plugin; by default that of `hloc setup cuda`")
    parser.add_argument("--export", type=Path, help="only write the cases here, for a machine that has no Enzyme")
    options = parser.parse_args()
    target, plugin = options.target or this_gpu(), [f"--plugin={options.plugin}"] if options.plugin else []
    passed = failed = 0
    for check in checks(options.cases):
        try:
            verdict = export(check, target, options.export) if options.export else run(check, target, plugin)
            passed += 1
        except Failure as failure:
            verdict = f"FAILED: {failure}"
            failed += 1
        print(f"{check.name:<28}{verdict}", flush=True)
    print(f"{target}: {passed} passed, {failed} failed")
    return int(failed > 0 or passed == 0)


if __name__ == "__main__":
    sys.exit(main())
