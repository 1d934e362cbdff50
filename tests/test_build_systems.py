"""Each example builds, runs, rebuilds after its module changes, and otherwise does nothing."""

import os
import re
import shutil
from pathlib import Path

import pytest
from command import HLOC, ROOT, llvm, run, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def assert_trains(output: str) -> None:
    losses = [float(loss) for loss in re.findall(r"loss (\d\S+)", output)]
    assert len(losses) > 5 and losses == sorted(losses, reverse=True) and losses[-1] < losses[0] / 10


def assert_rebuilds_only_after_a_change(build, module: Path, product: Path, untouched: Path | None = None) -> None:
    times = lambda: [path.stat().st_mtime_ns for path in (product, untouched or product)]  # noqa: E731
    before = times()
    build()
    assert times() == before
    module.write_text(module.read_text() + "\n")
    build()
    assert times()[0] > before[0]
    assert untouched is None or times()[1] == before[1]


def test_make():
    shutil.copytree(ROOT / "examples/train", "train", ignore=shutil.ignore_patterns("build"))
    build = lambda: run("make", "-C", "train", "run", f"HLOC={HLOC}").stdout  # noqa: E731
    assert_trains(build())
    built = Path("train/build")
    assert_rebuilds_only_after_a_change(build, Path("train/loss.mlir"), built / "train", built / "descend.o")


def test_cmake():
    shutil.copytree(ROOT / "examples/train", "my train")
    run("cmake", "-S", "my train", "-B", "build", f"-Dhloc_DIR={ROOT}/cmake", f"-DHLOC_EXECUTABLE={HLOC}")
    build = lambda: run("cmake", "--build", "build")  # noqa: E731
    build()
    assert_trains(run("build/train").stdout)
    other = Path("build/descend.hloc/libdescend.a")
    assert_rebuilds_only_after_a_change(build, Path("my train/loss.mlir"), Path("build/train"), other)


def test_cmake_follows_the_toolchain():
    shutil.copytree(ROOT / "examples/train", "train")
    toolchain = f"""
    set(CMAKE_SYSTEM_NAME Linux)
    set(CMAKE_SYSTEM_PROCESSOR aarch64)
    set(CMAKE_C_COMPILER "{llvm("llvm-config", "--bindir").strip()}/clang")
    set(CMAKE_C_COMPILER_TARGET aarch64-linux-gnu)
    set(CMAKE_C_FLAGS_INIT -mcpu=cortex-a76)
    set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
    """
    flags = ["--toolchain", write("arm.cmake", toolchain).absolute(), f"-Dhloc_DIR={ROOT}/cmake"]
    run("cmake", "-S", "train", "-B", "build", *flags, f"-DHLOC_EXECUTABLE={HLOC}")
    run("cmake", "--build", "build", "--target", "descend_hloc")
    assert "elf64-littleaarch64" in llvm("llvm-readobj", "--file-headers", "build/descend.hloc/libdescend.a")
    assert "CPU cortex-a76" in Path("build/descend.hloc/descend.h").read_text()


def test_cargo():
    shutil.copytree(ROOT / "examples/rust", "rust", ignore=shutil.ignore_patterns("target"))
    manifest = Path("rust/Cargo.toml")
    manifest.write_text(manifest.read_text().replace("../..", str(ROOT)))
    environment = {**os.environ, "HLOC": str(HLOC), "CARGO_TARGET_DIR": "target"}
    build = lambda: run("cargo", "run", "--offline", cwd="rust", env=environment)  # noqa: E731
    first = build()
    assert first.stdout == "reached [1.000, 2.000, 3.000]\n" and "warning" not in first.stderr
    assert_rebuilds_only_after_a_change(build, Path("rust/distance.mlir"), Path("rust/target/debug/descent"))
