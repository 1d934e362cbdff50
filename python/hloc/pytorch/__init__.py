"""PyTorch modules, by way of `torch.export` and JAX.

`capture` runs the module under `tracing`, `stops` marks what autograd would not follow, and PyTorch decomposes the
graph. `translation` makes that a JAX function, which the rest of the package compiles as it does any other.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import torch

from .. import compiler
from ..compiler import MODES, FilePath
from ..tools import Error
from . import capture
from .translation import FIRST_EXAMPLE, Translation
from .trees import plain, to_numpy
from .weights import Train

# Tracing reaches into PyTorch's internals, where a change could lose a `detach` in silence.
OLDEST_TORCH, NEWEST_TORCH = (2, 12), (2, 16)
TRACING_OPTIONS = ("kwargs", "loss", "labels", "dynamic_shapes")


def _capture(model: Any, examples: Sequence[Any], is_differentiated: bool, options: dict[str, Any]) -> capture.Capture:
    """Takes the options that are its own out of `options`."""
    if not OLDEST_TORCH <= tuple(map(int, torch.__version__.split(".")[:2])) <= NEWEST_TORCH:
        first, last = (".".join(map(str, version)) for version in (OLDEST_TORCH, NEWEST_TORCH))
        raise Error(f"hloc takes modules of PyTorch {first} to {last}, and this is PyTorch {torch.__version__}")
    tracing = {name: options.pop(name) for name in TRACING_OPTIONS if name in options}
    if isinstance(model, torch.nn.Module):
        return capture.of_module(model, examples, is_differentiated, **tracing)
    if examples or tracing:
        raise TypeError("an exported program has its inputs already; to trace it again, pass its `.module()`")
    return capture.of_program(model)


def _translate(model: Any, examples: Sequence[Any], train: Train, embed: bool, options: dict[str, Any]) -> Translation:
    """Leaves in `options` those for the JAX function, with the derivative's arguments counted as it counts them."""
    if "donate" in options:
        raise TypeError("a module's arrays have names: pair them with `flags=['--alias=IN=OUT']`")
    kind = next((kind for kind in MODES if kind in options), "grad" if train else None)
    captured = _capture(model, examples, kind is not None, options)
    names, argnums = list(captured.examples), options.get(kind or "", ())
    is_single = isinstance(argnums, int | str)
    chosen = [names[one] if one in range(len(names)) else one for one in ([argnums] if is_single else argnums)]
    if unknown := [one for one in chosen if one not in names]:
        raise TypeError(f"there is no argument {unknown[0]!r}: they are {', '.join(names)}; `train` names parameters")
    translation = Translation(captured, captured.weights.trained(train), chosen, embed)
    if kind is not None:
        first = next(iter(jax.tree.leaves(translation.results)), None)
        if kind in ("grad", "hessian", "hvp") and first is not None and first.ndim:
            raise Error(
                f"a gradient needs a scalar, but the first result has the shape {tuple(first.shape)}: "
                "add a loss, as in `loss=torch.nn.functional.cross_entropy, labels=y`, or ask for `vjp=()`"
            )
        if translation.updated and kind != "grad":
            raise Error(
                f"`{kind}` needs a model that changes no buffers, unlike `{translation.updated[0]}`: call eval()"
            )
        positions = [0] * bool(train) + [FIRST_EXAMPLE + names.index(name) for name in chosen]
        options[kind] = positions[0] if len(positions) == 1 and (is_single or not chosen) else tuple(positions)
    options["flags"] = [*translation.flags, *options.get("flags", ())]
    return translation


def _save_state(translation: Translation, path: Path) -> None:
    arrays = {name: to_numpy(tensor) for held in translation.held for name, tensor in held.items()}
    if path.suffix == ".npz":
        np.savez(path, **arrays)
    else:
        path.write_bytes(b"".join(array.tobytes() for array in arrays.values()))


def build(
    model: Any, *examples: Any, train: Train = False, embed: bool = True, state: FilePath | None = None, **options: Any
) -> None:
    """`hloc.compiler.build` for a module, an exported program or a .pt2 file.

    `train` names the parameters, or the submodules, that become inputs and get gradients. The other weights are
    constants unless `embed` is False. `state` is a file for the present values of the weights that are inputs.
    `kwargs` are the module's keyword arguments, and `dynamic_shapes` is as for `torch.export.export`.
    With `loss`, the results are `loss(output, labels)` and the output.
    """
    with jax.enable_x64(True):
        translation = _translate(model, examples, train, embed, options)
        compiler.build(translation.function, *translation.arguments, **options)
    if state is not None:
        _save_state(translation, Path(state))


def export(
    model: Any, *examples: Any, train: Train = False, embed: bool = True, order: int = 2, **options: Any
) -> bytes:
    """The module as StableHLO. With `embed` False, each parameter that requires a gradient can be given one."""
    captured = _capture(model, examples, order > 0, options)
    if options:
        raise TypeError(f"unknown keyword {min(options)!r}")
    trained = captured.weights.trained(train)
    if not train and not embed:
        trained = [name for name, parameter in captured.weights.parameters.items() if parameter.requires_grad]
    with jax.enable_x64(True):
        translation = Translation(captured, trained, captured.examples if order else (), embed)
        return compiler.export(translation.function, *translation.arguments, order=order)


class Module:
    """A compiled module. It takes arguments like its examples, then a derivative's seeds, and returns NumPy arrays.

    Weights that are inputs are read from the model at each call, and buffers that change are written back to it.
    """

    def __init__(self, translation: Translation, function: compiler.Function, has_derivative: bool) -> None:
        self.library = function.library
        self._translation, self._function, self._has_derivative = translation, function, has_derivative

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        translation, examples = self._translation, self._translation.capture.examples
        positional = [name for name in examples if name not in keywords]
        given = plain(examples, dict(zip(positional, arguments)) | keywords, to_numpy)
        seed = [np.uint64(torch.randint(2**62, ()).item())] if translation.is_random else []
        held, seeds = jax.tree.map(to_numpy, (translation.held, arguments[len(positional) :]))
        results = self._function(*held, *given.values(), *seed, *seeds)
        if not translation.updated:
            return results
        (result, buffers), *derivatives = results if self._has_derivative else (results,)
        for name, value in buffers.items():
            buffer = translation.capture.weights.buffers[name]
            buffer.copy_(torch.from_numpy(value.reshape(-1).view(np.uint8)).view(buffer.dtype).reshape(buffer.shape))
        return (result, *derivatives) if derivatives else result


def compile(model: Any, *examples: Any, train: Train = False, embed: bool = True, **options: Any) -> Module:
    """Compiles for this machine and loads the result. The options are those of `build`."""
    with jax.enable_x64(True):
        translation = _translate(model, examples, train, embed, options)
        function = compiler.compile(translation.function, *translation.arguments, **options)
    return Module(translation, function, any(kind in options for kind in MODES))
