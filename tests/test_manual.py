"""The README's and the manual's commands, run as a new user would run them."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from command import HLOC, ROOT, SQUARE, hloc, run, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

# What the Python of the first page exports.
LOSS = """
func.func public @main(%w: tensor<2xf32>, %x: tensor<3x2xf32>, %y: tensor<3xf32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %count = stablehlo.constant dense<3.0> : tensor<f32>
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<3x2xf32>, tensor<2xf32>) -> tensor<3xf32>
  %1 = stablehlo.subtract %0, %y : tensor<3xf32>
  %2 = stablehlo.multiply %1, %1 : tensor<3xf32>
  %3 = stablehlo.reduce(%2 init: %zero) applies stablehlo.add across dimensions = [0]
      : (tensor<3xf32>, tensor<f32>) -> tensor<f32>
  %4 = stablehlo.divide %3, %count : tensor<f32>
  return %4 : tensor<f32>
}"""


def blocks(page: str, language: str) -> list[str]:
    return re.findall(f"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def shell(script: str) -> str:
    return run("sh", "-ec", script, env={**os.environ, "PATH": f"{HLOC.parent}:{os.environ['PATH']}"}).stdout


def test_readme():
    shutil.copytree(ROOT / "examples/train", ".", dirs_exist_ok=True)
    losses = [float(line.split()[-1]) for line in shell(blocks("README.md", "sh")[1]).splitlines()]
    assert losses[-1] < losses[0] / 10


def test_getting_started():
    page = "docs/getting-started.md"
    write("loss.mlir", LOSS)
    np.savez("inputs.npz", np.float32([1, 1]), np.float32([[1, 2], [3, 4], [5, 6]]), np.float32([3, 7, 8]))
    write("main.c", blocks(page, "c")[0])
    output = shell("".join(blocks(page, "sh")))
    assert [text for text in blocks(page, "text") if text not in output] == []


def test_targets():
    write("model.mlir", SQUARE)
    np.savez("inputs.npz", np.float32([1, 2, 3]))
    assert shell("".join(blocks("docs/targets.md", "sh"))).count("[1.0, 4.0, 9.0]") == 3


def test_make_rule():
    write("model.mlir", SQUARE)
    write("Makefile", blocks("docs/build-systems.md", "make")[0])
    shell("make model.o && make --question model.o")
    assert Path("model.d").read_text() == "model.o: model.mlir\n"


def test_every_command_and_flag_is_in_the_reference():
    reference = (ROOT / "docs/commands.md").read_text()
    names = {f"hloc {name}" for name in re.findall(r"^  ([a-z-]+)  ", hloc("--help").stdout, re.MULTILINE)}
    for command in ("compile", "run"):
        names |= set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", hloc(command, "--help").stdout, re.MULTILINE))
    assert len(names) > 30
    assert {name for name in names if name not in reference} == {"hloc help", "--help"}


def test_links_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text())]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
    assert [page.name for page in pages[1:] if (pages[0], f"docs/{page.name}") not in links] == []
