"""Writes the bytecode in this folder. It needs JAX."""

import io
from pathlib import Path

import jax
import numpy as np
from jax._src.interpreters.mlir import make_ir_context
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

# The first with each version of MLIR's format that StableHLO has used, and the newest.
VERSIONS = ["0.9.0", "0.12.0", "0.14.0", "0.15.0", "1.25.3"]

folder = Path(__file__).parent
with make_ir_context():
    for version in [*VERSIONS, "plain"]:
        module = ir.Module.parse((folder / "ops.mlir").read_text())
        if version == "plain":
            buffer = io.BytesIO()
            module.operation.write_bytecode(buffer)
            data = buffer.getvalue()
        else:
            data = stablehlo.serialize_portable_artifact(module, version)
        (folder / f"ops.{version}.mlirbc").write_bytes(data)

# Locations would name this machine's folders.
jax.config.update("jax_traceback_in_locations_limit", 0)
exported = jax.export.export(jax.jit(lambda x: 2 * x + 1))(np.zeros(3, np.float32))
(folder / "affine.exported").write_bytes(exported.serialize())
