#!/usr/bin/env python3
"""Times the gradients of long loops, with a full tape and with checkpoints, and prints a table. Needs only hloc."""

from __future__ import annotations

import json
import os
import runpy
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HLOC = os.environ.get("HLOC", str(ROOT / "target/release/hloc"))

# The program, its trips, the doubles in a row, and whether it is checkpointed.
CASES = [
    *((name, 100_000, 1024, saves) for name in ("plain", "stacking") for saves in (False, True)),
    *((name, trips, 64, False) for name in ("stacking", "updating_rows") for trips in (10**3, 10**4, 10**5, 10**6)),
]


def main() -> None:
    programs = runpy.run_path(str(ROOT / "tests/long_loops.py"))
    print("| loop | trips | doubles | flags | scratch, MiB | time, ms |\n| --- | --- | --- | --- | --- | --- |")
    for name, trips, width, saves in CASES:
        flags = ["--checkpoint"] if saves else []
        command = [HLOC, "bench", "-", "--grad", "0", "--threads", "1", "--seconds", "0.3", "--json", *flags]
        text = programs[name](trips, width)
        figures = json.loads(subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout)
        costs = f"{figures['scratch'] / 2**20:.1f} | {figures['min'] * 1e3:.2f}"
        print(f"| {name} | {trips:,} | {width:,} | {' '.join(flags)} | {costs} |", flush=True)


if __name__ == "__main__":
    main()
