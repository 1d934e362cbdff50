"""`hloc bench`, and the scripts in `benches`. Nothing here depends on how long anything takes."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from command import MATMUL, ROOT, SQUARE, hloc, refusal, run, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def test_json_has_the_figures_and_a_profile_by_line():
    flags = ["--json", "--profile", "--seconds", "0", "--threads", "2"]
    report = json.loads(hloc("bench", write("model.mlir", MATMUL), *flags).stdout)
    assert (report["runs"], report["threads"]) == (5, 2)
    assert 0 < report["min"] <= report["median"] <= report["p99"]
    assert report["gflops"] * 1e9 * report["median"] == pytest.approx(2 * 2 * 256**3)
    kernels = [site for site in report["profile"] if site["kernel"].startswith("dense_contract_256x256")]
    assert sorted((site["sources"], site["calls"]) for site in kernels) == [
        (["model.mlir:3"], 1),
        (["model.mlir:5"], 1),
    ]


def test_text_with_given_inputs():
    np.save("x.npy", np.float32([1, 2, 3]))
    lines = hloc("bench", write("model.mlir", SQUARE), "--input", "x.npy", "--seconds", "0").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["median", "p99", "min", "GFLOP/s", "compile", "scratch", "5"]


def test_refusals():
    np.save("x.npy", np.float32([1, 2]))
    write("model.mlir", SQUARE)
    assert "tensor<3xf32>" in refusal("bench", "model.mlir", "--input", "x.npy")
    assert "a number of seconds" in refusal("bench", "model.mlir", "--seconds", "nan", status=2)
    assert "error" in refusal("bench", "model.mlir", "--target", "riscv64-unknown-linux-gnu")


def test_report_takes_medians_against_the_faster_peer():
    for index, time in enumerate([0.001, 0.002, 0.009]):
        row = {"hloc": {"run": time}, "xla": {"run": 0.008}, "iree": {"run": 0.004} if index else {"error": "wrong"}}
        Path(f"{index}.json").write_text(json.dumps({"dense/one": row}))
    table = run(sys.executable, ROOT / "benches/report.py", "0.json", "1.json", "2.json").stdout
    assert "| dense/one | 2.000 | 8.000 | - | 4.00 |" in table
