"""Evaluates a graph of Core ATen on JAX's tracers."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import torch
from jax import lax
from torch.fx import GraphModule, Node, map_arg

from ..tools import Error
from .aten import OPS, Operands, UnsupportedError, to_dtype
from .frames import at_source, refusal
from .tracing import WITH_RULE

# These say where and how a result is stored, and its type is known from the graph.
STORAGE_KEYWORDS = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"}
ON_SIZES: dict[Any, Callable[..., Any]] = {
    torch.sym_max: jax.core.max_dim,
    torch.sym_min: jax.core.min_dim,
    torch.sym_sum: sum,
    torch.sym_float: lambda size: jnp.asarray(size, jnp.float64),
    torch._sym_sqrt: jnp.sqrt,
    math.sqrt: jnp.sqrt,
}


def op_name(target: Any) -> str:
    return str(getattr(target, "overloadpacket", target).__name__)


def is_random(node: Node) -> bool:
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    names = [argument.name for argument in node.target._schema.arguments]
    given = {**dict(zip(names, node.args)), **node.kwargs}
    if "dropout_p" in names:
        return bool(given.get("dropout_p"))
    return op_name(node.target) != "native_dropout" or (given["p"] != 0 and given["train"] is not False)


def _widened(dtype: Any) -> Any:
    return jnp.dtype("float32") if jnp.issubdtype(dtype, jnp.floating) and dtype.itemsize < 4 else dtype


def _converted(node: Node, kind: Operands, arguments: Sequence[Any]) -> list[Any]:
    if kind is Operands.UNCHANGED:
        return list(arguments)
    if kind is Operands.WIDENED:
        return list(jax.tree.map(lambda x: x.astype(_widened(x.dtype)) if isinstance(x, jax.Array) else x, arguments))
    if kind is Operands.COMMON:
        examples = map_arg(node.args, lambda operand: operand.meta["val"])
        dtype = to_dtype(torch.result_type(*examples))
    else:
        dtype = _widened(to_dtype(jax.tree.leaves(node.meta["val"])[0].dtype))
    takes_numbers = kind is not Operands.LIKE_RESULT
    return [
        jnp.asarray(x).astype(dtype) if isinstance(x, jax.Array) or (takes_numbers and at < 2) else x
        for at, x in enumerate(arguments)
    ]


class Interpreter:
    def __init__(self, module: GraphModule, key: Any) -> None:
        """`key` is for random numbers, if the graph draws any."""
        self._module, self._key = module, key
        self._values: dict[Node, Any] = {}
        self._places = {node: at for at, node in enumerate(module.graph.nodes)}

    def run(self, inputs: Sequence[Any], outputs: Any) -> Any:
        self._values.update(zip(self._module.graph.find_nodes(op="placeholder"), inputs, strict=True))
        return self._evaluate(outputs)

    def _evaluate(self, wanted: Any) -> Any:
        """Only what is needed is evaluated, so a dead op needs no translation."""
        needed: set[Node] = set()
        pending: list[Node] = []
        map_arg(wanted, pending.append)
        while pending:
            node = pending.pop()
            if node not in needed and node not in self._values:
                needed.add(node)
                pending.extend(node.all_input_nodes)
        for node in sorted(needed, key=self._places.__getitem__):
            try:
                self._values[node] = at_source(node, functools.partial(self._checked, node))
            except Error:
                raise
            except UnsupportedError as error:
                raise refusal(node, f"hloc cannot translate `{_shown(node)}` with {error}") from None
            except Exception as error:
                raise refusal(node, f"hloc cannot translate `{_shown(node)}` here: {error}") from error
        return map_arg(wanted, self._values.__getitem__)

    def _checked(self, node: Node) -> Any:
        value, expected = self._value(node), node.meta.get("val")
        if not isinstance(expected, torch.Tensor):
            return value
        value, dtype = jnp.asarray(value), to_dtype(expected.dtype)
        sizes = zip(value.shape, expected.shape)
        if value.ndim != expected.ndim or any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in sizes):
            raise UnsupportedError(f"these arguments: the shape would be {value.shape}, not {tuple(expected.shape)}")
        return value if value.dtype == dtype and not value.weak_type else value.astype(dtype)

    def _value(self, node: Node) -> Any:
        if node.op == "get_attr":
            return operator.attrgetter(str(node.target))(self._module)
        arguments, keywords = _thawed(map_arg((node.args, node.kwargs), self._values.__getitem__))
        name = op_name(node.target)
        if node.target is operator.getitem:
            result = arguments[0][arguments[1]] if arguments[1] < len(arguments[0]) else None
            if result is None:
                raise UnsupportedError(f"its result {arguments[1]} in use")
            return result() if callable(result) else result
        if node.target is WITH_RULE:
            return self._with_rule(node)
        if name in ("cond", "while_loop"):
            return getattr(self, f"_{name}")(*arguments)
        is_number = isinstance(node.meta.get("val"), torch.SymInt | torch.SymFloat | torch.SymBool | int | float)
        if is_number and not isinstance(node.target, torch._ops.OpOverload):
            return _on_sizes(node.target, arguments)
        if name not in OPS:
            raise refusal(node, f"hloc has no translation of `{node.target}`")
        if name == "as_strided":
            viewed = node.all_input_nodes[0].meta["val"]
            if not viewed.is_contiguous() or viewed.storage_offset() != 0:
                raise UnsupportedError("an operand that is not contiguous")
        if node.target is torch.ops.aten.view.dtype:
            return arguments[0].view(to_dtype(arguments[1]))
        function, kind = OPS[name]
        keywords = {key: value for key, value in keywords.items() if key not in STORAGE_KEYWORDS}
        if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
            keywords["key"] = lambda: jax.random.fold_in(self._key, self._places[node])
        return function(*_converted(node, kind, arguments), **keywords)

    def _function(self, body: GraphModule) -> Callable[..., tuple[Any, ...]]:
        if any(map(is_random, body.graph.nodes)):
            raise UnsupportedError("random numbers inside")
        return lambda *inputs: tuple(
            jax.tree.leaves(Interpreter(body, None).run(inputs, body.graph.output_node().args[0]))
        )

    def _cond(self, condition: Any, yes: GraphModule, no: GraphModule, operands: Sequence[Any]) -> Any:
        branches = (functools.partial(self._function(body), *operands) for body in (yes, no))
        return lax.cond(jnp.reshape(condition, ()), *branches)

    def _while_loop(self, test: GraphModule, body: GraphModule, carries: Sequence[Any], fixed: Sequence[Any]) -> Any:
        return lax.while_loop(
            lambda carried: self._function(test)(*carried, *fixed)[0].reshape(()),
            lambda carried: self._function(body)(*carried, *fixed),
            tuple(carries),
        )

    def _with_rule(self, node: Any) -> Any:
        """The ops between the seeds and the gradients are evaluated again, as a `custom_vjp`'s backward."""
        results, arguments, seeds, gradients = (list(nodes) for nodes in node.args)
        seeded = set(seeds)
        for one in list(self._places)[min(map(self._places.__getitem__, seeds)) : self._places[node]]:
            if one in self._values and seeded.intersection(one.all_input_nodes):
                seeded.add(one)
        read = {operand for one in seeded - set(seeds) for operand in one.all_input_nodes}.union(gradients) - seeded
        saved = sorted((one for one in read if isinstance(self._values[one], jax.Array)), key=self._places.__getitem__)

        @jax.custom_vjp
        def ruled(given: list[Any], operands: list[Any], kept: list[Any]) -> list[Any]:
            return given

        def forward(given: list[Any], operands: list[Any], kept: list[Any]) -> Any:
            # A saved result has the rule's derivative too, which a Hessian needs.
            given = ruled(given, operands, kept)
            return given, [dict(zip(results, given)).get(one, value) for one, value in zip(saved, kept)]

        def backward(kept: list[Any], cotangents: list[Any]) -> Any:
            again = Interpreter(self._module, self._key)
            again._values = {one: self._values[one] for one in read} | dict(zip(saved + seeds, kept + cotangents))
            return None, [slope.astype(dtype) for slope, dtype in zip(again._evaluate(gradients), dtypes)], None

        dtypes = [self._values[argument].dtype for argument in arguments]
        ruled.defvjp(forward, backward)
        return ruled(*([self._values[one] for one in nodes] for nodes in (results, arguments, saved)))


def _thawed(value: Any) -> Any:
    """JAX takes the graph's own lists and dictionaries for leaves."""
    if isinstance(value, dict):
        return {key: _thawed(member) for key, member in value.items()}
    return [_thawed(member) for member in value] if isinstance(value, list | tuple) else value


def _on_sizes(function: Any, arguments: Sequence[Any]) -> Any:
    if function in (math.trunc, math.floor, math.ceil, torch.sym_int):
        raise UnsupportedError("a run-time size that is rounded from a float")
    return ON_SIZES.get(function, function)(*arguments)


def _shown(node: Any) -> str:
    return str(node.args[0].target if node.target is operator.getitem else node.target)
