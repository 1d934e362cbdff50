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
    for primitive, rule in rules["cpu"].items():
        if any(primitive is member for member in vars(linalg).values()):
            rules[PLATFORM][primitive] = rule
    mlir._platforms_with_donation.append(PLATFORM)

    from . import dlpack

    dlpack.install(PLATFORM, is_default=(jax.config.values["jax_platforms"] or PLATFORM).split(",")[0] == PLATFORM)
