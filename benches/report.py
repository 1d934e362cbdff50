#!/usr/bin/env python3
"""Takes the median over runs of `bench.py --json`, and prints the table. It can also save the figures and a chart."""

from __future__ import annotations

import argparse
import json
import statistics
from pathlib import Path

Row = dict[str, dict[str, float]]
PEERS = {"xla": "XLA", "iree": "IREE"}


def medians(runs: list[dict[str, Row]]) -> dict[str, Row]:
    """A contender that failed in any run is left out of that workload's row."""

    def row(name: str) -> Row:
        results = {contender: [run[name][contender] for run in runs] for contender in runs[0][name]}
        return {
            contender: {figure: statistics.median(result[figure] for result in each) for figure in each[0]}
            for contender, each in results.items()
            if all("run" in result for result in each)
        }

    return {name: row(name) for name in runs[0]}


def speed_up(row: Row) -> float:
    """Over the faster peer; 0 where hloc failed."""
    return min(row[peer]["run"] for peer in PEERS if peer in row) / row["hloc"]["run"] if "hloc" in row else 0.0


def print_table(report: dict[str, Row]) -> None:
    print("| workload | hloc, ms | XLA, ms | IREE, ms | speed-up |\n| --- | ---: | ---: | ---: | ---: |")
    for group in dict.fromkeys(name.split("/")[0] for name in report):
        rows = {name: row for name, row in report.items() if name.startswith(f"{group}/")}
        for name, row in rows.items():
            times = (f"{row[who]['run'] * 1e3:.3f}" if who in row else "-" for who in ("hloc", *PEERS))
            print(f"| {name} | {' | '.join(times)} | {speed_up(row):.2f} |")
        speed_ups = [speed_up(row) for row in rows.values()]
        mean = statistics.geometric_mean(speed_ups) if all(speed_ups) else 0.0
        print(f"| **{group}, geometric mean** | | | | **{mean:.2f}** |")


def draw(report: dict[str, Row], path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "hloc"})
    figure, axes = plt.subplots(figsize=(8, 1 + 0.3 * len(report)), layout="constrained")
    groups = list(dict.fromkeys(name.split("/")[0] for name in report))
    for colour, group in enumerate(groups):
        rows = {name.split("/")[1]: speed_up(row) for name, row in report.items() if name.startswith(f"{group}/")}
        bars = axes.barh(list(rows), [ratio - 1 for ratio in rows.values()], left=1, color=f"C{colour}", label=group)
        axes.bar_label(bars, [f"{ratio:.1f}" for ratio in rows.values()], padding=3)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.margins(x=0.1, y=0.01)
    axes.set_xlabel("hloc's speed-up over the faster of XLA and IREE")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--json", type=Path, help="write the medians here")
    parser.add_argument("--chart", type=Path, help="write an SVG or PNG here; needs matplotlib")
    options = parser.parse_args()
    report = medians([json.loads(path.read_text()) for path in options.runs])
    print_table(report)
    if options.json:
        options.json.write_text(json.dumps(report, indent=1) + "\n")
    if options.chart:
        draw(report, options.chart)


if __name__ == "__main__":
    main()
