"""Swings a pendulum up from a cart with Ipopt, once on hloc's derivatives and once on CasADi's own.

Needs jax, casadi and hloc's Python package. The unknowns are x0, u0, x1, u1, ..., xN, and the parameter is the start.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import casadi
import hloc
import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)

HORIZON, STEP, STATES, MOST_FORCE = 60, 0.04, 4, 15.0
WIDTH = STATES + 1
UNKNOWNS, CONSTRAINTS = HORIZON * WIDTH + STATES, (HORIZON + 1) * STATES
HANGING = np.array([0.0, np.pi, 0.0, 0.0])
OPTIONS = {"print_time": False, "ipopt": {"print_level": 0, "sb": "yes", "tol": 1e-10}}


def advance(math: Any, join: Callable[..., Any], x: Any, force: Any) -> Any:
    """One step of RK4, in JAX's or CasADi's terms."""

    def rate(x: Any) -> Any:
        sin, cos = math.sin(x[1]), math.cos(x[1])
        push = (force + 0.1 * sin * (0.8 * x[3] ** 2 - 9.81 * cos)) / (1 + 0.1 * sin**2)
        return join([x[2], x[3], push, (9.81 * sin - push * cos) / 0.8])

    k1 = rate(x)
    k2 = rate(x + STEP / 2 * k1)
    k3 = rate(x + STEP / 2 * k2)
    return x + STEP / 6 * (k1 + 2 * k2 + 2 * k3 + rate(x + STEP * k3))


def cost(z: jax.Array, start: jax.Array) -> jax.Array:
    return STEP * jnp.sum(z[STATES::WIDTH] ** 2) + 1000 * jnp.sum(z[-STATES:] ** 2)


def gaps(z: jax.Array, start: jax.Array) -> jax.Array:
    rows, following = z[:-STATES].reshape(HORIZON, WIDTH), z[STATES:].reshape(HORIZON, WIDTH)[:, 1:]
    reached = jax.vmap(lambda row: advance(jnp, jnp.stack, row[:STATES], row[STATES]))(rows)
    return jnp.concatenate([z[:STATES] - start, (reached - following).ravel()])


def lagrangian(z: jax.Array, start: jax.Array, weight: jax.Array, multipliers: jax.Array) -> jax.Array:
    return weight * cost(z, start) + multipliers @ gaps(z, start)


def solver_on_hloc(folder: Path) -> casadi.Function:
    examples = np.zeros(UNKNOWNS), HANGING, np.zeros(()), np.zeros(CONSTRAINTS)

    def external(name: str, function: Callable[..., Any], count: int, **options: Any) -> casadi.Function:
        hloc.build(function, *examples[:count], output=folder / f"{name}.so", flags=["--casadi"], **options)
        return casadi.external(name, str(folder / f"{name}.so"))

    z, start, weight, multipliers = symbols = [casadi.MX.sym(f"w{at}", x.size) for at, x in enumerate(examples)]
    problem = {"x": z, "p": start, "f": external("f", cost, 2)(z, start), "g": external("g", gaps, 2)(z, start)}
    # hloc gives the value before the Hessian, and Ipopt wants the Hessian alone.
    _, hessian = external("hess_l", lagrangian, 4, hessian=0, sparse=True)(z, start, weight, multipliers)
    derivatives = {
        "grad_f": external("grad_f", cost, 2, grad=0),
        "jac_g": external("jac_g", gaps, 2, jacobian=0, sparse=True),
        "hess_lag": casadi.Function("hess_lag", symbols, [hessian]),
    }
    return casadi.nlpsol("hloc", "ipopt", problem, OPTIONS | derivatives | {"no_nlp_grad": True, "calc_lam_p": False})


def solver_on_casadi() -> casadi.Function:
    z, start = casadi.SX.sym("z", UNKNOWNS), casadi.SX.sym("start", STATES)
    states, forces = [z[at : at + STATES] for at in range(0, UNKNOWNS, WIDTH)], z[STATES::WIDTH]
    steps = [advance(casadi, casadi.vcat, states[at], forces[at]) - states[at + 1] for at in range(HORIZON)]
    effort = STEP * casadi.sumsqr(forces) + 1000 * casadi.sumsqr(states[-1])
    problem = {"x": z, "p": start, "f": effort, "g": casadi.vcat([states[0] - start, *steps])}
    return casadi.nlpsol("casadi", "ipopt", problem, OPTIONS)


def solve(solver: casadi.Function) -> np.ndarray:
    guess, limit = np.zeros(UNKNOWNS), np.full(UNKNOWNS, np.inf)
    guess[1::WIDTH], limit[STATES::WIDTH] = np.linspace(np.pi, 0, HORIZON + 1), MOST_FORCE
    solution, facts = solver(x0=guess, p=HANGING, lbx=-limit, ubx=limit, lbg=0, ubg=0), solver.stats()
    print(f"{solver.name()}: {facts['return_status']} in {facts['iter_count']} iterations, cost {solution['f']}")
    return np.array(solution["x"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        difference = np.abs(solve(solver_on_hloc(Path(folder))) - solve(solver_on_casadi())).max()
    print(f"the solutions differ by {difference:.1e}")
