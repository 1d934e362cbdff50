"""`jax.export`, for what hloc compiles although JAX promises nothing about it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax

from .tools import Error

MOST_FRAMES = 40
CALLBACK = "xla_ffi_python_cpu_callback"
UNLISTED_CALLS = [CALLBACK] + [
    f"lapack_{kind}{routine}_ffi"
    for kinds, routine in (("sd", "ormqr"), ("cz", "unmqr"), ("sdcz", "geqp3"))
    for kind in kinds
]


def _lower_callback(context: Any, *operands: Any, **_: Any) -> Any:
    """The call without its Python function: hloc makes a status of it in a branch, and refuses it elsewhere."""
    return jax.ffi.ffi_lowering(CALLBACK)(context, *operands)


def export(jitted: Any, arguments: Sequence[Any]) -> Any:
    traced = jax.make_jaxpr(lambda: jax.pure_callback(int, jax.ShapeDtypeStruct((), "int32")))()
    exporter = jax.export.export(
        jitted,
        platforms=["cpu"],
        disabled_checks=[jax.export.DisabledSafetyCheck.custom_call(name) for name in UNLISTED_CALLS],
        _override_lowering_rules=((traced.eqns[0].primitive, _lower_callback),),
    )
    # JAX keeps only the innermost ten frames, which may all be a library's.
    frames = jax.config.jax_traceback_in_locations_limit
    jax.config.update("jax_traceback_in_locations_limit", MOST_FRAMES)
    try:
        return exporter(*arguments)
    except NotImplementedError as error:
        if "host_callbacks" not in str(error):
            raise
        raise Error("compiled code cannot call back into Python: remove `jax.debug.print` and `io_callback`") from None
    finally:
        jax.config.update("jax_traceback_in_locations_limit", frames)
