"""The manual's PyTorch page from its install line on, and the example."""

import os
import re
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

from command import HLOC, ROOT, run, write
from test_manual import blocks

PAGE = "docs/pytorch.md"


def test_the_page_from_the_install_line_to_c():
    run(sys.executable, ROOT / "scripts/package.py", "--build", HLOC.parent, "--output=dist", "--compression=0")
    # A fresh environment that sees this one's packages, so that pip need not fetch PyTorch again.
    venv.create("env", with_pip=True)
    (packages,) = Path("env").glob("lib/python*/site-packages")
    (packages / "outer.pth").write_text(sysconfig.get_path("purelib"))
    write("export.py", blocks(PAGE, "python")[0])
    write("main.c", blocks(PAGE, "c")[0])
    environment = {key: value for key, value in os.environ.items() if key not in ("HLOC", "PYTHONPATH")}
    environment |= {"PATH": f"{Path('env/bin').absolute()}:{os.environ['PATH']}", "PIP_NO_INDEX": "1"}
    *_, from_python, from_c = run("sh", "-ec", "".join(blocks(PAGE, "sh")), env=environment).stdout.splitlines()
    assert from_python == from_c and re.fullmatch(r"output \S+, loss 0\.\d+, slope \S+", from_c)


def test_the_example_fine_tunes_a_head():
    shutil.copytree(ROOT / "examples/finetune", "finetune", ignore=shutil.ignore_patterns("build"))
    said = run("make", "-C", "finetune", f"PYTHON={sys.executable}", "EXPORT_FLAGS=--no-download").stdout
    print(said)
    losses = [float(loss) for loss in re.findall(r"loss (\S+),", said)]
    assert "training params.classifier.1.weight" in said and losses[-1] < losses[0] / 3
    assert Path("finetune/build/tuned.bin").stat().st_size == Path("finetune/build/head.bin").stat().st_size
