#!/usr/bin/env python3
"""Packs a build of hloc as a relocatable tarball and as a wheel. Needs strip and, on Linux, patchelf."""

import argparse
import base64
import hashlib
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROJECT = tomllib.loads((ROOT / "python/pyproject.toml").read_text())["project"]
RELEASE = f"hloc-{PROJECT['version']}"
MACOS = sys.platform == "darwin"
PLUGIN = "libhloc_pjrt.dylib" if MACOS else "libhloc_pjrt.so"
# What every Linux has, in a version that will do.
SYSTEM_LIBRARY = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|util)\.so")


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def needed_libraries(binary: Path) -> dict[str, Path]:
    """The libraries that a user's machine may lack, by the name that `binary` asks for."""
    if MACOS:
        names = re.findall(r"^\t(@rpath/\S+)", output("otool", "-L", binary), re.MULTILINE)
        folders = [Path(folder) for folder in re.findall(r"^ +path (\S+)", output("otool", "-l", binary), re.MULTILINE)]
        found = {name: folder / Path(name).name for name in names for folder in folders}
        return {name: path for name, path in found.items() if path.exists()}
    found = {name: Path(path) for name, path in re.findall(r"(\S+) => (/\S+)", output("ldd", binary))}
    is_distributions = {name for name, path in found.items() if path.parts[1] in ("lib", "lib64", "usr")}
    # A distribution's C++ runtime is as old as its glibc, which users need anyway.
    runtimes = {"libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"} & is_distributions
    return {name: path for name, path in found.items() if not SYSTEM_LIBRARY.match(name) and name not in runtimes}


def bundle_libraries(binaries: list[Path], prefix: Path) -> None:
    """Copies libraries in under names of their own, so that they cannot meet another version in the same process."""
    libraries = {name: path for binary in binaries for name, path in needed_libraries(binary).items()}
    renamed = {name: f"hloc-{Path(name).name}" for name in libraries}
    (prefix / "lib/hloc").mkdir()
    copies = [Path(shutil.copy(path, prefix / "lib/hloc" / renamed[name])) for name, path in libraries.items()]
    for file in binaries + copies:
        file.chmod(0o755)
        folder = "" if file in copies else "/../lib/hloc"
        if MACOS:
            changes = [word for old, new in renamed.items() for word in ("-change", old, f"@loader_path{folder}/{new}")]
            output("install_name_tool", "-id", file.name, *changes, file)
            output("codesign", "--force", "--sign", "-", file)
        else:
            changes = [word for old, new in renamed.items() for word in ("--replace-needed", old, new)]
            output("patchelf", "--set-rpath", f"$ORIGIN{folder}", file)
            if file in copies:
                output("patchelf", "--set-soname", file.name, file)
            if changes:
                output("patchelf", *changes, file)


def lay_out(build: Path, prefix: Path) -> None:
    """Fills a prefix such as /usr/local."""
    shutil.copytree(ROOT / "cmake", prefix / "lib/cmake/hloc")
    for folder in ("bin", "share/doc/hloc", "share/bash-completion/completions", "share/zsh/site-functions"):
        (prefix / folder).mkdir(parents=True)
    binaries = [prefix / "bin/hloc", prefix / "lib" / PLUGIN]
    for binary in binaries:
        output("strip", "-x", "-o", binary, build / binary.name)
    bundle_libraries(binaries, prefix)
    for name in ("LICENSE", "README.md"):
        shutil.copy(ROOT / name, prefix / "share/doc/hloc")
    shutil.copy(ROOT / "third_party/README.md", prefix / "share/doc/hloc/THIRD_PARTY.md")
    shutil.copytree(ROOT / "docs", prefix / "share/doc/hloc/docs")
    (prefix / "share/bash-completion/completions/hloc").write_text(output(binaries[0], "completions", "bash"))
    (prefix / "share/zsh/site-functions/_hloc").write_text(output(binaries[0], "completions", "zsh"))


def platform_tag(prefix: Path) -> str:
    """On Linux, named for the newest glibc that any binary asks for."""
    if MACOS:
        return f"macosx_11_0_{platform.machine()}"
    binaries = [
        path for path in files_in(prefix) if path.name == "hloc" and path.parent.name == "bin" or ".so" in path.name
    ]
    minors = re.findall(r"GLIBC_2\.(\d+)", output("readelf", "--version-info", *binaries))
    return f"manylinux_2_{max(17, *map(int, minors))}_{platform.machine()}"


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)


def write_tarball(prefix: Path, path: Path, level: int) -> None:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(path, "w:gz", compresslevel=level) as archive:
        archive.add(prefix, RELEASE, filter=anonymous)


def write_wheel(prefix: Path, path: Path, tag: str, level: int) -> None:
    info = f"{RELEASE}.dist-info"
    metadata = [
        "Metadata-Version: 2.4",
        f"Name: {PROJECT['name']}",
        f"Version: {PROJECT['version']}",
        f"Summary: {PROJECT['description']}",
        f"License-Expression: {PROJECT['license']}",
        f"Requires-Python: {PROJECT['requires-python']}",
        *(f"Requires-Dist: {need}" for need in PROJECT["dependencies"]),
    ]
    for extra, needs in PROJECT["optional-dependencies"].items():
        metadata += [f"Provides-Extra: {extra}", *(f'Requires-Dist: {need}; extra == "{extra}"' for need in needs)]
    record: list[str] = []

    def add(name: str, data: bytes, mode: int = 0o644) -> None:
        member = zipfile.ZipInfo(name)
        member.external_attr = (0o100000 | mode) << 16
        archive.writestr(member, data, zipfile.ZIP_DEFLATED, level)
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        record.append(f"{name},sha256={digest},{len(data)}\n")

    with zipfile.ZipFile(path, "w") as archive:
        for file in files_in(ROOT / "python/hloc") + files_in(ROOT / "python/jax_plugins"):
            add(str(file.relative_to(ROOT / "python")), file.read_bytes())
        for file in files_in(prefix):
            place = "scripts/hloc" if file == prefix / "bin/hloc" else f"data/{file.relative_to(prefix)}"
            add(f"{RELEASE}.data/{place}", file.read_bytes(), file.stat().st_mode & 0o755)
        add(f"{info}/METADATA", "\n".join([*metadata, "", ""]).encode())
        add(f"{info}/WHEEL", f"Wheel-Version: 1.0\nGenerator: hloc\nRoot-Is-Purelib: false\nTag: {tag}\n".encode())
        add(f"{info}/RECORD", "".join([*record, f"{info}/RECORD,,\n"]).encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "target/release", help="the folder that holds hloc")
    parser.add_argument("--output", type=Path, default=ROOT / "target/dist")
    parser.add_argument("--compression", type=int, default=6, help="0 to 9")
    parser.add_argument("--glibc", type=int, metavar="MINOR", help="fail if the binaries need more than glibc 2.MINOR")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder, RELEASE)
        lay_out(options.build, prefix)
        tag = platform_tag(prefix)
        if options.glibc and not MACOS and int(tag.split("_")[2]) > options.glibc:
            sys.exit(f"the binaries need {tag}")
        tarball, wheel = (
            options.output / name for name in (f"{RELEASE}-{tag}.tar.gz", f"{RELEASE}-py3-none-{tag}.whl")
        )
        write_tarball(prefix, tarball, options.compression)
        write_wheel(prefix, wheel, f"py3-none-{tag}", options.compression)
    print(tarball, wheel, sep="\n")


if __name__ == "__main__":
    main()
