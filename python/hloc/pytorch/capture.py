"""From a module and examples to a graph of the ops that `aten` has."""

from __future__ import annotations

import contextlib
import copy
import inspect
import os
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch._dynamo.exc import UserError
from torch.export import Dim, ExportedProgram
from torch.fx.experimental import _config as size_config
from torch.utils import _pytree as pytree

from ..tools import Error
from . import tracing
from .aten import OPS
from .interpreter import op_name
from .stops import insert_stops
from .trees import fresh_tensors
from .weights import Weights


@dataclass(frozen=True)
class Capture:
    program: ExportedProgram
    weights: Weights
    # What the program puts before the model's own names.
    prefix: str
    # By name, in the order that the program takes them.
    examples: dict[str, Any]
    has_loss: bool = False
    # The conditions on sizes that the model's Python has branched on.
    branches: Sequence[torch.SymBool] = ()
    is_size_oblivious: bool = False


class _Positional(torch.nn.Module):
    """The model, and perhaps its loss, as a function of positional arguments."""

    def __init__(self, model: torch.nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, arguments: tuple[Any, ...]) -> Any:
        return self.call(*arguments)


def _parameter_names(model: torch.nn.Module, count: int) -> list[str]:
    names: list[str] = []
    for parameter in inspect.signature(model.forward).parameters.values():
        if parameter.kind is parameter.VAR_POSITIONAL:
            names += [f"{parameter.name}_{at}" for at in range(count)]
        names.append(parameter.name)
    if len(names) < count:
        raise TypeError(f"the module takes {len(names)} arguments, but there are {count} examples")
    return names[:count]


def _shapes_in_order(dynamic_shapes: Any, examples: Mapping[str, Any], labels: str | None) -> Any:
    given = dict(dynamic_shapes if isinstance(dynamic_shapes, Mapping) else zip(examples, dynamic_shapes))
    if unknown := given.keys() - examples.keys():
        raise TypeError(f"dynamic_shapes names `{min(unknown)}`, but the arguments are {', '.join(examples)}")

    def default(name: str) -> Any:
        # The loss ties the labels' sizes to the output's.
        sizes = lambda x: [Dim.AUTO] * x.ndim if name == labels and isinstance(x, torch.Tensor) else None  # noqa: E731
        return pytree.tree_map(sizes, examples[name])

    return (tuple(given[name] if given.get(name) is not None else default(name) for name in examples),)


def of_module(
    model: torch.nn.Module,
    arguments: Sequence[Any],
    is_differentiated: bool,
    *,
    kwargs: Mapping[str, Any] | None = None,
    loss: Callable[..., Any] | None = None,
    labels: Any = None,
    dynamic_shapes: Any = None,
) -> Capture:
    keywords = dict(kwargs or {})
    examples = dict(zip(_parameter_names(model, len(arguments)), arguments)) | keywords
    if labels is not None and (loss is None or "labels" in examples):
        raise TypeError("`labels` are the second argument of `loss`; the model's own go in `kwargs`, without `loss`")
    examples = fresh_tensors(examples | ({} if labels is None else {"labels": labels}))

    def call(*given: Any) -> Any:
        output = model(*given[: len(arguments)], **dict(zip(keywords, given[len(arguments) :])))
        return output if loss is None else (loss(output, *given[len(arguments) + len(keywords) :]), output)

    if dynamic_shapes is not None:
        dynamic_shapes = _shapes_in_order(dynamic_shapes, examples, None if labels is None else "labels")
    weights = Weights(model.named_parameters(remove_duplicate=False), model.named_buffers(remove_duplicate=False))

    def trace(is_oblivious: bool) -> Capture:
        branches: list[torch.SymBool] = []
        watched = _Positional(model, tracing.watching(is_differentiated, branches)(call))
        given = (tuple(examples.values()),)
        with torch.enable_grad(), size_config.patch(backed_size_oblivious=is_oblivious), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The tensor attributes? .*_flat_weights")
            program = torch.export.export(watched, given, dynamic_shapes=dynamic_shapes, strict=False)
        return Capture(program, weights, "model.", examples, loss is not None, branches, is_oblivious)

    try:
        return trace(False)
    except UserError as error:
        # An export takes it that no dynamic size is 1. Without that, it admits other models, and examples of size 1.
        with contextlib.suppress(UserError):
            return trace(True)
        raise Error(f"the model does not work at every size of `dynamic_shapes`: {error}") from error


def of_program(source: ExportedProgram | str | os.PathLike[str]) -> Capture:
    if isinstance(source, ExportedProgram):
        # Stops are put into the graph, which is the caller's.
        program = copy.copy(source)
        program._graph_module = copy.deepcopy(source.graph_module)
    else:
        try:
            program = torch.export.load(source)
        except Exception as error:
            raise Error(f"cannot read {source}, which `torch.export.save` should have written: {error}") from error
    signature = program.graph_signature
    inputs = [
        node.meta["val"]
        for node, spec in zip(program.graph.find_nodes(op="placeholder"), signature.input_specs)
        if spec.kind.name == "USER_INPUT"
    ]
    arguments, keywords = pytree.tree_unflatten(inputs, program.call_spec.in_spec)
    names = program.module_call_graph[0].signature.forward_arg_names or []
    names = [*names, *(f"input_{at}" for at in range(len(names), len(arguments)))]
    weights = Weights(program.named_parameters(), program.named_buffers())
    return Capture(program, weights, "", dict(zip(names, arguments)) | keywords)


def _ops(program: ExportedProgram) -> set[Any]:
    graphs = (module.graph for module in program.graph_module.modules() if isinstance(module, torch.fx.GraphModule))
    return {node.target for graph in graphs for node in graph.nodes if isinstance(node.target, torch._ops.OpOverload)}


def _is_kept(op: Any) -> bool:
    """Overloads that may alias or write must be decomposed, for the graph to become functional."""
    aliases = op._schema.is_mutable or any(argument.alias_info for argument in op._schema.arguments)
    return op_name(op) in OPS and op_name(op) not in ("max", "min", "where", "embedding") and not aliases


def decomposed(capture: Capture, differentiated: Collection[str]) -> ExportedProgram:
    program = capture.program
    if differentiated:
        insert_stops(program.graph_module, differentiated)
    table = {op: rule for op, rule in torch.export.default_decompositions().items() if not _is_kept(op)}
    for view in (torch.ops.aten.unfold.default, torch.ops.aten.diagonal.default):
        table.pop(view, None)
    with size_config.patch(backed_size_oblivious=capture.is_size_oblivious), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = program.run_decompositions(table)
        # PyTorch has further rules, some for ops of Core ATen itself.
        while more := {
            op for op in _ops(program) - table.keys() if op_name(op) not in OPS and op in decomposition_table
        }:
            table |= {op: decomposition_table[op] for op in more}
            program = program.run_decompositions(table)
    return program
