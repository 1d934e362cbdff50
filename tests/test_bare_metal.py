"""A model and its gradient as firmware, on the Cortex-M boards that qemu emulates."""

import numpy as np
import pytest
from command import ROOT, evaluate, hloc, llvm, run, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

LOSS = ROOT / "examples/train/loss.mlir"
FOLDER = ROOT / "tests/bare_metal"
# Each CPU's board, and the address of its vector table.
BOARDS = {"cortex-m4": ("mps2-an386", 0), "cortex-m33": ("mps2-an505", 0x10000000)}


def arrays_in_c(inputs: list[np.ndarray], outputs: list[np.ndarray]) -> str:
    literals = ["(const float[]){" + ", ".join(float(x).hex() for x in array.flat) + "}" for array in inputs]
    *starts, total = np.cumsum([0, *(array.size for array in outputs)])
    return f"""
    static const void *const inputs[] = {{{", ".join(literals)}}};
    static float results[{total}];
    static void *const outputs[] = {{{", ".join(f"results + {start}" for start in starts)}}};
    """


@pytest.mark.parametrize(
    ("target", "cpu", "abi", "flags"),
    [
        ("arm-none-eabi", "cortex-m4", "softfp", ["--cpu=cortex-m4"]),
        ("arm-none-eabi", "cortex-m4", "hard", ["--cflags=-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard"]),
        ("thumbv8m-none-eabihf", "cortex-m33", "hard", []),
    ],
)
def test_a_gradient_runs(target, cpu, abi, flags):
    chance = np.random.default_rng(0)
    inputs = [chance.normal(size=shape).astype(np.float32) for shape in [(2, 32), 32, 32, (128, 2), 128]]
    on_host = evaluate(LOSS, inputs, "--grad", "0-2")
    hloc("compile", LOSS, "--grad", "0-2", "--target", target, *flags, "-o", "model.o", "--header", "model.h")
    write("arrays.h", arrays_in_c(inputs, on_host))
    board, start = BOARDS[cpu]
    machine = ["--target=arm-none-eabi", f"-mcpu={cpu}", f"-mfloat-abi={abi}", "-ffreestanding"]
    llvm("clang", *machine, "-I.", "-c", FOLDER / "firmware.c")
    llvm("ld.lld", f"--defsym=START={start}", "-T", FOLDER / "firmware.ld", "firmware.o", "model.o", "-o", "firmware")
    devices = ["-display", "none", "-nic", "none", "-semihosting-config", "enable=on,chardev=out"]
    run("qemu-system-arm", "-M", board, *devices, "-chardev", "file,id=out,path=printed", "-kernel", "firmware")
    with open("printed") as printed:
        got = np.frombuffer(bytes.fromhex(printed.read()), np.float32)
    np.testing.assert_allclose(got, np.concatenate([array.ravel() for array in on_host]), rtol=1e-4, atol=1e-4)
