"""Every target: run where an emulator exists, linked and inspected elsewhere."""

import platform
import re
from pathlib import Path

import numpy as np
import pytest
from command import ROOT, SQUARE, evaluate, hloc, llvm, refusal, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

LOSS = ROOT / "examples/train/loss.mlir"
INTERFACE = ["model_call", "model_scratch_bytes", "model_supported"]


@pytest.mark.parametrize(
    ("target", "cpu", "runner"),
    [
        ("x86_64-unknown-linux-musl", "x86-64", "qemu-x86_64 -cpu qemu64"),
        ("x86_64-linux-gnu", "x86-64-v3", "qemu-x86_64 -cpu max"),
        ("aarch64-unknown-linux-gnu", "generic", "qemu-aarch64 -cpu cortex-a53"),
        ("aarch64-linux-musl", "neoverse-n1", "qemu-aarch64 -cpu max"),
        ("riscv64gc-unknown-linux-gnu", "generic-rv64", "qemu-riscv64"),
        ("wasm32-unknown-unknown", "generic", "node"),
    ],
)
def test_a_gradient_runs(target, cpu, runner):
    chance = np.random.default_rng(0)
    inputs = [chance.normal(size=shape).astype(np.float32) for shape in [(2, 32), 32, 32, (128, 2), 128]]
    w1, b1, w2, x, y = (array.astype(np.float64) for array in inputs)
    hidden = np.tanh(x @ w1 + b1)
    error = hidden @ w2 - y
    back = np.outer(error / 64, w2) * (1 - hidden**2)
    wanted = [np.mean(error**2), x.T @ back, back.sum(0), hidden.T @ error / 64]
    results = evaluate(LOSS, inputs, "--grad", "0-2", "--target", target, "--cpu", cpu, "--runner", runner)
    for got, want in zip(results, wanted, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("target", "runner"), [("aarch64-linux-gnu", "qemu-aarch64"), ("wasm32-wasip1", "node")])
def test_the_runner_has_a_libm(target, runner):
    write("f.mlir", SQUARE.replace("multiply %x, %x", "sine %x"))
    x = np.array([0.5, 1e20, -3e38], np.float32)
    [got] = evaluate("f.mlir", [x], "--target", target, "--runner", runner)
    np.testing.assert_allclose(got, np.sin(x.astype(np.float64)), rtol=1e-6)


@pytest.mark.parametrize(
    ("target", "cpu", "runner"),
    [
        ("x86_64-linux-gnu", "x86-64-v3", "qemu-x86_64 -cpu Nehalem"),
        ("x86_64-linux-gnu", "x86-64-v4", "qemu-x86_64 -cpu Haswell"),
        ("aarch64-linux-gnu", "neoverse-v1", "qemu-aarch64 -cpu cortex-a72"),
        ("riscv64-linux-gnu", "spacemit-x60", "qemu-riscv64 -cpu sifive-u54"),
    ],
)
def test_supported_turns_away_an_older_cpu(target, cpu, runner):
    np.save("x.npy", np.ones(3, np.float32))
    flags = ["--target", target, "--cpu", cpu, "--runner", runner]
    assert "lacks features" in refusal("run", write("f.mlir", SQUARE), "--input", "x.npy", *flags)


@pytest.mark.parametrize(
    ("target", "header", "link"),
    [
        (
            "x86_64-pc-windows-msvc",
            "COFF-x86-64",
            ["lld-link", "/dll", "/noentry", "/export:model_call", "/out:linked"],
        ),
        ("thumbv7em-none-eabihf", "elf32-littlearm", ["ld.lld", "--entry=model_call", "-o", "linked"]),
        ("wasm32-unknown-unknown", "WASM", ["wasm-ld", "--no-entry", "--export=model_call", "-o", "linked"]),
    ],
)
def test_archives_link_with_only_the_c_library(target, header, link):
    hloc("compile", LOSS, "--grad", "0-2", "--target", target, "-o", "model.a", "--header", "model.h")
    assert f"Format: {header}" in llvm("llvm-readobj", "--file-headers", "model.a")
    symbols = llvm("llvm-nm", "--extern-only", "--defined-only", "model.a")
    assert sorted(re.findall(r" T (\S+)", symbols)) == INTERFACE
    # Stands in for the C library and the compiler's builtins, and for nothing else.
    allowed = r"mem(cpy|set|move)|fmaf?|rintf?|__aeabi_\w+|__chkstk|_fltused|__stack_pointer|__indirect_function_table"
    needed = [line.split()[-1] for line in llvm("llvm-nm", "--undefined-only", "model.a").splitlines() if " U " in line]
    assert all(re.fullmatch(allowed, name) for name in needed), needed
    stubs = "" if "wasm" in target else "".join(f"void {name}(void) {{}}\n" for name in needed)
    source = '#include "model.h"\n_Static_assert(sizeof(hloc_pool) == 8 + 2 * sizeof(void *), "");\n'
    for name, text in (("stubs", stubs), ("user", source)):
        llvm("clang", f"--target={target}", "-ffreestanding", "-w", "-c", write(f"{name}.c", text), "-o", f"{name}.o")
    llvm(*link, *(["--allow-undefined"] if "wasm" in target else []), "stubs.o", "user.o", "model.a")
    assert Path("linked").stat().st_size > 1000


@pytest.mark.parametrize(("target", "header"), [("x86_64-apple-darwin", "x86-64"), ("aarch64-apple-darwin", "arm64")])
def test_macos(target, header):
    for output in ("model.a", "model.dylib"):
        hloc("compile", LOSS, "--grad", "0-2", "--target", target, "-o", output)
        assert re.search(f"Format: Mach-O .*{header}", llvm("llvm-readobj", "--file-headers", output))
        symbols = re.findall(r" [TW] _(\S+)", llvm("llvm-nm", "--extern-only", "--defined-only", output))
        assert sorted(symbols) == ["hloc_pool_free", "hloc_pool_new", *INTERFACE]
    assert "/usr/lib/libSystem.B.dylib" in llvm("llvm-objdump", "--macho", "--dylibs-used", "model.dylib")
    assert "minos 11.0" in llvm("llvm-objdump", "--macho", "--private-headers", "model.dylib")


@pytest.mark.parametrize(
    ("flags", "instruction"),
    [
        (["--target=x86_64-linux-gnu"], r"mulps.*xmm"),
        (["--target=x86_64-linux-gnu", "--cpu=x86-64-v3"], r"vmulps.*ymm"),
        (["--target=x86_64-linux-gnu", "--cpu=skylake-avx512"], r"vmulps.*zmm"),
        (["--target=arm64-apple-macos"], r"fmul\.4s"),
        (["--target=wasm32"], r"f32x4\.mul"),
        (["--target=thumbv7em-none-eabihf"], r"vmul\.f32"),
    ],
)
def test_vector_width(flags, instruction):
    write("f.mlir", SQUARE.replace("3x", "1048576x"))
    assert re.search(instruction, hloc("compile", "f.mlir", "--emit", "asm", "-o", "-", *flags).stdout)


def test_a_small_kernel_keeps_to_256_bits():
    write("f.mlir", SQUARE.replace("3x", "1024x"))
    flags = ["--target=x86_64-linux-gnu", "--cpu=skylake-avx512"]
    assembly = hloc("compile", "f.mlir", "--emit", "asm", "-o", "-", *flags).stdout
    assert re.search("vmulps.*ymm", assembly) and "zmm" not in assembly


@pytest.mark.parametrize(("shift", "register"), [(1, "ymm"), (16, "zmm")])
def test_a_light_loop_over_misaligned_vectors_keeps_to_256_bits(shift, register):
    module = f"""
    func.func @main(%x: tensor<8208xf32>) -> tensor<8192xf32> {{
      %left = stablehlo.slice %x [0:8192] : (tensor<8208xf32>) -> tensor<8192xf32>
      %right = stablehlo.slice %x [{shift}:{8192 + shift}] : (tensor<8208xf32>) -> tensor<8192xf32>
      %0 = stablehlo.multiply %left, %right : tensor<8192xf32>
      return %0 : tensor<8192xf32>
    }}"""
    flags = ["--target=x86_64-linux-gnu", "--cpu=skylake-avx512"]
    assembly = hloc("compile", write("f.mlir", module), "--emit", "asm", "-o", "-", *flags).stdout
    assert set(re.findall(r"vmulps.*%(.mm)", assembly)) == {register}


@pytest.mark.parametrize(("side", "register"), [(12, "ymm"), (16, "zmm"), (44, "zmm")])
def test_a_batch_of_small_misaligned_products_keeps_to_256_bits(side, register):
    batch = f"tensor<500x{side}x{side}xf32>"
    module = f"""
    func.func @main(%x: {batch}, %y: {batch}) -> {batch} {{
      %0 = stablehlo.dot_general %x, %y, batching_dims = [0] x [0], contracting_dims = [2] x [1]
        : ({batch}, {batch}) -> {batch}
      return %0 : {batch}
    }}"""
    flags = ["--target=x86_64-linux-gnu", "--cpu=skylake-avx512"]
    assembly = hloc("compile", write("f.mlir", module), "--emit", "asm", "-o", "-", *flags).stdout
    assert set(re.findall(r"vfmadd.*%(.mm)", assembly)) == {register}


def test_every_listed_target_compiles():
    # Both use the maximum of doubles, which LLVM cannot select on every target.
    module = """
    func.func @main(%x: tensor<50xf64>, %y: tensor<50xf64>, %z: tensor<50xf32>) -> (tensor<50xf64>, tensor<5xi32>) {
      %0 = stablehlo.maximum %x, %y : tensor<50xf64>
      %values, %indices = chlo.top_k(%z, k = 5) : tensor<50xf32> -> (tensor<5xf32>, tensor<5xi32>)
      return %0, %indices : tensor<50xf64>, tensor<5xi32>
    }"""
    write("f.mlir", module)
    rows = [line.split() for line in hloc("targets").stdout.splitlines() if "static" in line and "default" not in line]
    assert len(rows) == 10
    for row in rows:
        hloc("compile", "f.mlir", "--target", row[0], "--emit", "shared" if "shared" in row else "static", "-o", "out")


def test_unknown_names_get_near_matches():
    command = ["compile", write("f.mlir", SQUARE), "-o", "f.o"]
    assert "did you mean aarch64-unknown-linux-gnu" in refusal(*command, "--target", "aarch46-unknown-linux-gnu")
    assert "did you mean cortex-a76" in refusal(*command, "--target", "aarch64-linux-gnu", "--cpu", "cortex-a76x")
    assert "cannot run code for" in refusal(*command, "--target", "x86_64-linux-gnu", "--cpu", "i486")
    assert "--runner" in refusal("run", "f.mlir", "--target", "riscv64-linux-gnu")
    assert "apple-m1" in hloc("targets", "arm64-apple-darwin").stdout.split()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="no x86-64 CPU can be named on this architecture")
def test_run_refuses_features_that_this_cpu_lacks():
    # No CPU has both XOP and AVX-512.
    cpu = "x86-64-v4" if " xop " in Path("/proc/cpuinfo").read_text() else "bdver2"
    assert "which this CPU lacks" in refusal("run", write("f.mlir", SQUARE), "--cpu", cpu)
