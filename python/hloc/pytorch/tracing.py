"""Keeps what `torch.export` would lose or unroll as it runs a module's Python, in ops of the `hloc` namespace."""

from __future__ import annotations

import contextlib
import functools
import itertools
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.utils.checkpoint import CheckpointFunction

from ..tools import Error


def _define(name: str, schema: str, shapes: Callable[..., Any]) -> Any:
    """The ops are only ever traced."""
    torch.library.define(f"hloc::{name}", schema)
    torch.library.register_fake(f"hloc::{name}", shapes)
    return getattr(torch.ops.hloc, name).default


STOP = _define("stop", "(Tensor x) -> Tensor", torch.empty_like)
# Stands for a result's cotangent while an `autograd.Function`'s backward is traced.
SEED = _define("seed", "(Tensor result) -> Tensor", torch.empty_like)
WITH_RULE = _define(
    "with_rule",
    "(Tensor[] results, Tensor[] arguments, Tensor[] seeds, Tensor[] gradients) -> Tensor[]",
    lambda results, *_: [torch.empty_like(result) for result in results],
)
RECURRENCE = _define(
    "recurrence",
    "(str cell, Tensor x, Tensor[] state, Tensor[] weights, bool has_bias, bool reverse) -> Tensor[]",
    lambda cell, x, state, *_: [x.new_empty(x.shape[0], *state[0].shape), *(one.new_empty(one.shape) for one in state)],
)


def _recurrent(cell: str, x: Tensor, start: Any, weights: Sequence[Tensor], *options: Any) -> tuple[Tensor, ...]:
    has_bias, layers, dropout, is_training, is_bidirectional, is_batch_first = options
    directions, starts = 1 + is_bidirectional, start if cell == "lstm" else [start]
    count, ends = len(weights) // (layers * directions), []
    x = x.transpose(0, 1) if is_batch_first else x
    for layer in range(layers):
        x, outputs = torch.dropout(x, dropout, is_training) if layer else x, []
        for at in range(layer * directions, (layer + 1) * directions):
            own = list(weights[at * count : (at + 1) * count])
            output, *end = RECURRENCE(cell, x, [one[at] for one in starts], own, has_bias, bool(at % directions))
            outputs.append(output)
            ends.append(end)
        x = torch.cat(outputs, -1)
    return x.transpose(0, 1) if is_batch_first else x, *(torch.stack(one) for one in zip(*ends))


def _model_frames(tracer: Any, stack: list[Any]) -> traceback.StackSummary:
    """An export would note only the frames of methods named `forward`."""
    inside = list(itertools.dropwhile(lambda frame: frame.name != "forward", stack))
    return traceback.StackSummary.from_list(inside)


class _Calls(torch.overrides.TorchFunctionMode):
    def __init__(self, is_differentiated: bool) -> None:
        super().__init__()
        self.is_differentiated = is_differentiated
        # Autograd's mode as Python last set it, which is all that an export records.
        self.is_recording = True

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch._C._set_grad_enabled:
            self.is_recording = args[0]
        elif self.is_differentiated and self.is_recording and not torch.is_grad_enabled():
            raise Error("a torch.autograd.Function would lose its backward: define it before the model runs")
        if function == Tensor.data.__get__:
            return args[0].detach()
        # With a packed sequence, the batch sizes come before the state.
        if function in (torch.lstm, torch.gru, torch.rnn_tanh, torch.rnn_relu) and isinstance(args[3], bool):
            return _recurrent(function.__name__, *args)
        if function is Tensor.register_hook and self.is_differentiated:
            raise Error("a hook on a tensor would be lost from the gradient; use a torch.autograd.Function")
        return function(*args, **(kwargs or {}))


class _Context:
    """What an `autograd.Function` gets as `ctx`."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        self.needs_input_grad = tuple(map(_is_float, arguments))
        self.saved_tensors: tuple[Tensor, ...] = ()

    def save_for_backward(self, *tensors: Tensor) -> None:
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        self.fixed_results = tensors

    def mark_dirty(self, *tensors: Tensor) -> None:
        raise Error("hloc cannot differentiate a torch.autograd.Function that writes to its arguments")

    def _ignore(self, *arguments: Any) -> None:
        """Cotangents always exist, and only reverse mode is kept."""

    set_materialize_grads = save_for_forward = _ignore


def _is_float(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()


def _forward_with_rule(calls: _Calls, function: Any, forward: Callable[..., Any], *arguments: Any) -> Any:
    """Stands in for `function.forward`. `apply` itself cannot be replaced, as it is often bound on import."""
    # `apply` has turned autograd off behind the export's back, and restores it afterwards.
    torch.set_grad_enabled(calls.is_recording)
    takes_context = function.setup_context is torch.autograd.Function.setup_context
    arguments = arguments[takes_context:]
    if function is CheckpointFunction:
        return arguments[0](*arguments[2:])
    context = _Context(arguments)
    with torch.no_grad():
        given = forward(context, *arguments) if takes_context else forward(*arguments)
        if not takes_context:
            function.setup_context(context, arguments, given)
    results = list(given) if isinstance(given, tuple) else [given]
    fixed = getattr(context, "fixed_results", ())
    moving = [at for at, result in enumerate(results) if _is_float(result) and all(result is not one for one in fixed)]
    if not moving or not calls.is_recording or not any(context.needs_input_grad):
        return given
    seeds = [SEED(result) if isinstance(result, Tensor) else None for result in results]
    gradients = function.backward(context, *seeds)
    gradients = gradients if isinstance(gradients, tuple) else (gradients,)
    pairs = [
        (x, slope.sum_to_size(x.shape)) for x, slope in zip(arguments, gradients) if _is_float(x) and slope is not None
    ]
    ruled = WITH_RULE(
        [results[at] for at in moving],
        [x for x, _ in pairs],
        [seeds[at] for at in moving],
        [slope for _, slope in pairs],
    )
    for at, result in zip(moving, ruled):
        results[at] = result
    return tuple(results) if isinstance(given, tuple) else results[0]


@contextlib.contextmanager
def _inference_as_no_grad() -> Iterator[None]:
    """An export records `no_grad`, but not `inference_mode`."""
    entered: list[Any] = []

    def enter(mode: Any) -> None:
        entered.append(torch.set_grad_enabled(not mode.mode))

    with mock.patch.multiple(
        torch.inference_mode, __enter__=enter, __exit__=lambda _, *why: entered.pop().__exit__(*why)
    ):
        yield


def _subclasses(base: Any) -> set[Any]:
    return {one for child in base.__subclasses__() for one in (child, *_subclasses(child))}


@contextlib.contextmanager
def watching(is_differentiated: bool, branches: list[torch.SymBool]) -> Iterator[None]:
    """To be entered around the module's `forward`. `branches` gets the conditions on sizes that it tests."""
    calls, decide = _Calls(is_differentiated), torch.SymBool.__bool__

    def branch(condition: torch.SymBool) -> bool:
        # PyTorch's own tests are about strides and broadcasts, where a size of 1 changes no value.
        if not sys._getframe(1).f_globals.get("__name__", "").startswith("torch."):
            branches.append(condition)
        return bool(decide(condition))

    functions = _subclasses(torch.autograd.Function) if is_differentiated else ()
    forwards = {
        one: one.forward for one in functions if one is CheckpointFunction or not one.__module__.startswith("torch.")
    }
    with contextlib.ExitStack() as stack:
        for function, forward in forwards.items():
            ruled = functools.wraps(forward)(functools.partial(_forward_with_rule, calls, function, forward))
            stack.enter_context(mock.patch.object(function, "forward", staticmethod(ruled)))
        stack.enter_context(_inference_as_no_grad())
        stack.enter_context(mock.patch.object(torch.fx.proxy.TracerBase, "_filter_traceback_frames", _model_frames))
        stack.enter_context(mock.patch.object(torch.SymBool, "__bool__", branch))
        stack.enter_context(calls)
        yield
