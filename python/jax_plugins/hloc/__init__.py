"""Lets JAX run on hloc's PJRT plugin: `JAX_PLATFORMS=hloc python train.py`.

JAX finds this package by itself and calls `initialize`. That does nothing unless hloc is asked for.
"""

from __future__ import annotations

import os

PLATFORM = "hloc"


def initialize() -> None:
    import jax
    from jax._src import xla_bridge
    from jax._src.interpreters import mlir
    from jax._src.lax import linalg

    is_named = any(
        entry.startswith(f"{PLATFORM}:") for entry in os.getenv("PJRT_NAMES_AND_LIBRARY_PATHS", "").split(",")
    )
    if not is_named:
        if PLATFORM not in (jax.config.values["jax_platforms"] or "").split(","):
            return
        from hloc import tools

        xla_bridge.register_plugin(PLATFORM, library_path=str(tools.plugin()))

    # hloc generates its own code for the LAPACK calls that JAX writes for the CPU.
    rules = mlir._platform_specific_lowerings
    factorisations = (linalg.eigh_p, linalg.svd_p, linalg.lu_p, linalg.geqrf_p, linalg.householder_product_p)
    for primitive in (*factorisations, linalg.cholesky_p, linalg.tridiagonal_solve_p):
        rules[PLATFORM][primitive] = rules["cpu"][primitive]
    mlir._platforms_with_donation.append(PLATFORM)
