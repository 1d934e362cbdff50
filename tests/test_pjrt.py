"""PJRT executables: hloc's own, its plugin, and vendors' plugins where `hloc setup` has installed them."""

from __future__ import annotations

import hashlib
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from command import HLOC, ROOT, llvm
from running import HOME, PLUGIN, assert_close, command, refusal, results, succeed

ENERGY = ROOT / "examples/pjrt/energy.mlir"
FOLDER = ROOT / "tests/pjrt"
XLA_CPU = HOME / "xla-cpu-0.0.1/xla_plugins/xla_cpu_pjrt"
X = [np.array([1, 2, 3], np.float32)]
ENERGY_AND_GRADIENT = [36, [3, 12, 27]]


def compiled(folder: Path, *flags: str | Path, program: Path = ENERGY) -> Path:
    succeed(HLOC, "compile", program, "-o", folder / "f.pjrt", *flags)
    return folder / "f.pjrt"


def description(path: Path) -> dict[str, object]:
    return dict(json.loads(Path(f"{path}.json").read_text()))


def test_own_executable_runs_and_describes_itself(tmp_path: Path) -> None:
    path = compiled(tmp_path, "--grad", "0")
    assert description(path)["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    Path(f"{path}.json").unlink()
    assert_close(results(tmp_path, path.rename(tmp_path / "renamed"), X), ENERGY_AND_GRADIENT)
    assert "output 1: tensor<3xf32>" in succeed(HLOC, "inspect", tmp_path / "renamed")
    assert "already compiled" in refusal("run", tmp_path / "renamed", "--grad", "0", status=2)


def test_first_commands_of_the_manual(tmp_path: Path) -> None:
    shutil.copy(ENERGY, tmp_path)
    np.save(tmp_path / "x.npy", X[0])
    script = (ROOT / "docs/pjrt.md").read_text().split("```sh")[1].split("```")[0]
    assert "[3.0, 12.0, 27.0]" in succeed("sh", "-ec", f'cd "$0"; PATH="$1:$PATH"{script}', tmp_path, HLOC.parent)


def test_damaged_own_executable_is_refused(tmp_path: Path) -> None:
    path = compiled(tmp_path)
    sound = path.read_bytes()
    damages = [(sound[:length], "truncated") for length in (0, 5, 30, 100, len(sound) - 1)]
    damages += [(sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :], "checksum") for at in (30, 70, len(sound) - 1)]
    damages += [(sound + b"\0", "checksum"), (sound[:8] + b"\x02" + sound[9:], "format version 2")]
    for damaged, words in damages:
        path.write_bytes(damaged)
        assert words in refusal("run", path)


def test_own_executable_for_another_cpu_is_refused(tmp_path: Path) -> None:
    assert "cannot run on" in refusal("run", compiled(tmp_path, "--target", "riscv64-unknown-linux-gnu"))
    if "x86_64" in str(description(compiled(tmp_path))["target"]):
        # No CPU has both AMD's old XOP and today's instructions.
        assert "which this CPU lacks" in refusal("run", compiled(tmp_path, "--cpu", "bdver4"))


def test_first_version_of_the_format_still_loads(tmp_path: Path) -> None:
    """Made by hloc 0.1.0 from energy.mlir, for the x86-64 baseline. It must never be made again."""
    assert "input 0:  tensor<3xf32>" in succeed(HLOC, "inspect", FOLDER / "version1.pjrt")
    if description(compiled(tmp_path))["target"] == "x86_64-unknown-linux-gnu":
        assert_close(results(tmp_path, FOLDER / "version1.pjrt", X), [36])


def test_client_drives_own_plugin(tmp_path: Path) -> None:
    flags: list[str | Path] = ["--target", "xla-cpu", "--plugin", PLUGIN]
    assert_close(results(tmp_path, ENERGY, X, "--grad", "0", *flags), ENERGY_AND_GRADIENT)
    assert_close(results(tmp_path, compiled(tmp_path), X, "--plugin", PLUGIN), [36])


def test_bad_targets_and_plugins_are_explained(tmp_path: Path) -> None:
    def refused(*flags: str | Path, status: int = 1, **environment: str) -> str:
        return refusal("compile", ENERGY, "-o", tmp_path / "f.pjrt", *flags, status=status, **environment)

    assert "did you mean cuda:sm_90" in refused("--target", "cuda:sm90")
    assert "did you mean tpu:v5e:1x1" in refused("--target", "tpu:v5e")
    assert "`hloc setup rocm`" in refused("--target", "rocm:gfx90a", HLOC_HOME=str(tmp_path))
    assert "gives a .pjrt file" in refused("--target", "xla-cpu", "--emit", "obj", status=2)
    assert "cannot load" in refused("--target", "xla-cpu", "--plugin", ENERGY)
    succeed("cc", "-shared", "-fPIC", FOLDER / "aborts.c", "-o", tmp_path / "aborts.so")
    crash = refused("--target", "xla-cpu", "--plugin", tmp_path / "aborts.so")
    assert "crashed" in crash and "last words, with TPU_SKIP_MDS_QUERY=1" in crash
    assert [path.name for path in tmp_path.iterdir()] == ["aborts.so"]


def test_program_must_fit_its_slice(tmp_path: Path) -> None:
    message = refusal("compile", FOLDER / "shardy.mlir", "--target", "tpu:v5e:1x1", "-o", tmp_path / "f.mlir")
    assert "sharded over 4 devices, and tpu:v5e:1x1 has 1" in message


def test_own_plugin_through_xlas_header(tmp_path: Path) -> None:
    succeed("cc", f"-I{XLA_CPU}/include", FOLDER / "api.c", "-ldl", "-lpthread", "-o", tmp_path / "api")
    assert succeed(tmp_path / "api", PLUGIN).endswith("done\n")


def test_calls_of_other_hosts(tmp_path: Path) -> None:
    succeed("cc", f"-I{XLA_CPU}/include", FOLDER / "hosts.c", PLUGIN, "-lpthread", "-o", tmp_path / "hosts")
    assert "Shared library: [libhloc_pjrt.so]" in llvm("llvm-readelf", "--dynamic", tmp_path / "hosts")
    assert succeed(tmp_path / "hosts", LD_LIBRARY_PATH=str(PLUGIN.parent), PATH="").endswith("done\n")


def test_c_host_example_with_both_plugins(tmp_path: Path) -> None:
    shutil.copytree(ROOT / "examples/pjrt", tmp_path, dirs_exist_ok=True)
    for settings in ([], [f"PLUGIN={XLA_CPU}/xla_cpu_pjrt.so", "HLOC_FLAGS=--target xla-cpu"]):
        printed = succeed("make", "-sB", "-C", tmp_path, "run", f"HLOC={HLOC}", f"HLOC_HOME={HOME}", *settings)
        assert "output 0: 36\noutput 1: 3 12 27\n" in printed


def test_vendors_executable_is_checked_before_it_runs(tmp_path: Path) -> None:
    path = compiled(tmp_path, "--grad", "0", "--target", "xla-cpu")
    assert_close(results(tmp_path, path, X), ENERGY_AND_GRADIENT)
    assert "xla-cpu-pjrt 0.0.1" in succeed(HLOC, "inspect", path)
    assert "is another version" in refusal("run", path, "--plugin", HLOC)
    path.write_bytes(path.read_bytes()[:-1])
    assert "truncated" in refusal("run", path)
    Path(f"{path}.json").unlink()
    assert "needs its description" in refusal("run", path)


def test_sharded_programs_match_numpy(tmp_path: Path) -> None:
    chance = np.random.default_rng(0)
    w, x = (chance.normal(size=shape).astype(np.float32) for shape in ((8, 4), (6, 8)))
    total, slope = np.tanh(x @ w).sum(), 1 - np.tanh(x @ w) ** 2
    path = compiled(tmp_path, "--target", "xla-cpu", program=FOLDER / "shardy.mlir")
    assert "devices:  4" in succeed(HLOC, "inspect", path)
    assert_close(results(tmp_path, path, [w, x]), [[total], x @ w])
    gradients = results(tmp_path, FOLDER / "gspmd.mlir", [w, x], "--target", "xla-cpu", "--grad", "0,1")
    assert_close(gradients, [total, x @ w, x.T @ slope, slope @ w.T])


def test_gpu_script_passes_only_right_results(tmp_path: Path) -> None:
    """XLA's CPU plugin stands in for the GPU's."""
    case = tmp_path / "cases/energy"
    case.mkdir(parents=True)
    shutil.copy(ENERGY, case / "program.mlir")
    (case / "case.json").write_text('{"grad": [0]}')
    np.savez(case / "inputs.npz", *X)
    np.savez(case / "expected.npz", np.float32(36))
    np.savez(case / "expected_grad.npz", *map(np.float32, ENERGY_AND_GRADIENT))
    script: list[str | Path] = [sys.executable, ROOT / "scripts/check_gpu.py", "--target=xla-cpu"]
    succeed(*script, case.parent, "--export", tmp_path / "exported", HLOC=str(HLOC))
    assert "2 passed" in succeed(*script, tmp_path / "exported", HLOC=str(HLOC), HLOC_ENZYME="absent")
    np.savez(case / "expected_grad.npz", np.float32(36), np.float32([3, 12.1, 27]))
    done = command(*script, case.parent, HLOC=str(HLOC))
    assert done.returncode == 1 and "result 1 is off by 3.7e-03" in done.stdout and "1 passed, 1 failed" in done.stdout


@pytest.mark.vendors
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_cuda_compiles_without_a_device(tmp_path: Path, architecture: str) -> None:
    path = compiled(tmp_path, "--grad", "0", "--target", f"cuda:{architecture}")
    assert architecture.encode() in path.read_bytes()


@pytest.mark.vendors
def test_tpu_compiles_without_a_device_or_a_network(tmp_path: Path) -> None:
    isolated = ["unshare", "--net", "--map-root-user"]
    # libtpu is loaded only where it is cut off from the network.
    succeed(*isolated, HLOC, "compile", FOLDER / "shardy.mlir", "--target", "tpu:v5e:2x2", "-o", tmp_path / "f.pjrt")
    assert "in parts of [2, 4]" in succeed(HLOC, "inspect", tmp_path / "f.pjrt")
