"""Writes distilgpt2 as StableHLO with its weights as constants, a prompt, and the logits that JAX gives for it."""

from __future__ import annotations

import argparse
import statistics
import timeit
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from safetensors.numpy import load_file

LAYERS, HEADS, LENGTH = 6, 12, 64
# "The quick brown fox jumps over the lazy dog.", repeated.
PROMPT = np.resize(np.array([464, 2068, 7586, 21831, 18045, 625, 262, 16931, 3290, 13], np.int32), LENGTH)


def logits(weights: dict[str, jax.Array], tokens: jax.Array) -> jax.Array:
    def norm(x: jax.Array, name: str) -> jax.Array:
        scaled = (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)
        return scaled * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def linear(x: jax.Array, name: str) -> jax.Array:
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    table = weights["wte.weight"]
    x = table[tokens] + weights["wpe.weight"][:LENGTH]
    for layer in (f"h.{index}" for index in range(LAYERS)):
        qkv = linear(norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn")
        q, k, v = qkv.reshape(LENGTH, 3, HEADS, -1).transpose(1, 2, 0, 3)
        scores = jnp.einsum("hqd,hkd->hqk", q, k) * q.shape[-1] ** -0.5
        scores = jnp.where(jnp.tri(LENGTH, dtype=bool), scores, -1e9)
        mixed = jnp.einsum("hqk,hkd->qhd", jax.nn.softmax(scores), v).reshape(LENGTH, -1)
        x += linear(mixed, f"{layer}.attn.c_proj")
        x += linear(jax.nn.gelu(linear(norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")), f"{layer}.mlp.c_proj")
    return norm(x, "ln_f") @ table.T


def download() -> str:
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download("distilbert/distilgpt2", "model.safetensors"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--weights", help="a model.safetensors; by default it comes from the model hub")
    options = parser.parse_args()
    stored = load_file(options.weights or download())
    weights = {name.removeprefix("transformer."): jnp.asarray(value) for name, value in stored.items()}

    exported = jax.export.export(jax.jit(lambda tokens: logits(weights, tokens)))(PROMPT)
    options.folder.mkdir(parents=True, exist_ok=True)
    (options.folder / "gpt2.mlirbc").write_bytes(exported.mlir_module_serialized)
    PROMPT.tofile(options.folder / "prompt.bin")

    jitted = jax.jit(logits)
    np.asarray(jitted(weights, PROMPT)).tofile(options.folder / "logits.bin")
    times = timeit.repeat(lambda: jitted(weights, PROMPT).block_until_ready(), number=1, repeat=9)
    print(f"XLA: {statistics.median(times) * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
