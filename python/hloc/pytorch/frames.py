"""The lines of Python that an op of the graph came from."""

from __future__ import annotations

import ast
import contextlib
import functools
import linecache
import os
import re
import sysconfig
from collections.abc import Callable
from types import CodeType
from typing import Any

import torch
from torch.fx import Node

from ..tools import PACKAGE, Error

HIDDEN = (os.path.dirname(torch.__file__) + os.sep, f"{PACKAGE}{os.sep}", "<eval_with_key>", contextlib.__file__)


def frames(node: Node) -> list[tuple[str, int]]:
    """Outermost first, without those of PyTorch itself unless there are no others."""
    found = [(file, int(line)) for file, line in re.findall(r'File "(.*)", line (\d+)', node.stack_trace or "")]
    own = [frame for frame in found if not frame[0].startswith(HIDDEN)]
    return own or [frame for frame in found if frame[0].startswith(os.path.dirname(torch.nn.__file__))][-1:]


def refusal(node: Node, message: str) -> Error:
    found = frames(node)
    own = [frame for frame in found if not frame[0].startswith(sysconfig.get_path("purelib"))]
    for file, line in (own or found)[-1:]:
        return Error(f"{file}:{line}: error: {message}\n{linecache.getline(file, line)}".rstrip())
    return Error(f"error: {message}")


@functools.cache
def _call_from(file: str, line: int) -> CodeType:
    text, tree = linecache.getline(file, line), ast.parse("call()", mode="eval")
    for part in ast.walk(tree.body):
        vars(part).update(
            lineno=line, end_lineno=line, col_offset=len(text) - len(text.lstrip()), end_col_offset=len(text)
        )
    return compile(tree, file, "eval")


def at_source(node: Node, call: Callable[[], Any]) -> Any:
    """Calls from frames with the node's files and lines: JAX takes each op's location from the stack."""
    for frame in reversed(frames(node)):
        call = functools.partial(eval, _call_from(*frame), {"call": call})
    return call()
