"""What the tests of the command share: ways to run it and its outputs, and a few small modules."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
HLOC = Path(os.environ.get("HLOC", ROOT / "target/release/hloc")).absolute()
LLVM = Path(os.environ.get("MLIR_SYS_220_PREFIX", "/usr/lib/llvm-22")) / "bin"

SQUARE = """
func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = stablehlo.multiply %x, %x : tensor<3xf32>
  return %0 : tensor<3xf32>
}
"""

# Large enough to go to the pool, with a product that needs scratch.
MATMUL = """
func.func @main(%a: tensor<256x256xf32>, %b: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
      : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
  %1 = stablehlo.dot_general %0, %0, contracting_dims = [1] x [0]
      : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
  return %1 : tensor<256x256xf32>
}
"""


def run(*command, status=0, **options) -> subprocess.CompletedProcess:
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "timeout": 300, **options}
    done = subprocess.run([str(word) for word in command], check=False, **options)
    assert done.returncode == status, f"{command} gave {done.returncode}:\n{done.stdout}\n{done.stderr}"
    return done


def hloc(*arguments, **options) -> subprocess.CompletedProcess:
    return run(HLOC, *arguments, **options)


def refusal(*arguments, status=1, **options) -> str:
    return hloc(*arguments, status=status, **options).stderr


def llvm(tool: str, *arguments) -> str:
    return run(LLVM / tool if (LLVM / tool).exists() else shutil.which(tool), *arguments).stdout


def write(name: str, text: str) -> Path:
    Path(name).write_text(text)
    return Path(name)


def evaluate(module, inputs, *flags) -> list[np.ndarray]:
    np.savez("inputs.npz", *inputs)
    hloc("run", module, "--input", "inputs.npz", "--output", "outputs.npz", *flags)
    with np.load("outputs.npz") as outputs:
        return [outputs[name] for name in outputs.files]


def weighted(count: int, name: str = "main") -> str:
    """A function that holds the constant 0, 1, ... and multiplies its argument by it."""
    data = np.arange(count, dtype=np.float32).tobytes().hex()
    return f"""
    func.func @{name}(%x: tensor<{count}xf32>) -> tensor<{count}xf32> {{
      %w = stablehlo.constant dense<"0x{data}"> : tensor<{count}xf32>
      %0 = stablehlo.multiply %x, %w : tensor<{count}xf32>
      return %0 : tensor<{count}xf32>
    }}"""


def many_kernels(count: int) -> str:
    """A module with enough distinct code to be compiled in parts. Result i is tanh of the first i + 33 elements."""
    types = [f"tensor<{i + 33}xf32>" for i in range(count)]
    body = "".join(
        f"%s{i} = stablehlo.slice %x [0:{i + 33}] : (tensor<256xf32>) -> {ty}\n%t{i} = stablehlo.tanh %s{i} : {ty}\n"
        for i, ty in enumerate(types)
    )
    values, types = ", ".join(f"%t{i}" for i in range(count)), ", ".join(types)
    return f"func.func @main(%x: tensor<256xf32>) -> ({types}) {{\n{body}return {values} : {types}\n}}"
