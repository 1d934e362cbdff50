#!/usr/bin/env python3
"""Times hloc's code for this CPU beside its code for an older one, such as AVX-512 beside AVX2, on one thread.

The two take turns in one process, and a time is the least of its calls. A ratio over 1 is a loss for this CPU's code.
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import bench

# Long enough for a core to change its clock for the other width.
TURN_SECONDS = 0.05


def least_time(call: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 2 or sum(times) < TURN_SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(options: argparse.Namespace, folder: Path) -> list[float]:
    """The time for this CPU, and that for the older one."""
    if not (folder / "case.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        bench.export(bench.make_program(options.module, folder.name), folder)
    facts = json.loads((folder / "case.json").read_text())
    builds = [argparse.Namespace(hloc=options.hloc, threads=1, cpu=cpu) for cpu in ("native", options.older)]
    calls = [bench.prepare_hloc(build, folder, facts)[1] for build in builds]
    turns = [[least_time(call) for call in calls] for _ in range(options.turns)]
    return [min(times) for times in zip(*turns)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hloc", default=os.environ.get("HLOC", "target/release/hloc"))
    parser.add_argument("--older", default="x86-64-v3", help="the other CPU")
    parser.add_argument("--match", default="", help="regex on group/workload")
    parser.add_argument("--module", default="programs.workloads")
    parser.add_argument("--turns", type=int, default=8)
    parser.add_argument("--keep", type=Path, help="leave the programs here, and use those that are there")
    options = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    ratios = []
    for group, makers in importlib.import_module(options.module).GROUPS.items():
        for name in (m.__name__ for m in makers if re.search(options.match, f"{group}/{m.__name__}")):
            with tempfile.TemporaryDirectory() as scratch:
                native, older = compare(options, Path(options.keep or scratch, name))
            ratios.append(native / older)
            times = f"native {native * 1e3:.3f} ms | {options.older} {older * 1e3:.3f} ms"
            print(f"{group}/{name}: {times} | ratio {ratios[-1]:.2f}", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    main()
