"""From bytecode, a profile and a trapped NaN name the user's lines, through JAX's shared functions and through Flax."""

import os
import subprocess
import tempfile
from pathlib import Path

import flax.linen as nn
import hloc
import jax.numpy as jnp
import numpy as np


def loss(x):
    y = jnp.sort(x)
    z = nn.LayerNorm(epsilon=0, use_bias=False, use_scale=False).apply({}, jnp.sort(y * y))
    return jnp.linalg.norm(z - z[::-1])


def line(offset):
    return f"{__file__}:{loss.__code__.co_firstlineno + offset}"


def command(name, x, *flags):
    np.save("x.npy", np.float32(x))
    arguments = [os.environ["HLOC"], name, "loss.mlirbc", "--input", "x.npy", *flags]
    return subprocess.run(arguments, capture_output=True, text=True, check=False)


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    rows = np.tile(np.arange(64, dtype=np.float32), (2, 1))
    Path("loss.mlirbc").write_bytes(hloc.export(loss, rows))
    profile = command("bench", rows, "--profile", "--seconds=0.01").stdout.splitlines()
    assert {row.split()[-1] for row in profile if "sort_" in row} == {line(1), line(2)}, profile

    assert command("run", rows, "--trap-nan").returncode == 0
    for x, flags, offset in ((rows * 0, [], 2), (rows, ["--grad=x"], 3)):
        trapped = command("run", x, "--trap-nan", *flags)
        assert trapped.returncode == 1 and trapped.stderr.startswith(f"{line(offset)}:"), trapped.stderr
