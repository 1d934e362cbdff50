"""Runs a PJRT executable from JAX, on the platform whose plugin made it.

hloc compile energy.mlir --grad 0 -o energy.pjrt
JAX_PLATFORMS=hloc python load.py energy.pjrt 1 2 3
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

DTYPES = {"i1": "bool", "i32": "int32", "i64": "int64", "ui32": "uint32", "f32": "float32", "f64": "float64"}


def header_of(serialized: bytes) -> bytes:
    """JAX puts a description of the signature, with its length as a varint, before a plugin's bytes."""
    digits = next(index for index, byte in enumerate(serialized) if byte < 0x80) + 1
    length = sum((byte & 0x7F) << (7 * index) for index, byte in enumerate(serialized[:digits]))
    return serialized[: digits + length]


def load(path: Path) -> Callable[..., list[jax.Array]]:
    description = json.loads(Path(f"{path}.json").read_text())
    inputs, outputs = (
        [jax.ShapeDtypeStruct(slot["dims"], DTYPES[slot["element"]]) for slot in description[side]]
        for side in ("inputs", "outputs")
    )
    # The header's format is JAX's own, so it is taken from a stand-in with the same signature.
    stand_in = jax.jit(lambda *_: [jnp.zeros(output.shape, output.dtype) for output in outputs], keep_unused=True)
    device = jax.devices()[0]
    header = header_of(device.client.serialize_executable(stand_in.lower(*inputs).compile().runtime_executable()))
    executable = device.client.deserialize_executable(header + path.read_bytes(), [device])

    def call(*arguments: Any) -> list[jax.Array]:
        results = executable.execute_sharded([jax.device_put(argument, device) for argument in arguments])
        return [shards[0] for shards in results.disassemble_into_single_device_arrays()]

    return call


if __name__ == "__main__":
    function = load(Path(sys.argv[1]))
    for index, output in enumerate(function(jnp.array([float(number) for number in sys.argv[2:]]))):
        print(f"output {index}:", *(f"{value:g}" for value in output.ravel().tolist()))
