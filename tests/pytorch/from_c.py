"""Calls any object from C, by the tables in its header."""

import subprocess
from pathlib import Path

import numpy as np
import torch

CALLER = r"""
#include <stdio.h>
#include <stdlib.h>
#include "model.h"

static FILE *open_array(const char *name, const char *mode) {
  char path[512];
  snprintf(path, sizeof path, "arrays/%s", name);
  FILE *file = fopen(path, mode);
  if (!file) perror(path), exit(1);
  return file;
}

int main(void) {
  const hloc_array *in = model_input_table(), *out = model_output_table();
  void *inputs[MODEL_INPUT_COUNT], *outputs[MODEL_OUTPUT_COUNT];
  for (int i = 0; in[i].name; i++)
    if (fread(inputs[i] = malloc(in[i].bytes), in[i].bytes, 1, open_array(in[i].name, "rb")) != 1) return 2;
  for (int i = 0; out[i].name; i++) outputs[i] = malloc(out[i].bytes);
  if (model_call((const void **)inputs, outputs, aligned_alloc(64, MODEL_SCRATCH_BYTES / 64 * 64 + 64), NULL)) return 3;
  for (int i = 0; out[i].name; i++) {
    fwrite(outputs[i], out[i].bytes, 1, open_array(out[i].name, "wb"));
    puts(out[i].name);
  }
}"""


def call_from_c(inputs, dtype=np.float32):
    """The float results of model.o, flat and by name."""
    Path("arrays").mkdir()
    for name, tensor in inputs.items():
        tensor.detach().numpy().tofile(f"arrays/{name}")
    Path("main.c").write_text(CALLER)
    subprocess.run(["cc", "main.c", "model.o", "-lm", "-o", "main"], check=True)
    names = subprocess.run(["./main"], check=True, capture_output=True, text=True).stdout.split()
    return {name: np.fromfile(f"arrays/{name}", dtype) for name in names}


def relative_error(got, wanted, floor=0.0):
    wanted = np.ravel(wanted.detach() if isinstance(wanted, torch.Tensor) else wanted)
    return float(np.abs(np.ravel(got) - wanted).max() / max(np.abs(wanted).max(), floor))
