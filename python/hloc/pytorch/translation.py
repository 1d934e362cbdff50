"""A captured model as a JAX function with named arrays.

The function takes the trained parameters, the other parameters that are inputs, the buffers that are inputs, each
example, and a seed if it draws random numbers. It gives the model's result and the new values of buffers.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Collection, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import torch
from torch.utils import _pytree as pytree

from ..names import Named
from ..tools import Error
from .capture import Capture, decomposed
from .interpreter import Interpreter, is_random
from .sizes import Sizes
from .trees import leaf_names, plain, to_numpy

FIRST_EXAMPLE = 3


class Translation:
    def __init__(self, capture: Capture, trained: Sequence[str], chosen: Collection[str], embed: bool) -> None:
        """`chosen` names the examples that a derivative may be taken by."""
        self.capture, weights = capture, capture.weights
        self._program = decomposed(capture, self._differentiated(trained, chosen))
        specs = self._program.graph_signature.output_specs
        # A compiled function neither writes to its arguments nor raises, so those outputs are dropped.
        pairs = zip(specs, self._program.graph.output_node().args[0], strict=True)
        self._outputs = [node if spec.kind.name in ("USER_OUTPUT", "BUFFER_MUTATION") else None for spec, node in pairs]
        if written := [spec.target for spec in specs if spec.kind.name == "PARAMETER_MUTATION"]:
            raise Error(f"the model writes to its parameter `{self._own_name(written[0])}`; only buffers may change")
        self._written = [self._own_name(spec.target) for spec in specs if spec.kind.name == "BUFFER_MUTATION"]
        if None in self._written:
            raise Error("the model writes to a tensor that it keeps; register that as a buffer")
        self.updated = [name for name in weights.buffers if name in self._written]
        self.is_random = any(map(is_random, self._program.graph.nodes))
        frozen = [] if embed else [name for name in weights.parameters if name not in trained]
        self.held = [
            OrderedDict((name, tensors[name]) for name in names)
            for tensors, names in (
                (weights.parameters, trained),
                (weights.parameters, frozen),
                (weights.buffers, self.updated if embed else weights.buffers),
            )
        ]

        sizes, nodes = Sizes(self._program, capture), self._placeholders(self._program)
        fakes = [node.meta["val"] for node, spec in nodes if _is_user_tensor(spec)]
        examples = [plain(example, example) for example in capture.examples.values()]
        names = [leaf for name, example in zip(capture.examples, examples) for leaf in leaf_names(name, example)]
        self.flags = [flag for name, fake in zip(names, fakes, strict=True) for flag in sizes.flag(name, fake)]
        self.flags += [f"--alias=buffers.{name}=new_buffers.{name}" for name in self.updated]
        given = [*self.held, *jax.tree.unflatten(jax.tree.structure(examples), fakes)]
        self.arguments = jax.tree.map(sizes.abstract, given) + [jax.ShapeDtypeStruct((), jnp.uint64)] * self.is_random

        self.results = self._results([getattr(node, "meta", {}).get("val") for node in self._outputs])
        result = self.results[0]
        outputs = ["loss", *leaf_names("output", result[1])] if capture.has_loss else leaf_names("output", result)
        held = [f"{root}.{name}" for root, one in zip(("params", "params", "buffers"), self.held) for name in one]
        self.function = Named(
            self._run, held + names + ["seed"] * self.is_random, outputs + leaf_names("new_buffers", self.results[1])
        )

    @staticmethod
    def _placeholders(program: Any) -> list[tuple[Any, Any]]:
        return list(zip(program.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True))

    def _own_name(self, target: str | None) -> str | None:
        return self.capture.weights.own_name.get((target or "").removeprefix(self.capture.prefix))

    def _differentiated(self, trained: Sequence[str], chosen: Collection[str]) -> set[str]:
        nodes, examples = self._placeholders(self.capture.program), self.capture.examples
        owners = [name for name, example in examples.items() for _ in jax.tree.leaves(plain(example, example))]
        users = zip((node for node, spec in nodes if _is_user_tensor(spec)), owners, strict=True)
        found = {node.name for node, owner in users if owner in chosen and _is_inexact(node.meta["val"])}
        return found | {node.name for node, spec in nodes if self._own_name(spec.target) in trained}

    def _results(self, values: Sequence[Any]) -> tuple[Any, Any]:
        pairs = list(zip(self._program.graph_signature.output_specs, values, strict=True))
        result = [value for spec, value in pairs if spec.kind.name == "USER_OUTPUT"]
        result = [value if isinstance(value, torch.Tensor | jax.Array) else None for value in result]
        result = pytree.tree_unflatten(result, self._program.call_spec.out_spec)
        new = dict(zip(self._written, (value for spec, value in pairs if spec.kind.name == "BUFFER_MUTATION")))
        return plain(result, result), OrderedDict((name, new[name]) for name in self.updated)

    def _run(self, trained: Any, frozen: Any, buffers: Any, *rest: Any) -> Any:
        held = {**trained, **jax.lax.stop_gradient(OrderedDict(**frozen, **buffers))}
        given, inputs = iter(jax.tree.leaves(rest)), []
        for node, spec in self._placeholders(self._program):
            if _is_user_tensor(spec):
                inputs.append(next(given))
            elif spec.kind.name == "USER_INPUT":
                inputs.append(spec.arg.value)
            elif self._own_name(spec.target) in held:
                inputs.append(held[self._own_name(spec.target)])
            else:
                tensor = self._program.state_dict.get(spec.target, self._program.constants.get(spec.target))
                inputs.append(jnp.asarray(to_numpy(tensor)) if node.users and tensor is not None else None)
        key = jax.random.key(next(given), impl="threefry2x32") if self.is_random else None
        results = self._results(Interpreter(self._program.graph_module, key).run(inputs, self._outputs))
        return results if self.updated else results[0]


def _is_user_tensor(spec: Any) -> bool:
    return bool(spec.kind.name == "USER_INPUT" and isinstance(spec.arg, torch.export.graph_signature.TensorArgument))


def _is_inexact(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())
