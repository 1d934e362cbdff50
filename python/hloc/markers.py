"""Keeps JAX's derivative rules in an exported module.

Lowering erases `stop_gradient` and every custom rule, so hloc would differentiate what they wrap. This rewrites the
jaxpr first. `stop_gradient` becomes the composite `hloc.stop`. A call with a rule becomes `hloc.custom_vjp` or
`hloc.custom_jvp`, whose decomposition is JAX's own derivative of that call. The call passes zeros as seeds and drops
the derivatives, so the module still means the same to any other compiler.

A rule usually calls its own function, so marking cannot go on for ever. It takes one `Mode` for each derivative that
will be taken, innermost first, and spends one on each rule that it enters.
"""

from __future__ import annotations

import enum
import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core, source_info_util
from jax.extend.core import primitives

from .tools import Error


class Mode(enum.Enum):
    FORWARD = enum.auto()
    REVERSE = enum.auto()
    EITHER = enum.auto()
    # Reverse mode through the tangents of a forward rule, where only linear solves still need theirs.
    TRANSPOSE = enum.auto()


Modes = tuple[Mode, ...]

# Only JAX knows how to transpose these: what they lower to need not be linear.
LINEAR_RULES = {"custom_linear_solve", "linear_call"}
REVERSE_RULES = {"custom_vjp_call", "remat_opt"}
# The gamma functions are exported as loops and bit tricks, whose own derivative is not the one that JAX gives.
OTHER_RULES = {"custom_jvp_call", "call_hi_primitive", "lgamma", "digamma", "igamma", "igammac", "random_gamma"}

# Errors should point at the user's lines.
source_info_util.register_exclusion(os.path.dirname(__file__) + os.sep)


def marked(function: Callable[..., Any], modes: Modes) -> Callable[..., Any]:
    """`function` with the same signature and results, and with markers."""

    @functools.wraps(function)
    def wrapper(*arguments: Any) -> Any:
        # The fresh lambda keeps JAX from handing back an earlier trace of `function`.
        jaxpr, shapes = jax.make_jaxpr(lambda *given: function(*given), return_shape=True)(*arguments)
        results = core.jaxpr_as_fun(_Marker().jaxpr(jaxpr, modes))(*jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    return wrapper if modes else function


def _is_float(value: Any) -> bool:
    return hasattr(value, "dtype") and bool(jnp.issubdtype(value.dtype, jnp.inexact))


class _Marker:
    def __init__(self) -> None:
        # JAX emits one function for the calls that share a jaxpr, so they must still share one afterwards.
        self._done: dict[tuple[Any, Modes], Any] = {}

    def jaxpr(self, jaxpr: Any, modes: Modes) -> Any:
        if (jaxpr, modes) not in self._done:
            equations = [self._equation(equation, modes) for equation in jaxpr.eqns]
            is_same = all(new is old for new, old in zip(equations, jaxpr.eqns, strict=True))
            self._done[jaxpr, modes] = jaxpr if is_same else jaxpr.replace(eqns=equations)
        return self._done[jaxpr, modes]

    def _parameter(self, value: Any, modes: Modes) -> Any:
        if isinstance(value, core.Jaxpr):
            return self.jaxpr(value, modes)
        if isinstance(value, tuple | list):
            members = [self._parameter(member, modes) for member in value]
            if any(new is not old for new, old in zip(members, value, strict=True)):
                return getattr(value, "_make", type(value))(members)
        return value

    def _equation(self, equation: Any, modes: Modes) -> Any:
        name = equation.primitive.name
        inputs, outputs = ([var.aval for var in side] for side in (equation.invars, equation.outvars))
        matters = any(map(_is_float, inputs)) and any(map(_is_float, outputs))
        matters = matters and (modes[0] is not Mode.TRANSPOSE or name in LINEAR_RULES)
        if matters and name == "stop_gradient":
            return _replace(equation, lax.composite(lambda value: (value,), name="hloc.stop"))
        if matters and name in LINEAR_RULES | REVERSE_RULES | OTHER_RULES:
            try:
                return _replace(equation, self._with_rule(equation, modes))
            except Error:
                raise
            except Exception as error:
                raise Error(f"cannot keep the derivative rule of `{_describe(equation)}`: {error}") from error
        parameters = {key: self._parameter(value, modes) for key, value in equation.params.items()}
        is_same = all(parameters[key] is value for key, value in equation.params.items())
        return equation if is_same else equation.replace(params=parameters)

    def _with_rule(self, equation: Any, modes: Modes) -> Callable[..., Sequence[Any]]:
        name, mode, deeper = equation.primitive.name, modes[0], modes[1:]
        is_reverse = (
            name in REVERSE_RULES or mode is Mode.REVERSE or (name in LINEAR_RULES and mode is not Mode.FORWARD)
        )
        if not is_reverse and mode is Mode.EITHER and not deeper:
            deeper = (Mode.TRANSPOSE,)
        # A custom rule says nothing of the values that its function closes over, which come first.
        closed_over = equation.params.get("num_consts", 0) if name.startswith("custom_") else 0
        count = len(equation.invars)
        active = [index for index in range(closed_over, count) if _is_float(equation.invars[index].aval)]
        floats = [index for index, var in enumerate(equation.outvars) if _is_float(var.aval)]
        seeded = [equation.outvars[i] for i in floats] if is_reverse else [equation.invars[i] for i in active]

        def derivative(*operands: Any, differentiable: int) -> list[Any]:
            del differentiable
            arguments, seeds = operands[:count], list(operands[count:])

            def call(moving: list[Any]) -> tuple[list[Any], list[Any]]:
                given = dict(enumerate(arguments)) | dict(zip(active, moving, strict=True))
                parameters = equation.primitive.get_bind_params(equation.params)
                results = jax.tree.leaves(equation.primitive.bind(*given.values(), **parameters))
                return [results[index] for index in floats], results

            point = [arguments[index] for index in active]
            if is_reverse:
                _, pull_back, results = jax.vjp(call, point, has_aux=True)
                return [*results, *pull_back(seeds)[0]]
            _, tangents, results = jax.jvp(call, (point,), (seeds,), has_aux=True)
            return [*results, *tangents]

        def decomposition(*operands: Any, differentiable: int) -> Sequence[Any]:
            jaxpr = jax.make_jaxpr(functools.partial(derivative, differentiable=differentiable))(*operands)
            return list(core.jaxpr_as_fun(self.jaxpr(jaxpr, deeper) if deeper else jaxpr)(*operands))

        def call_marker(*arguments: Any) -> Sequence[Any]:
            zeros = [jnp.zeros(var.aval.shape, var.aval.dtype) for var in seeded]
            marker = lax.composite(decomposition, name="hloc.custom_vjp" if is_reverse else "hloc.custom_jvp")
            return list(marker(*arguments, *zeros, differentiable=len(active))[: len(equation.outvars)])

        return call_marker


def _replace(equation: Any, function: Callable[..., Sequence[Any]]) -> Any:
    """An equation with the same variables that calls `function`."""
    with source_info_util.user_context(equation.source_info.traceback):
        body = jax.make_jaxpr(function)(*(var.aval for var in equation.invars))
    return equation.replace(primitive=primitives.closed_call_p, params={"call_jaxpr": body}, effects=body.effects)


def _describe(equation: Any) -> str:
    body = equation.params.get("call_jaxpr")
    return str(body.debug_info.func_src_info if body is not None else equation.primitive.name)
