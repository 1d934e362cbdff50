"""The tarball and the wheel, away from the checkout, and the commands that install and check outside tools."""

import contextlib
import functools
import http.server
import os
import platform
import re
import shutil
import sys
import tarfile
import threading
import tomllib
import zipfile
from pathlib import Path

import pytest
from command import HLOC, LLVM, ROOT, SQUARE, hloc, refusal, run, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def bare_environment(*path: Path) -> dict[str, str]:
    """An empty home, and none of hloc's variables."""
    Path("home").mkdir(exist_ok=True)
    return {"HOME": str(Path("home").absolute()), "PATH": ":".join([*map(str, path), "/usr/bin", "/bin"])}


def test_tarball_and_wheel():
    enzyme = re.search(r"enzyme +ok +(.*)", hloc("doctor").stdout)
    packed = run(
        sys.executable, ROOT / "scripts/package.py", "--build", HLOC.parent, "--output=dist", "--compression=0"
    )
    tarball, wheel = packed.stdout.splitlines()
    with tarfile.open(tarball) as archive:
        archive.extractall("unpacked")
    next(Path("unpacked").iterdir()).rename("moved here")
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--ignore-installed",
        "--prefix=prefix",
        wheel,
    )
    assert next(Path("prefix").rglob("jax_plugins/hloc/__init__.py")).exists()

    for prefix in (Path("moved here").absolute(), next(Path("prefix").absolute().rglob("bin/hloc")).parents[1]):
        environment = bare_environment(prefix / "bin", Path(shutil.which("cmake")).parent)
        environment |= {"HLOC_ENZYME": enzyme[1]}
        run("cmake", "--fresh", "-S", ROOT / "examples/train", "-B", "build", env=environment)
        assert f"HLOC_EXECUTABLE:FILEPATH={prefix}/bin/hloc" in Path("build/CMakeCache.txt").read_text()
        run("cmake", "--build", "build", env=environment)
        assert float(run("build/train").stdout.split()[-1]) < 0.05
        load = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).GetPjrtApi"
        run(sys.executable, "-c", load, prefix / "lib/libhloc_pjrt.so", env=environment)
    for folder in ("dist", "moved here", "prefix"):
        shutil.rmtree(folder)


def test_doctor_names_the_command_that_is_missing():
    done = hloc("doctor", status=1, env=bare_environment())
    assert re.search(r"compiler +ok", done.stdout)
    assert re.search(r"enzyme +FAILED .*hloc setup enzyme", done.stdout)


def test_setup_refuses_a_wheel_that_is_not_the_pinned_one():
    with zipfile.ZipFile("other.whl", "w") as archive:
        archive.writestr("enzyme_ad/jax/enzyme_call.so", "")
    assert "not the pinned version" in refusal("setup", "enzyme", "--from", "other.whl", env=bare_environment())
    assert os.listdir("home/.local/share/hloc") == []


def test_derivatives_need_no_python():
    """From an empty home to a trained model, with only a C toolchain on PATH."""
    Path("bin").mkdir()
    for tool in ("make", "cc", "as", "ld", "mkdir"):
        Path("bin", tool).symlink_to(shutil.which(tool))
    Path("bin/hloc").symlink_to(HLOC)
    network = {name: value for name, value in os.environ.items() if re.search("(?i)proxy|^ssl_|index_url", name)}
    environment = network | bare_environment() | {"PATH": str(Path("bin").absolute())}
    assert "is ready" in hloc("setup", "enzyme", env=environment).stdout
    shutil.copytree(ROOT / "examples/train", "train", ignore=shutil.ignore_patterns("build"))
    assert float(run("make", "-sC", "train", "run", env=environment).stdout.split()[-1]) < 0.05
    shutil.rmtree("home")


@contextlib.contextmanager
def serving(folder: Path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_setup_uses_pips_mirror_and_does_not_trust_it(tmp_path):
    page = tmp_path / "mirror/simple/enzyme-ad/index.html"
    page.parent.mkdir(parents=True)
    system = "macosx_11_0" if sys.platform == "darwin" else "manylinux2014"
    name = f"enzyme_ad-0.0.16-py311-none-{system}_{platform.machine()}.whl"
    (tmp_path / "mirror" / name).write_text("something else")
    pinned = re.findall(r"sha256:(\w+)", (ROOT / "third_party/enzyme/requirements.txt").read_text())[0]
    with serving(tmp_path / "mirror") as host:
        settings = write("pip.conf", f"[global]\r\nindex-url = http://user:secret@{host}/simple/\r\n")
        environment = bare_environment() | {"PIP_CONFIG_FILE": str(settings)}
        for link in (f"../../{name}", f"/{name}", f"http://{host}/{name}"):
            page.write_text(f'<a href="{link}#sha256={pinned}">{name}</a>')
            assert "not the pinned version" in refusal("setup", "enzyme", env=environment)
        page.write_text(f'<a href="/{name}#sha256=00">{name}</a>')
        assert "lists no pinned wheel" in refusal("setup", "enzyme", env=environment)
        page.parent.rename(page.parent.with_name("other"))
        message = refusal("setup", "enzyme", env=environment)
        assert "404" in message and "--from" in message and "secret" not in message
    assert os.listdir("home/.local/share/hloc") == []


def test_setup_python_is_still_accepted():
    assert "needs no Python" in hloc("setup", "python", env=bare_environment()).stdout


def test_setup_takes_a_linker_that_is_at_hand():
    lld = LLVM / "lld" if LLVM.exists() else shutil.which("lld")
    hloc("setup", "linker", "--from", lld, env=bare_environment())
    log = hloc("compile", write("f.mlir", SQUARE), "-o", "f.so", "-vv", env=bare_environment()).stderr
    assert "home/.local/share/hloc/linker/bin/lld" in log


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completions(shell):
    assert "max-threads" in hloc("completions", shell).stdout


def test_versions_agree():
    version, enzyme = re.fullmatch(r"hloc (\S+) \(LLVM 22\.\S+, Enzyme (\S+)\)\n", hloc("--version").stdout).groups()
    assert tomllib.loads((ROOT / "python/pyproject.toml").read_text())["project"]["version"] == version
    assert f"set(PACKAGE_VERSION {version})" in (ROOT / "cmake/hlocConfigVersion.cmake").read_text()
    assert f"enzyme-ad=={enzyme} " in (ROOT / "third_party/enzyme/requirements.txt").read_text()
