"""Turns `detach` and `no_grad` into `hloc::stop`, before decomposition erases them.

A detached tensor shares memory with its source, and either may still be written. So `detach` and views stay as they
are, and the stop goes in front of each op that reads such a tensor.
"""

from __future__ import annotations

import operator
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule, Node

from .frames import refusal
from .tracing import STOP

DETACHING = (torch.ops.aten.detach.default, torch.ops.aten.detach_.default)


@dataclass
class _Memory:
    has_gradient: bool


@dataclass(frozen=True)
class _Tensor:
    memory: _Memory
    is_detached: bool = False


def insert_stops(module: GraphModule, differentiated: Collection[str]) -> None:
    """`differentiated` names the placeholders that a derivative may be taken by."""
    inputs = [_Tensor(_Memory(node.name in differentiated)) for node in module.graph.find_nodes(op="placeholder")]
    _visit(module, inputs, True, False)


def _visit(module: GraphModule, inputs: list[Any], is_recording: bool, is_inline: bool) -> Any:
    known: dict[Node, Any] = dict(zip(module.graph.find_nodes(op="placeholder"), inputs))
    for node in list(module.graph.nodes):
        if node.op == "output" and is_inline:
            module.recompile()
            return torch.fx.map_arg(node.args[0], known.get)
        if node.op in ("call_function", "output"):
            known[node] = _step(module, node, known, is_recording or node.op == "output")
    module.recompile()
    return None


def _step(module: GraphModule, node: Node, known: dict[Node, Any], is_recording: bool) -> Any:
    name = getattr(node.target, "__name__", "")
    first = known.get(node.args[0]) if node.args and isinstance(node.args[0], Node) else None
    if node.target is operator.getitem:
        if isinstance(first, _Tensor):
            # The results of one op share memory only if they are views.
            is_view = _aliasing(node.args[0]) is not None
            return first if is_view else _Tensor(_Memory(first.memory.has_gradient), first.is_detached)
        return first and first[node.args[1]]
    bodies = [
        (at, getattr(module, arg.target)) for at, arg in enumerate(node.args) if getattr(arg, "op", "") == "get_attr"
    ]
    bodies = [(at, body) for at, body in bodies if isinstance(body, GraphModule)]
    if name in ("wrap_with_set_grad_enabled", "wrap_with_autocast"):
        ((at, body),) = bodies
        is_recording = bool(node.args[0]) if name == "wrap_with_set_grad_enabled" else is_recording
        return _visit(body, [known.get(arg) for arg in node.args[at + 1 :]], is_recording, True)

    alias = _aliasing(node)
    if isinstance(first, _Tensor) and alias is not None:
        is_cut = first.memory.has_gradient and (first.is_detached or not is_recording)
        if node.target in DETACHING:
            return _Tensor(first.memory, first.memory.has_gradient)
        if not alias.is_write:
            return _Tensor(first.memory, is_cut)
        if is_cut:
            raise refusal(
                node, f"`{node.target}` writes, unseen by autograd, to a tensor with a gradient; clone it first"
            )

    has_gradient = False
    for operand in node.all_input_nodes:
        tensor = known.get(operand)
        if not isinstance(tensor, _Tensor) or not tensor.memory.has_gradient:
            continue
        if is_recording and not tensor.is_detached:
            has_gradient = True
        else:
            with module.graph.inserting_before(node):
                stop = module.graph.call_function(STOP, (operand,))
            stop.meta = {**node.meta, "val": operand.meta["val"]}
            node.replace_input_with(operand, stop)
    for _, body in bodies:
        insert_stops(body, [one.name for one in body.graph.nodes] if has_gradient else [])
    value = node.meta.get("val")
    has_gradient &= any(
        isinstance(one, torch.Tensor) and (one.is_floating_point() or one.is_complex())
        for one in (value if isinstance(value, list | tuple) else [value])
    )
    if isinstance(first, _Tensor) and alias is not None:
        first.memory.has_gradient |= has_gradient
        return first
    return _Tensor(_Memory(has_gradient))


def _aliasing(node: Any) -> Any:
    """How the op's result shares memory with its first operand, if it may."""
    arguments = getattr(getattr(node.target, "_schema", None), "arguments", None)
    return arguments[0].alias_info if arguments else None
