"""Keeps JAX's derivative rules in an exported module.

Lowering erases `stop_gradient` and every custom rule, so hloc would differentiate what they wrap. This rewrites the
jaxpr first. `stop_gradient` becomes the composite `hloc.stop`. A call with a rule becomes `hloc.custom_vjp` or
`hloc.custom_jvp`, whose decomposition is JAX's own derivative of that call. The call passes zeros as seeds and drops
the derivatives, so the module still means the same to any other compiler.

A library's own primitive is kept in the same way. A rule may refuse a tangent that no derivative would give it, so
where JAX cannot differentiate it by all its inputs, the call around it is marked instead, and at last everything.

A rule usually calls its own function, so marking cannot go on for ever. It takes one `Mode` for each derivative that
will be taken, innermost first, and spends one on each rule that it enters.
"""

from __future__ import annotations

import enum
import functools
import os
import sys
from collections.abc import Callable, Collection, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core, source_info_util
from jax.extend.core import primitives
from jax.interpreters import ad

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


class _RuleError(Error):
    """A rule failed, perhaps only for a tangent that it would never get."""


def marked(function: Callable[..., Any], modes: Modes, chosen: Collection[int] | None) -> Callable[..., Any]:
    """`function` with the same signature and results, and with markers. `chosen` are the leaves to differentiate by."""

    @functools.wraps(function)
    def wrapper(*arguments: Any) -> Any:
        # The fresh lambda keeps JAX from handing back an earlier trace of `function`.
        jaxpr, shapes = jax.make_jaxpr(lambda *given: function(*given), return_shape=True)(*arguments)
        leaves, marker = jax.tree.leaves(arguments), _Marker()
        try:
            run = core.jaxpr_as_fun(marker.jaxpr(jaxpr, modes))
        except _RuleError as error:
            active = [
                at for at, aval in enumerate(jaxpr.in_avals) if _is_float(aval) and (chosen is None or at in chosen)
            ]
            run = marker.whole(jaxpr, active, modes, error)
        return jax.tree.unflatten(jax.tree.structure(shapes), run(*leaves))

    return wrapper if modes else function


def _own_primitives() -> set[Any]:
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("jax.")]
    return {value for module in modules for value in vars(module).values() if issubclass(type(value), core.Primitive)}


def _is_float(value: Any) -> bool:
    return hasattr(value, "dtype") and bool(jnp.issubdtype(value.dtype, jnp.inexact))


class _Marker:
    def __init__(self) -> None:
        # JAX emits one function for the calls that share a jaxpr, so they must still share one afterwards.
        self._done: dict[tuple[Any, Modes], Any] = {}
        self._own = _own_primitives()

    def jaxpr(self, jaxpr: Any, modes: Modes) -> Any:
        # Before JAX 0.11, a jaxpr with its constants was a class of its own.
        if not isinstance(jaxpr, core.Jaxpr):
            if (jaxpr, modes) not in self._done:
                inner = self.jaxpr(jaxpr.jaxpr, modes)
                self._done[jaxpr, modes] = jaxpr if inner is jaxpr.jaxpr else jaxpr.replace(jaxpr=inner)
        elif (jaxpr, modes) not in self._done:
            equations = [self._equation(equation, modes) for equation in jaxpr.eqns]
            is_same = all(new is old for new, old in zip(equations, jaxpr.eqns, strict=True))
            self._done[jaxpr, modes] = jaxpr if is_same else jaxpr.replace(eqns=equations)
        return self._done[jaxpr, modes]

    def _parameter(self, value: Any, modes: Modes) -> Any:
        if isinstance(value, core.Jaxpr | core.ClosedJaxpr):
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
        is_foreign = equation.primitive not in self._own and equation.primitive in ad.primitive_jvps
        matters = matters and (modes[0] is not Mode.TRANSPOSE or name in LINEAR_RULES or is_foreign)
        if matters and name == "stop_gradient":
            return _replace(equation, lax.composite(lambda value: (value,), name="hloc.stop"))
        if matters and (is_foreign or name in LINEAR_RULES | REVERSE_RULES | OTHER_RULES):
            try:
                return self._keeping_rule(equation, modes, is_foreign or name in LINEAR_RULES)
            except Error:
                raise
            except Exception as error:
                raise _RuleError(f"cannot keep the derivative rule of `{_describe(equation)}`: {error}") from error
        try:
            parameters = {key: self._parameter(value, modes) for key, value in equation.params.items()}
        except _RuleError as error:
            if not any(map(_is_float, inputs)) or not any(map(_is_float, outputs)):
                return equation
            try:
                return self._keeping_rule(equation, modes, True)
            except Exception:
                raise error from error.__cause__
        is_same = all(parameters[key] is value for key, value in equation.params.items())
        return equation if is_same else equation.replace(params=parameters)

    def whole(self, jaxpr: Any, active: list[int], modes: Modes, error: Exception) -> Callable[..., Sequence[Any]]:
        """The function as one marker. A forward rule serves where JAX has no reverse mode, as for a `while_loop`."""
        causes = []
        for is_reverse in (False,) if modes[0] is Mode.FORWARD else (True, False):
            run = self.with_rule(core.jaxpr_as_fun(jaxpr), jaxpr.in_avals, jaxpr.out_avals, active, is_reverse, modes)
            try:
                return core.jaxpr_as_fun(jax.make_jaxpr(run)(*jaxpr.in_avals))
            except Exception as cause:
                causes.append(cause)
        raise Error(f"{error}; nor can JAX differentiate the whole function: {causes[0]}") from causes[0]

    def _keeping_rule(self, equation: Any, modes: Modes, only_jax_transposes: bool) -> Any:
        name, mode = equation.primitive.name, modes[0]
        is_reverse = name in REVERSE_RULES or mode is Mode.REVERSE or (only_jax_transposes and mode is not Mode.FORWARD)
        # A custom rule says nothing of the values that its function closes over, which come first.
        closed_over = equation.params.get("num_consts", 0) if name.startswith("custom_") else 0
        inputs, outputs = ([var.aval for var in side] for side in (equation.invars, equation.outvars))
        active = [index for index in range(closed_over, len(inputs)) if _is_float(inputs[index])]

        def call(*arguments: Any) -> list[Any]:
            parameters = equation.primitive.get_bind_params(equation.params)
            return list(jax.tree.leaves(equation.primitive.bind(*arguments, **parameters)))

        return _replace(equation, self.with_rule(call, inputs, outputs, active, is_reverse, modes))

    def with_rule(
        self,
        function: Callable[..., Sequence[Any]],
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        active: list[int],
        is_reverse: bool,
        modes: Modes,
    ) -> Callable[..., Sequence[Any]]:
        """`function` as a marker whose decomposition is JAX's derivative of it by the `active` inputs."""
        deeper = (Mode.TRANSPOSE,) if not is_reverse and modes == (Mode.EITHER,) else modes[1:]
        # A marker's last arguments are those with a derivative.
        count, order = len(inputs), sorted(range(len(inputs)), key=set(active).__contains__)
        floats = [index for index, aval in enumerate(outputs) if _is_float(aval)]
        seeded = [outputs[index] for index in floats] if is_reverse else [inputs[index] for index in active]

        def derivative(*operands: Any, differentiable: int) -> list[Any]:
            del differentiable
            arguments, seeds = dict(zip(order, operands, strict=False)), list(operands[count:])

            def call(moving: list[Any]) -> tuple[list[Any], list[Any]]:
                given = arguments | dict(zip(active, moving, strict=True))
                results = list(function(*(given[index] for index in range(count))))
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
            zeros = [jnp.zeros(aval.shape, aval.dtype) for aval in seeded]
            marker = lax.composite(decomposition, name="hloc.custom_vjp" if is_reverse else "hloc.custom_jvp")
            ordered = [arguments[index] for index in order]
            return list(marker(*ordered, *zeros, differentiable=len(active))[: len(outputs)])

        return call_marker


def _replace(equation: Any, function: Callable[..., Sequence[Any]]) -> Any:
    """An equation with the same variables that calls `function`."""
    with source_info_util.user_context(equation.source_info.traceback):
        body = jax.make_jaxpr(function)(*(var.aval for var in equation.invars))
    return equation.replace(primitive=primitives.closed_call_p, params={"call_jaxpr": body}, effects=body.effects)


def _describe(equation: Any) -> str:
    body = equation.params.get("call_jaxpr")
    return str(getattr(body, "jaxpr", body).debug_info.func_src_info if body is not None else equation.primitive.name)
