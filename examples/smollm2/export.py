"""Downloads SmolLM2-135M-Instruct, and writes it as StableHLO with symbolic lengths, beside its vocabulary."""

import json
import sys
from functools import partial
from pathlib import Path

import jax
import numpy as np
from huggingface_hub import hf_hub_download

sys.path.append(str(Path(__file__).resolve().parents[2] / "benches"))
import models

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def vocabulary() -> bytes:
    """Each token in order, as a length and so many bytes. The tokenizer's file spells bytes as printable letters."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    byte_of = {chr(byte): byte for byte in printable} | {chr(256 + at): byte for at, byte in enumerate(others)}
    numbers = json.loads(Path(hf_hub_download(REPOSITORY, "tokenizer.json")).read_bytes())["model"]["vocab"]
    tokens = (bytes(byte_of[letter] for letter in token) for token in sorted(numbers, key=numbers.get))
    return b"".join(bytes([len(token)]) + token for token in tokens)


def main(folder: Path) -> None:
    weights = models.load(hf_hub_download(REPOSITORY, "model.safetensors"), "f32")
    lengths = jax.export.symbolic_shape("new, all", constraints=["new <= all", f"all <= {models.CONTEXT}"])
    cache = jax.ShapeDtypeStruct(models.CACHE_SHAPE, np.float32)
    tokens, text = (jax.ShapeDtypeStruct((length,), np.int32) for length in lengths)
    exported = jax.export.export(jax.jit(partial(models.advance_live, weights)))(cache, tokens, text)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "smollm2.mlirbc").write_bytes(exported.mlir_module_serialized)
    (folder / "vocabulary.bin").write_bytes(vocabulary())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
