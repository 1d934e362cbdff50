"""The models that the PyTorch and ONNX checks share, and a C program that calls any object by its tables."""

import subprocess
from pathlib import Path

import numpy as np
import torch
import torchvision
import transformers
from torch import nn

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


def vision(name):
    """Random weights, with the statistics of one batch in the buffers, so that activations keep their size."""
    model = torchvision.models.get_model(name, num_classes=10)
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model(torch.randn(4, 3, 224, 224))
    return model.eval(), {"x": torch.randn(1, 3, 224, 224)}


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(50, 16, padding_idx=0)
        self.lstm = nn.LSTM(16, 24, 2, batch_first=True, bidirectional=True)
        self.classifier = nn.Linear(48, 10)

    def forward(self, tokens):
        return self.classifier(self.lstm(self.embedding(tokens))[0].mean(1))


def minilm():
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2").eval()
    mask = (torch.arange(16) < torch.tensor([[16], [9]])).long()
    return model, {"input_ids": torch.randint(1000, 20000, (2, 16)) * mask, "attention_mask": mask}


def encoder():
    layer = nn.TransformerEncoderLayer(32, 4, 64, dropout=0.0, batch_first=True)
    return nn.TransformerEncoder(layer, 3), {"src": torch.randn(2, 10, 32)}


MODELS = {
    "resnet18": lambda: vision("resnet18"),
    "mobilenet_v3": lambda: vision("mobilenet_v3_small"),
    "lstm": lambda: (Tagger(), {"tokens": torch.randint(0, 50, (2, 20))}),
    "minilm": minilm,
    "encoder": encoder,
}
