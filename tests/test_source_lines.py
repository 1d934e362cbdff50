"""Profiles and errors name the user's line of Python, and other frameworks' files are told apart."""

import zipfile
from pathlib import Path

import pytest
from command import hloc, refusal, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

LIBRARY = '"/env/lib/python3.12/site-packages/flax/linear.py":90:4'

SORTS = f"""
func.func @main(%x: tensor<64xf32>) -> tensor<f32> {{
  %0 = call @sort(%x) : (tensor<64xf32>) -> tensor<64xf32> loc(callsite({LIBRARY} at "mine.py":2:4))
  %1 = stablehlo.sine %0 : tensor<64xf32>
  %2 = call @outer(%1) : (tensor<64xf32>) -> tensor<64xf32> loc("mine.py":3:4)
  %3 = stablehlo.dot %2, %x : (tensor<64xf32>, tensor<64xf32>) -> tensor<f32>
  return %3 : tensor<f32>
}}
func.func private @outer(%x: tensor<64xf32>) -> tensor<64xf32> {{
  %0 = call @sort(%x) : (tensor<64xf32>) -> tensor<64xf32> loc({LIBRARY})
  return %0 : tensor<64xf32>
}}
func.func private @sort(%x: tensor<64xf32>) -> tensor<64xf32> {{
  %0 = "stablehlo.sort"(%x) ({{
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }}) {{dimension = 0 : i64}} : (tensor<64xf32>) -> tensor<64xf32> loc("sort")
  return %0 : tensor<64xf32>
}}"""


@pytest.mark.parametrize("flags", [[], ["--grad", "0"]])
def test_each_call_of_a_shared_function_has_its_line_in_a_profile(flags):
    rows = hloc("bench", write("model.mlir", SORTS), "--profile", "--seconds", "0.01", *flags).stdout.splitlines()
    assert {row.split(", ")[-1] for row in rows if "sort_" in row} == {"mine.py:2", "mine.py:3"}


def test_an_error_shows_the_users_line_and_not_the_librarys():
    write("mine.py", "def f(x):\n    return layer(x)\n")
    module = f"""
    func.func @main(%x: tensor<f32>) -> tensor<f32> {{
      %0 = stablehlo.custom_call @unknown(%x) : (tensor<f32>) -> tensor<f32> loc(callsite({LIBRARY} at "mine.py":2:4))
      return %0 : tensor<f32>
    }}"""
    said = refusal("compile", write("model.mlir", module), "-o", "model.o")
    assert "mine.py:2:4: note: exported from here\n    return layer(x)" in said and "flax" not in said


@pytest.mark.parametrize("command", [["inspect"], ["compile", "-o", "model.o"]])
def test_files_of_other_frameworks_say_what_to_run(command):
    Path("model.onnx").write_bytes(b"\x08\x08\x12\x07pytorch\x1a\x032.9:\x80\x01" + b"a name " * 99)
    for name, member in (("model.pt2", "model/archive_format"), ("model.pt", "model/data.pkl")):
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr(member, "pt2")
    for name, advice in (
        ("onnx", "python -m hloc FILE.onnx"),
        ("pt2", "python -m hloc FILE.pt2"),
        ("pt", "hloc.build"),
    ):
        said = refusal(*command, f"model.{name}")
        assert advice in said and len(said.splitlines()) == 1
