#!/usr/bin/env python3
"""Fits the polynomials of the inline vector math, and prints them as Rust. Needs mpmath.

    scripts/fit_polynomials.py > passes/codegen/src/scalar/coefficients.rs && cargo fmt

Lawson's iteration turns a least-squares fit into a minimax one. The coefficients are then rounded one
at a time, lowest degree first, and the rest are fitted again to absorb each rounding error.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp

Real = Any
POINTS = 160
LAWSON_STEPS = 12


@dataclass
class Fit:
    """`target` on `interval`; an error in it counts `weight` times in the function's result."""

    name: str
    formula: str
    target: Callable[[Real], Real]
    weight: Callable[[Real], Real]
    interval: tuple[Real, Real]
    single_terms: int
    double_terms: int


def to_single(x: Real) -> float:
    return float(struct.unpack("f", struct.pack("f", float(x)))[0])


def least_squares(xs: list[Real], ys: list[Real], weights: list[Real], powers: range) -> list[Real]:
    moments = {k: mp.fsum(w * x**k for x, w in zip(xs, weights)) for k in range(2 * powers[0], 2 * powers[-1] + 1)}
    normal = mp.matrix([[moments[i + j] for j in powers] for i in powers])
    right = mp.matrix([mp.fsum(w * y * x**i for x, y, w in zip(xs, ys, weights)) for i in powers])
    return list(mp.lu_solve(normal, right))


def solve(fit: Fit, terms: int, rounded: Callable[[Real], float]) -> tuple[list[float], Real]:
    """The coefficients, lowest degree first, and the largest weighted error."""
    low, high = fit.interval
    xs = [(low + high) / 2 + (high - low) / 2 * mp.cospi(mp.mpf(2 * i + 1) / (2 * POINTS)) for i in range(POINTS)]
    ys, scales = [fit.target(x) for x in xs], [abs(fit.weight(x)) for x in xs]
    weights = [scale**2 for scale in scales]
    for _ in range(LAWSON_STEPS):
        exact = least_squares(xs, ys, weights, range(terms))[::-1]
        errors = [scale * abs(y - mp.polyval(exact, x)) for x, y, scale in zip(xs, ys, scales)]
        worst = max(errors)
        weights = [w * (error / worst + 0.01) for w, error in zip(weights, errors)]
    coefficients = []
    for power in range(terms):
        coefficients.append(rounded(least_squares(xs, ys, weights, range(power, terms))[0]))
        ys = [y - coefficients[-1] * x**power for x, y in zip(xs, ys)]
    return coefficients, max(scale * abs(y) for y, scale in zip(ys, scales))


def odd(name: str, function: Callable[[Real], Real], limit: Real, single_terms: int, double_terms: int) -> Fit:
    return Fit(
        name.upper(),
        f"{name}(r) = r + r^3 P(r^2) for |r| <= {mp.nstr(limit, 3)}",
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        (mp.mpf(0), limit**2),
        single_terms,
        double_terms,
    )


def fits() -> list[Fit]:
    half, zero = mp.mpf(0.5), mp.mpf(0)
    half_ln2, quarter_pi = mp.ln2 / 2 * 1.001, mp.pi / 4 * 1.01
    largest_quotient = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1) * 1.001

    def atanh_tail(z: Real) -> Real:
        return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z

    def exp_tail(r: Real) -> Real:
        return (mp.expm1(r) - r) / r**2

    return [
        Fit("EXP", "exp(r) = 1 + r + r^2 P(r) for |r| <= ln(2)/2", exp_tail,
            lambda r: r**2 / mp.exp(r), (-half_ln2, half_ln2), 5, 10),
        Fit("EXPM1", "exp(r) - 1 = r + r^2 P(r) for |r| <= ln(2)/2", exp_tail,
            lambda r: r**2 / mp.expm1(r), (-half_ln2, half_ln2), 6, 11),
        Fit("EXP2", "2^r = 1 + r P(r) for |r| <= 1/2", lambda r: (2**r - 1) / r,
            lambda r: r / 2**r, (-half, half), 6, 11),
        Fit("LOG", "2 atanh(s) = 2 s + s^3 P(s^2) for |s| <= 0.172", atanh_tail,
            lambda z: z / 2, (zero, largest_quotient**2), 3, 7),
        Fit("LOG_PRECISE", "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2) for |s| <= 0.172",
            lambda z: (atanh_tail(z) - mp.mpf(2) / 3) / z, lambda z: z**2 / 2, (zero, largest_quotient**2), 4, 8),
        odd("tanh", mp.tanh, half_ln2 / 2, 2, 6),
        odd("sin", mp.sin, quarter_pi, 3, 6),
        Fit("COS", "cos(r) = 1 - r^2/2 + r^4 P(r^2) for |r| <= 0.793",
            lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2,
            lambda z: z**2 / mp.cos(mp.sqrt(z)), (zero, quarter_pi**2), 3, 6),
        odd("tan", mp.tan, quarter_pi, 7, 14),
        odd("atan", mp.atan, half, 5, 12),
        Fit("ERF", "erf(x) = x + x P(x^2) for |x| <= 1", lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
            lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)), (zero, mp.mpf(1)), 7, 12),
        Fit("ERFC", "erfc(1 + u) = 2^P(u) for 0 <= u <= 5, to the accuracy that erf needs",
            lambda u: mp.log(mp.erfc(1 + u), 2), lambda u: mp.erfc(1 + u) + 1e-12, (zero, mp.mpf(5)), 7, 19),
    ]  # fmt: skip


def main() -> None:
    mp.mp.dps = 100
    print("//! Minimax polynomials, lowest degree first. Written by `scripts/fit_polynomials.py`.\n")
    print("#![allow(clippy::approx_constant)]\n")
    print("pub struct Polynomial {\n    pub single: &'static [f64],\n    pub double: &'static [f64],\n}")
    for fit in fits():
        single, single_error = solve(fit, fit.single_terms, to_single)
        double, double_error = solve(fit, fit.double_terms, float)
        bits = [f"2^{float(mp.log(error, 2)):.1f}" for error in (single_error, double_error)]
        print(f"\n/// `{fit.formula}`. Errors: {bits[0]} and {bits[1]}.")
        print(f"pub const {fit.name}: Polynomial = Polynomial {{ single: &{single}, double: &{double} }};")


if __name__ == "__main__":
    main()
