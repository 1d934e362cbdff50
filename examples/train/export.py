"""Writes loss.mlir and descend.mlir: a small network's loss, and one step of gradient descent on its weights."""

from pathlib import Path

import jax
import jax.numpy as jnp
from jax import Array

BATCH, INPUTS, HIDDEN = 128, 2, 32


def loss(w1: Array, b1: Array, w2: Array, x: Array, y: Array) -> Array:
    return jnp.mean((jnp.tanh(x @ w1 + b1) @ w2 - y) ** 2)


def descend(w1: Array, b1: Array, w2: Array, dw1: Array, db1: Array, dw2: Array, rate: Array) -> tuple[Array, ...]:
    return w1 - rate * dw1, b1 - rate * db1, w2 - rate * dw2


def floats(*shape: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def main() -> None:
    # Keeps this machine's paths out of the files.
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    weights = floats(INPUTS, HIDDEN), floats(HIDDEN), floats(HIDDEN)
    modules = {
        "loss": jax.export.export(jax.jit(loss))(*weights, floats(BATCH, INPUTS), floats(BATCH)),
        "descend": jax.export.export(jax.jit(descend))(*weights, *weights, floats()),
    }
    for name, exported in modules.items():
        Path(__file__).with_name(f"{name}.mlir").write_text(exported.mlir_module())


if __name__ == "__main__":
    main()
