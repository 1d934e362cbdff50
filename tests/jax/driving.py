"""Runs the command on what JAX exports."""

import os
import subprocess
import tempfile
from pathlib import Path

import jax
import numpy as np


def exported(function, *inputs):
    return jax.export.export(jax.jit(function, keep_unused=True))(*inputs).mlir_module_serialized


def command(verb, module, inputs, *flags, status=0):
    """The command's results, and what it said."""
    with tempfile.TemporaryDirectory() as folder:
        given, results = Path(folder, "in.npz"), Path(folder, "out.npz")
        np.savez(given, **inputs) if isinstance(inputs, dict) else np.savez(given, *inputs)
        words = [os.environ["HLOC"], verb, "-", "--input", given, *flags, *(["--output", results] * (verb == "run"))]
        done = subprocess.run(words, input=bytes(module), capture_output=True, check=False)
        assert done.returncode == status, (done.stdout + done.stderr).decode()
        return list(np.load(results).values()) if results.exists() else [], done.stderr.decode()


def run(module, inputs, *flags):
    return command("run", module, inputs, *flags)[0]
