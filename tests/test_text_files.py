"""Modules as people save them give the same result, and files that are not modules say what they are."""

import gzip
from pathlib import Path

import pytest
from command import hloc, refusal

pytestmark = pytest.mark.usefixtures("in_empty_folder")

MODULE = """// Größe
module @"模型" {
  func.func @main() -> tensor<2xi32> {
    %größe = stablehlo.constant dense<[3, 4]> : tensor<2xi32> loc("größe")
    %0 = call @"平方"(%größe) : (tensor<2xi32>) -> tensor<2xi32>  // a comment
    return %0 : tensor<2xi32>
  }
  func.func private @"平方"(%x: tensor<2xi32>) -> tensor<2xi32> {
    %0 = arith.muli %x, %x : tensor<2xi32>
    return %0 : tensor<2xi32>
  }
}
"""

SAVED = {
    "byte-order mark": MODULE.encode("utf-8-sig"),
    "crlf": MODULE.replace("\n", "\r\n").encode(),
    "cr": MODULE.replace("\n", "\r").encode(),
    "powershell": b"\xff\xfe" + MODULE.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16 without a mark": MODULE.encode("utf-16-le"),
    "big-endian utf-16": b"\xfe\xff" + MODULE.encode("utf-16-be"),
    "code page": MODULE.encode("cp1252", "replace"),
    "no-break spaces": MODULE.replace(" ", "\u00a0").encode(),
    "colours": MODULE.replace("dense", "\x1b[1;32mdense\x1b[0m").encode(),
    "tabs": MODULE.replace("  ", "\t").encode(),
    "one line": " ".join(line.partition("//")[0] for line in MODULE.splitlines()).encode(),
    "no module": "\n".join(MODULE.splitlines()[2:-1]).encode(),
    "ctrl-z": MODULE.encode() + b"\x1a",
}


@pytest.mark.parametrize("how", SAVED)
def test_saved_forms_give_the_same_result(how):
    Path("f.mlir").write_bytes(SAVED[how])
    assert "[9, 16]" in hloc("run", "f.mlir").stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_errors_show_their_line_in_any_encoding(encoding, newline):
    text = MODULE.replace("%x, %x", "%x, %y").replace("arith.muli", "stablehlo.add").replace("\n", newline)
    Path("f.mlir").write_bytes(text.encode(encoding, "replace"))
    first, line, caret = refusal("opt", "f.mlir").splitlines()
    assert first.startswith("f.mlir:9:28: error: %y is not defined")
    assert line[caret.index("^") :] == "%y : tensor<2xi32>"


MISTAKES = {
    "HLO text": b"HloModule jit_f, entry_computation_layout={()->f32[]}\n\nENTRY main {\n}",
    "jaxpr": b"{ lambda ; a:f32[]. let b:f32[] = sin a in (b,) }",
    "repr of a string": repr(MODULE.partition("\n")[2]).encode(),
    "repr of a bytes object": repr(b"ML\xefR\rStableHLO").encode(),
    "repr of an object": b"<jaxlib.mlir._mlir_libs._mlir.ir.Module object at 0x7f00>",
    "gzip": gzip.compress(MODULE.encode()),
    "NumPy array": b"\x93NUMPY\x01\x00",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "Markdown": f"```mlir\n{MODULE}```".encode(),
    "binary file": bytes(range(256)),
    "no function": b"",
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_other_files_are_named(cause):
    Path("f.mlir").write_bytes(MISTAKES[cause])
    message = refusal("run", "f.mlir")
    assert message.startswith("f.mlir:1:1: error: ") and cause in message


def test_errors_show_the_python_line():
    Path("model.py").write_text("def f(x):\n    return jnp.sin(x)\n")
    Path("f.mlir").write_text(
        """func.func @main(%x: tensor<i32>) -> tensor<i32> {
          %0 = stablehlo.sine %x : tensor<i32> loc("jit(f)/sin"("model.py":2:11 to :21))
          return %0 : tensor<i32>
        }"""
    )
    assert "model.py:2:11: note: exported from here\n    return jnp.sin(x)\n" in refusal("run", "f.mlir")
