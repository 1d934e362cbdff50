"""hloc as a build step: the same bytes every time, and nothing half done."""

import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from command import HLOC, SQUARE, hloc, many_kernels, refusal, run, weighted, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def everything() -> dict[str, bytes]:
    """The working and temporary folders' contents."""
    return {str(path): path.read_bytes() if path.is_file() else b"" for path in Path("..").rglob("*")}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def is_running(pid: str) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def stuck_in_the_linker() -> tuple[subprocess.Popen, str]:
    """A compile that has reached a linker which never ends, and that linker's process id."""
    write("linker", "#!/bin/sh\necho $$ >pid.new && mv pid.new pid && exec sleep 600\n").chmod(0o755)
    command = [HLOC, "compile", "model.mlir", "-o", "model.so", "--header", "model.h"]
    process = subprocess.Popen(command, env={**os.environ, "HLOC_LLD": "./linker"}, stderr=subprocess.PIPE, text=True)
    return process, wait_for(lambda: Path("pid").exists() and Path("pid").read_text().strip())


@pytest.mark.parametrize("output", ["model.o", "model.a", "model.so"])
def test_the_same_bytes_from_any_folder_on_any_cores(output):
    results = []
    for folder, cores in (("here", {min(os.sched_getaffinity(0))}), ("some/where else", os.sched_getaffinity(0))):
        Path(folder).mkdir(parents=True)
        module = write(f"{folder}/{len(cores)}.mlir", many_kernels(40)).absolute()
        pin = lambda cores=cores: os.sched_setaffinity(0, cores)  # noqa: E731
        hloc("compile", module, "-o", output, "--header", "model.h", cwd=folder, preexec_fn=pin)
        results.append([Path(folder, name).read_bytes() for name in (output, "model.h")])
    assert results[0] == results[1]


def test_a_failure_leaves_earlier_outputs_alone():
    hloc("compile", write("model.mlir", SQUARE), "-o", "model.so", "--header", "model.h", "--depfile", "model.d")
    write("wrong.mlir", SQUARE.replace("multiply", "multiplicate"))
    write("other.mlir", SQUARE.replace("3x", "4x"))
    before = everything()
    assert "wrong.mlir:3:" in refusal("compile", "wrong.mlir", "-o", "model.so", "--header", "model.h")
    assert "missing/model.h" in refusal("compile", "other.mlir", "-o", "model.so", "--header", "missing/model.h")
    assert "No space left" in refusal("compile", "other.mlir", "-o", "model.so", "--header", "/dev/full")
    broken = {**os.environ, "HLOC_LLD": "false"}
    assert "the linker" in refusal("compile", "other.mlir", "-o", "model.so", "--header", "model.h", env=broken)
    assert everything() == before


@pytest.mark.parametrize("output", ["model.o", "model.a", "model.so"])
def test_a_disk_that_fills_up(output):
    write("model.mlir", weighted(50000))
    before = everything()
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))  # noqa: E731
    said = refusal("compile", "model.mlir", "-o", output, "--header", "model.h", preexec_fn=limit)
    assert "File too large" in said and f"cannot write {output}" in said
    assert everything() == before


def test_an_output_never_replaces_an_input():
    write("model.mlir", SQUARE)
    np.save("x.npy", np.ones(3, np.float32))
    Path("link.o").symlink_to("model.mlir")
    Path("hard.o").hardlink_to("model.mlir")
    before = everything()
    for flags in (["-o", "./model.mlir"], ["-o", "link.o"], ["-o", "hard.o"], ["-o", "a.o", "--header", "model.mlir"]):
        assert "it is an input" in refusal("compile", "model.mlir", *flags)
    assert "it is an input" in refusal("run", "model.mlir", "--input", "x.npy", "--output", "x.npy")
    assert "it is an input" in refusal("compile", "model.mlir", "--bind", "0=x.npy", "-o", "a.o", "--header", "x.npy")
    assert "two outputs" in refusal("compile", "model.mlir", "-o", "a.o", "--header", "./a.o")
    assert everything() == before


def test_links_and_pipes_are_written_through():
    write("model.mlir", SQUARE)
    Path("link.o").symlink_to("real.o")
    hloc("compile", "model.mlir", "-o", "link.o", "--name", "model")
    piped = hloc("compile", "-", "-o", "-", "--emit", "obj", input=SQUARE.encode(), text=False).stdout
    assert Path("link.o").is_symlink() and Path("real.o").read_bytes() == piped


def test_a_closed_pipe_is_quiet_and_writes_nothing():
    write("model.mlir", SQUARE)
    before = everything()
    reader, writer = os.pipe()
    os.close(reader)
    assert refusal("compile", "model.mlir", "-o", "-", "--emit", "asm", "--header", "model.h", stdout=writer) == ""
    assert refusal("targets", stdout=writer) == ""
    assert everything() == before


def test_twenty_builds_at_once():
    write("model.mlir", SQUARE)
    command = [HLOC, "compile", "model.mlir", "-o", "model.so", "--header", "model.h"]
    run(*command)
    alone = everything()
    assert [process.wait() for process in [subprocess.Popen(command) for _ in range(20)]] == [0] * 20
    assert everything() == alone


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_kill_leaves_no_output_and_no_child(how):
    write("model.mlir", SQUARE)
    process, linker = stuck_in_the_linker()
    process.send_signal(how)
    assert process.wait() == -how
    wait_for(lambda: not is_running(linker))
    assert sorted(os.listdir()) == ["linker", "model.mlir", "pid"]
    assert how == signal.SIGKILL or os.listdir("../temporary") == []


def test_an_internal_failure_leaves_a_reproducer():
    write("model.mlir", SQUARE)
    process, _ = stuck_in_the_linker()
    process.send_signal(signal.SIGABRT)
    message = process.communicate()[1]
    assert process.returncode == 70 and not Path("model.so").exists()
    folder = re.search(r"this is a bug in hloc; a reproducer is in (.*)", message)[1]
    Path("model.mlir").unlink()
    run("sh", f"{folder}/reproduce.sh", cwd="/", env={**os.environ, "HLOC": str(HLOC)})
    assert Path("model.so").exists()


def test_make_reads_awkward_names_in_a_depfile():
    module, weights = write("a $(b) #c:d 'e'.mlir", SQUARE), Path("x y.npy")
    np.save(weights, np.ones(3, np.float32))
    hloc("compile", module, "--bind", f"0={weights}", "-o", "model.o", "--depfile", "model.d")
    write("Makefile", "model.o:\n\t@true\ninclude model.d\n")
    for changed in (module, weights):
        run("make", "--question", "model.o")
        os.utime(changed, (time.time() + 5,) * 2)
        run("make", "--question", "model.o", status=1)
        os.utime(changed, (0, 0))
    for name in ("a\nb.mlir", "a;touch b.mlir"):
        assert "a depfile cannot name" in refusal("compile", write(name, SQUARE), "-o", "m.o", "--depfile", "m.d")
