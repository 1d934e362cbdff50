#!/usr/bin/env python3
"""Times hloc on two pretrained models, beside ONNX Runtime (MiniLM) and llama.cpp (SmolLM2), on one thread.

Needs `requirements-models.txt`; pip builds llama.cpp for this CPU. A form such as `int8` is rounded in JAX, and
`quantize=w8a8` is the f32 model under `--quantize`. A time is the least CPU time of calls that alternate with the
peer's. A wrong result earns no time: hloc must match XLA on the same rounded weights, and both contenders must stay
close to the f32 model. A ratio over 1 is hloc's loss.
"""

from __future__ import annotations

import argparse
import ctypes
import json
import logging
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import models
import numpy as np
from huggingface_hub import hf_hub_download
from jax.extend.mlir import deserialize_portable_artifact
from jax.interpreters import mlir

Call = Callable[[], np.ndarray]
MINILM, SMOLLM2 = "sentence-transformers/all-MiniLM-L6-v2", "HuggingFaceTB/SmolLM2-135M-Instruct"
LENGTHS, PROMPT = (12, 32, 128), 128
MIXED = [round(n) for n in np.geomspace(5, 128, 16)]
SENTENCE = (378, 2365, 6354, 16438, 27003, 690, 260, 23790, 2767, 30)  # The quick brown fox ...
ONNX_FILES = {"f32": "model"} | dict.fromkeys(["int8", "w8a8", "quantize=w8a8", "quantize=w7a7"], "model_quantized")
GGUF_FORMS = {form: form for form in ("f32", "bf16", "int8", "int4")} | {
    "quantize=w8a8": "int8",
    "quantize=w4a8": "int4",
}
GGUF_TYPES = {"f32": "F32", "bf16": "BF16", "int8": "Q8_0", "int4": "Q4_0"}
LEAST_COSINE = {"f32": 0.9999, "bf16": 0.999, "int8": 0.95, "w8a8": 0.95, "w7a7": 0.95, "int4": 0.8, "w4a8": 0.8}
GGUF_NAMES = {
    "embed_tokens": "token_embd", "^norm": "output_norm", "layers": "blk", "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm", "self_attn.o": "attn_output", "self_attn.": "attn_", "mlp.": "ffn_",
    "_proj": "",
}  # fmt: skip
# A child's peak memory starts from its parent's, so a small process stands in between.
WITH_COSTS = """import os, subprocess, sys
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(status != 0)"""


class Job(NamedTuple):
    name: str
    hloc: Call
    peer: Call
    # XLA's result on the same rounded weights, unless hloc rounded them.
    rounded: np.ndarray | None
    exact: np.ndarray


class Model:
    """A model in one form. What takes long to make is kept in the folder; a library, until hloc changes."""

    def __init__(self, options: argparse.Namespace, repository: str, form: str, folder: Path) -> None:
        self.options, self.form, self.folder = options, form, folder
        self.flags = [f"--{form}"] if "=" in form else []
        self.given = "f32" if self.flags else form
        self.weights = cache(lambda form: models.load(self.download(repository, "model.safetensors"), form))

    def download(self, repository: str, name: str) -> str:
        return hf_hub_download(repository, name, cache_dir=self.options.cache)

    def kept(self, name: str, write: Callable[[Path], object]) -> Path:
        path, unfinished = self.folder / name, self.folder / f"unfinished-{name}"
        if not path.exists():
            write(unfinished)
            unfinished.rename(path)
        return path

    def references(self, name: str, compute: Callable[[str], np.ndarray]) -> tuple[np.ndarray | None, np.ndarray]:
        def of(form: str) -> np.ndarray:
            return np.load(self.kept(f"{name}-{form}.npy", lambda path: np.save(path, compute(form))))

        return None if self.flags else of(self.given), of("f32")

    def build(
        self, name: str, entries: dict[str, Callable[[], tuple[Any, ...]]], *flags: str, suffix: str = ""
    ) -> Built:
        """Several JAX functions as the entry points of one library, so that they share their weights."""

        def export(path: Path) -> None:
            with mlir.make_ir_context(), mlir.ir.Location.unknown():
                module = mlir.ir.Module.create()
                for entry, make in entries.items():
                    function, *arguments = make()
                    part = jax.export.export(jax.jit(function))(*arguments).mlir_module_serialized
                    mlir.merge_mlir_modules(module, entry, deserialize_portable_artifact(part))
                    jax.clear_caches()
                path.write_bytes(mlir.module_to_bytecode(module))

        module, library = self.kept(f"{name}-{self.given}.mlirbc", export), self.folder / f"{name}-{self.form}.so"
        command = [self.options.hloc, "compile", module, "-o", library, "--max-threads=1", f"--cpu={self.options.cpu}"]
        command += [*self.flags, *flags, *(f"--export={entry}={entry}{suffix}" for entry in entries)]
        record, recipe = library.with_suffix(".json"), [os.stat(self.options.hloc).st_mtime, *map(str, command)]
        if not record.exists() or json.loads(record.read_text())["recipe"] != recipe:
            done = subprocess.run(
                [sys.executable, "-c", WITH_COSTS, *command], capture_output=True, text=True, check=False
            )
            if done.returncode:
                sys.exit("does not compile: " + done.stderr[:1000])
            seconds, peak = map(float, done.stdout.split())
            costs = {"compile_s": seconds, "peak_mib": peak, "file_mib": library.stat().st_size / 2**20}
            record.write_text(json.dumps({"recipe": recipe, "costs": costs}))
        return Built(library, list(entries), json.loads(record.read_text())["costs"])


class Built:
    def __init__(self, path: Path, entries: list[str], costs: dict[str, float]) -> None:
        self.library, self.costs = ctypes.CDLL(str(path)), costs
        self.scratch = aligned(max(self.library[f"{name}_scratch_bytes"]() for name in entries) // 4 + 1)

    def call(self, name: str, inputs: list[np.ndarray], outputs: list[np.ndarray], *sizes: int) -> np.ndarray:
        given, taken = ((ctypes.c_void_p * len(group))(*(x.ctypes.data for x in group)) for group in (inputs, outputs))
        arrays = [given, (ctypes.c_int64 * len(sizes))(*sizes), taken, None] if sizes else [given, taken]
        function = self.library[f"{name}_call_sized" if sizes else f"{name}_call"]
        if status := function(*arrays, ctypes.c_void_p(self.scratch.ctypes.data), None):
            sys.exit(f"status {status}")
        return outputs[-1]


def aligned(floats: int) -> np.ndarray:
    raw = np.zeros(floats + 16, np.float32)
    return raw[-raw.ctypes.data % 64 // 4 :][:floats]


def minilm(model: Model) -> Iterator[tuple[Built, Job]]:
    import onnxruntime

    def embedding(function: Callable[..., jax.Array], form: str, *arguments: object) -> tuple[Any, ...]:
        return partial(function, model.weights(form), w8a8=form == "w8a8"), *arguments

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    onnx = model.download("Xenova/all-MiniLM-L6-v2", f"onnx/{ONNX_FILES[model.form]}.onnx")
    session = onnxruntime.InferenceSession(onnx, settings)

    def job(name: str, lengths: list[int], ours: Callable[[np.ndarray, list[np.ndarray]], np.ndarray]) -> Job:
        texts = [np.array([101, *np.random.default_rng(n).integers(2000, 9000, n - 2), 102]) for n in lengths]
        feeds = [
            {"input_ids": x, "attention_mask": x * 0 + 1, "token_type_ids": x * 0} for x in map(np.atleast_2d, texts)
        ]

        def reference(form: str) -> np.ndarray:
            embed = jax.jit(partial(models.embed, w8a8=form == "w8a8"))
            return np.stack([embed(model.weights(form), np.resize(x, 128), len(x)) for x in texts])

        return Job(
            name,
            lambda: np.stack([ours(x.astype(np.int32), [np.empty(384, np.float32)]) for x in texts]),
            lambda: np.stack([session.run(None, feed)[0][0].sum(0) for feed in feeds]),
            *model.references(name, reference),
        )

    entries = {n: partial(embedding, models.embed, model.given, np.zeros(n, np.int32), np.int32(0)) for n in LENGTHS}
    fixed = model.build("fixed", {f"embed{n}": entry for n, entry in entries.items()})
    for n in LENGTHS:
        yield fixed, job(str(n), [n], lambda x, out: fixed.call(f"embed{len(x)}", [x, np.array(len(x), np.int32)], out))
    tokens = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n", constraints=["n <= 128"]), np.int32)
    sized = model.build(
        "sized", {"embed": partial(embedding, models.embed_all, model.given, tokens)}, "--shape=0=1..128"
    )
    yield sized, job("mixed", MIXED, lambda x, out: sized.call("embed", [x], out, len(x)))


def write_gguf(weights: models.Weights, form: str, path: Path) -> None:
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    sizes = {"vocab_size": 49152, "context_length": 8192, "embedding_length": 576, "feed_forward_length": 1536}
    sizes |= {
        "block_count": models.DECODER_LAYERS,
        "head_count": models.DECODER_HEADS,
        "head_count_kv": models.KV_HEADS,
    }
    rest = {"rope_freq_base": models.ROPE_BASE, "layer_norm_rms_eps": 1e-5, "tokenizer_model": "no_vocab"}
    for key, value in (sizes | rest).items():
        getattr(writer, f"add_{key}")(value)
    for name, matrix in weights.items():
        w = np.asarray(matrix.values)
        if name.endswith(("q_proj", "k_proj")):  # llama.cpp rotates neighbours, not halves
            w = w.reshape(-1, 2, models.HEAD // 2, w.shape[1]).swapaxes(1, 2).reshape(w.shape)
        kind = gguf.GGMLQuantizationType[GGUF_TYPES[models.form_of(name, w, form)]]
        for pattern, replacement in GGUF_NAMES.items():
            name = re.sub(pattern, replacement, name)
        writer.add_tensor(f"{name}.weight", gguf.quantize(w, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_cpp(path: Path) -> Callable[[np.ndarray, int], np.ndarray]:
    """A function from tokens and their first position to the next logits."""
    import llama_cpp as llama

    logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
    model = llama.llama_model_load_from_file(bytes(path), llama.llama_model_default_params())
    settings = llama.llama_context_default_params()
    settings.n_ctx, settings.n_threads, settings.n_threads_batch = models.CONTEXT, 1, 1
    context = llama.llama_init_from_model(model, settings)

    def advance(tokens: np.ndarray, start: int) -> np.ndarray:
        llama.llama_memory_seq_rm(llama.llama_get_memory(context), 0, start, -1)
        llama.llama_decode(context, llama.llama_batch_get_one(tokens.ctypes.data_as(llama.llama_token_p), len(tokens)))
        return np.ctypeslib.as_array(llama.llama_get_logits_ith(context, -1), (49152,))

    return advance


def smollm2(model: Model) -> Iterator[tuple[Built, Job]]:
    text = np.resize(np.array(SENTENCE, np.int32), PROMPT + 1)
    prompt, token, start = text[:PROMPT], text[PROMPT : PROMPT + 1], np.array(PROMPT, np.int32)
    memory = aligned(int(np.prod(models.CACHE_SHAPE))).reshape(models.CACHE_SHAPE)

    def reference(length: int, form: str) -> np.ndarray:
        """With no use of an earlier call's cache, so that it checks that too."""
        return np.array(jax.jit(models.advance, static_argnums=3)(model.weights(form), memory, text[:length], 0)[1])

    entries: dict[str, Callable[[], tuple[Any, ...]]] = {
        "prefill": lambda: (partial(models.advance, model.weights(model.given), start=0), memory, prompt),
        "decode": lambda: (partial(models.advance, model.weights(model.given)), memory, token, start),
    }
    built, form = model.build("fixed", entries, suffix=":alias=0=0"), GGUF_FORMS[model.form]
    peer = llama_cpp(model.kept(f"{form}.gguf", lambda path: write_gguf(model.weights("f32"), form, path)))
    outputs = [memory, aligned(49152)]
    for name, tokens, first, inputs in [("prefill", prompt, 0, [prompt]), ("decode", token, PROMPT, [token, start])]:
        calls = partial(built.call, name, [memory, *inputs], outputs), partial(peer, tokens, first)
        yield built, Job(name, *calls, *model.references(name, partial(reference, first + len(tokens))))


def cosine(a: np.ndarray, b: np.ndarray) -> float:
    """The least over the rows, each taken about its mean."""
    return min(float(np.corrcoef(x, y)[0, 1]) for x, y in zip(np.atleast_2d(a), np.atleast_2d(b)))


def measure(job: Job, form: str, options: argparse.Namespace) -> dict[str, Any]:
    ours, theirs = job.hloc(), job.peer()
    row: dict[str, Any] = {"hloc_cosine": cosine(ours, job.exact), "peer_cosine": cosine(theirs, job.exact)}
    error = 0 if job.rounded is None else np.abs(ours - job.rounded).max() / np.abs(job.rounded).max()
    # A rounded activation that falls the other way moves w8a8's result by far more than a float's error.
    if not (error < (0.2 if form == "w8a8" else 1e-3) and all(c > LEAST_COSINE[form] for c in row.values())):
        return {"error": f"wrong: off XLA by {error:.1e}, {row}"}
    samples: dict[str, list[float]] = {"hloc": [], "peer": []}
    deadline = time.process_time() + options.seconds
    while len(samples["peer"]) < options.calls or time.process_time() < deadline:
        for side, call in [("hloc", job.hloc)] * min(options.calls, 3) + [("peer", job.peer)] * min(options.calls, 3):
            before = time.thread_time()
            call()
            samples[side].append(time.thread_time() - before)
    return row | {f"{side}_ms": min(times) * 1e3 for side, times in samples.items()}


def describe(row: dict[str, Any]) -> str:
    return row.get("error") or (
        "hloc {hloc_ms:.2f} ms | {peer} {peer_ms:.2f} ms | ratio {0:.2f} | "
        "cosines {hloc_cosine:.4f}, {peer_cosine:.4f} | "
        "compile {compile_s:.1f} s, {peak_mib:.0f} MiB, file {file_mib:.0f} MiB"
    ).format(row["hloc_ms"] / row["peer_ms"], **row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hloc", default=os.environ.get("HLOC", "target/release/hloc"), type=os.path.abspath)
    parser.add_argument("--cpu", default="native")
    parser.add_argument("--match", default="", help="regex on model/form, such as smollm2/int4")
    parser.add_argument("--seconds", type=float, default=2.0, help="time spent on each job")
    parser.add_argument(
        "--calls", type=int, default=6, choices=range(1, 100), metavar="N", help="the fewest timed calls"
    )
    parser.add_argument("--cache", default=Path(tempfile.gettempdir(), "hloc-models"), help="where downloads go")
    parser.add_argument("--keep", type=Path, help="leave the modules and libraries here, and use those that are there")
    parser.add_argument("--json", type=Path, help="also write every figure here")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    builds = {f"minilm/{form}": (minilm, MINILM, f"ORT {file}") for form, file in ONNX_FILES.items()}
    builds |= {
        f"smollm2/{form}": (smollm2, SMOLLM2, f"llama.cpp {GGUF_TYPES[peer]}") for form, peer in GGUF_FORMS.items()
    }
    if options.worker:
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        (jobs, repository, peer), (name, form) = builds[options.worker], options.worker.split("/")
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(options.keep or scratch, name).absolute()
            folder.mkdir(parents=True, exist_ok=True)
            for built, job in jobs(Model(options, repository, form, folder)):
                row = measure(job, form.removeprefix("quantize="), options) | built.costs | {"peer": peer}
                print(json.dumps({f"{options.worker}/{job.name}": row}), flush=True)
        return

    report: dict[str, dict[str, Any]] = {}
    for name in filter(re.compile(options.match).search, builds):
        done = subprocess.run([sys.executable, *sys.argv, "--worker", name], stdout=subprocess.PIPE, check=False)
        rows = {job: row for line in done.stdout.splitlines() for job, row in json.loads(line).items()}
        rows |= {name: {"error": f"exit {done.returncode}"}} if done.returncode else {}
        print(*(f"{job}: {describe(row)}" for job, row in rows.items()), sep="\n", flush=True)
        report |= rows
    if options.json:
        options.json.write_text(json.dumps(report, indent=1))
    sys.exit(any("error" in row for row in report.values()))


if __name__ == "__main__":
    main()
