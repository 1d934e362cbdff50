"""Finds and runs what cargo built, or what the wheel carries."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


class Error(Exception):
    """hloc refused a program, or could not be found."""


def command() -> Path:
    """$HLOC, else the command inside this package, beside this Python, or on PATH."""
    if chosen := os.environ.get("HLOC"):
        return Path(shutil.which(chosen) or chosen)
    for path in (PACKAGE / "bin" / "hloc", Path(sysconfig.get_path("scripts")) / "hloc", shutil.which("hloc")):
        if path and Path(path).is_file():
            return Path(path)
    raise Error("cannot find the `hloc` command: put it on PATH, or name it in $HLOC")


def plugin() -> Path:
    """$HLOC_PJRT_PLUGIN, else the plugin beside the command or in the `lib` folder next to it."""
    if chosen := os.environ.get("HLOC_PJRT_PLUGIN"):
        return Path(chosen)
    name = "libhloc_pjrt.dylib" if sys.platform == "darwin" else "libhloc_pjrt.so"
    folder = command().resolve().parent
    for path in (folder / name, folder.parent / "lib" / name):
        if path.is_file():
            return path
    raise Error(f"cannot find {name} near {folder}: name it in $HLOC_PJRT_PLUGIN")


def run(arguments: Sequence[str], stdin: bytes) -> None:
    """Runs the command. Its warnings go to standard error, and its refusal becomes an `Error`."""
    path = command()
    try:
        done = subprocess.run([path, *arguments], input=stdin, stderr=subprocess.PIPE, check=False)
    except OSError as error:
        raise Error(f"cannot start {path}: {error}") from error
    said = done.stderr.decode(errors="replace")
    if done.returncode != 0:
        raise Error(said.strip() or f"hloc ended with status {done.returncode}")
    sys.stderr.write(said)
