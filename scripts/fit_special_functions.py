#!/usr/bin/env python3
"""Writes passes/normalize/src/math/coefficients.rs to standard output. Needs mpmath; run `cargo fmt` afterwards."""

from __future__ import annotations

from collections.abc import Callable

import mpmath as mp  # type: ignore[import-untyped]

mp.mp.dps = 60
Function = Callable[[mp.mpf], mp.mpf]
DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)


def fit(function: Function, low: float, high: float, bits: int) -> list[float]:
    """The shortest Chebyshev interpolant with a relative error under 2^-bits, lowest degree first."""
    points = [low + (high - low) * mp.mpf(i + 0.37) / 101 for i in range(101)]
    values = [function(x) for x in points]
    for terms in range(4, 40):
        polynomial = mp.chebyfit(function, [low, high], terms)
        if all(abs(mp.polyval(polynomial, x) / y - 1) < 2.0**-bits for x, y in zip(points, values)):
            return [float(c) for c in reversed(polynomial)]
    raise ValueError("the fit does not converge")


def scaled_erfc(u: mp.mpf) -> mp.mpf:
    t = u + 0.5
    x = 2 / t - 2
    return mp.erfc(x) * mp.exp(x * x) / t


def erf_inv_ratio(w: mp.mpf) -> mp.mpf:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def lgamma_ratio(z: mp.mpf) -> mp.mpf:
    return mp.loggamma(2 + z) / z if abs(z) > 1e-30 else mp.digamma(2)


def digamma_ratio(z: mp.mpf) -> mp.mpf:
    return mp.digamma(1.5 + z) * (1.5 + z) / (1.5 + z - DIGAMMA_ROOT)


# Name, meaning, function, and its interval for f32 and for f64.
FITS: list[tuple[str, str, Function, tuple[float, float], tuple[float, float]]] = [
    ("ERFC", "erfc(x) = exp(-x^2) t P(t - 1/2), t = 2 / (2 + x)", scaled_erfc, (-0.34, 0.5), (-0.433, 0.5)),
    (
        "ERF_INV_CENTRE",
        "erf_inv(x) = x P(w - 5/2), w = -log(1 - x^2) < 5",
        lambda u: erf_inv_ratio(u + 2.5),
        (-2.5, 2.5),
        (-2.5, 2.5),
    ),
    (
        "ERF_INV_TAIL",
        "erf_inv(x) = x P(sqrt(w) - 3), 5 <= w < 16",
        lambda u: erf_inv_ratio((u + 3) ** 2),
        (-0.77, 1),
        (-0.77, 1),
    ),
    (
        "ERF_INV_FAR_TAIL",
        "erf_inv(x) = x P(sqrt(w) - 5), 16 <= w",
        lambda u: erf_inv_ratio((u + 5) ** 2),
        (-1, -0.9),
        (-1, 1.01),
    ),
    ("LGAMMA", "lgamma(2 + z) = z P(z), |z| <= 1/2", lgamma_ratio, (-0.5, 0.5), (-0.5, 0.5)),
    ("DIGAMMA", "digamma(x) = (x - root) P(x - 3/2) / x, 1 <= x <= 2", digamma_ratio, (-0.5, 0.5), (-0.5, 0.5)),
]


def main() -> None:
    print("//! Polynomials, lowest degree first. Written by `scripts/fit_special_functions.py`.\n")
    print("pub struct Polynomial {\n    pub single: &'static [f64],\n    pub double: &'static [f64],\n}")
    for name, meaning, function, single, double in FITS:
        print(f"\n/// `{meaning}`.")
        print(f"pub const {name}: Polynomial = Polynomial {{")
        print(f"    single: &{fit(function, *single, 24)},\n    double: &{fit(function, *double, 54)},\n}};")


if __name__ == "__main__":
    main()
