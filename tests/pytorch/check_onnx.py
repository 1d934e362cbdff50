"""ONNX files against ONNX Runtime."""

import subprocess
import sys
from pathlib import Path

import hloc
import huggingface_hub
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from from_c import call_from_c, relative_error
from models import MODELS

AFFINE = """
<ir_version: 7, opset_import: ["": 13]>
affine (float[batch, 2] x, float[2] w) => (float[batch, 2] y) <float[2] w = {2, 3}> { y = Mul(x, w) }
"""


def exported(name, **options):
    model, inputs = MODELS[name]()
    torch.onnx.export(model.eval(), tuple(inputs.values()), "model.onnx", input_names=list(inputs), **options)
    return "model.onnx", inputs


def published_minilm():
    mask = (torch.arange(16) < torch.tensor([[16], [9]])).long()
    inputs = {"input_ids": torch.randint(1000, 20000, (2, 16)), "attention_mask": mask, "token_type_ids": mask * 0}
    return huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), inputs


FILES = {
    "mobilenet_v3": lambda: exported("mobilenet_v3"),
    "mobilenet_v3 at opset 17": lambda: exported("mobilenet_v3", opset_version=17, dynamo=False),
    "minilm": published_minilm,
}


@pytest.mark.parametrize("name", FILES)
def test_from_c(name):
    path, inputs = FILES[name]()
    hloc.build(path, *inputs.values(), output="model.o", header="model.h")
    session = onnxruntime.InferenceSession(path)
    expected = session.run(None, {key: value.numpy() for key, value in inputs.items()})
    got = call_from_c(inputs)
    assert list(got) == [output.name for output in session.get_outputs()]
    worst = max(relative_error(*pair) for pair in zip(got.values(), expected))
    print(f"{name}: {worst:.1e}")
    assert worst < 1e-4


def test_names_sizes_and_derivatives():
    model, x = onnx.parser.parse_model(AFFINE), np.float32([[1, 2]])
    assert hloc.compile(model, shapes={"batch": 1})(x=x)[0].tolist() == [[2, 6]]
    assert hloc.compile(model, x, vjp="x")(x, x * 2)[1].tolist() == [[4, 12]]


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "hloc", *arguments], capture_output=True, text=True, check=False)


def test_command():
    onnx.save(onnx.parser.parse_model(AFFINE), "model.onnx")
    refused = command("model.onnx", "-o", "model.o")
    assert refused.returncode == 1 and "--shape batch=1" in refused.stderr and "Traceback" not in refused.stderr
    assert command("model.onnx", "--shape", "x=2x2", "-o", "model.o", "--header", "model.h").returncode == 0
    assert call_from_c({"x": torch.ones(2, 2)})["y"].tolist() == [2, 3, 2, 3]


@pytest.mark.parametrize(
    ("text", "shapes", "message"),
    [
        (AFFINE, {"x": [1, 3]}, r"`x` has the shape \['batch', 2\], so it cannot be \[1, 3\]"),
        (AFFINE, {"n": 1}, "no input or size named `n`; there are x, batch"),
        (AFFINE.replace("Mul", "com.acme.Blend").replace('"": 13', '"": 17, "com.acme": 1'), {"batch": 1}, "Blend"),
    ],
)
def test_refusals(text, shapes, message):
    with pytest.raises(hloc.Error, match=message):
        hloc.export(onnx.parser.parse_model(text), shapes=shapes)


def test_an_lstm_is_refused_with_advice():
    path, _ = exported("lstm", opset_version=17, dynamo=False)
    with pytest.raises(hloc.Error, match="it lacks `LSTM`; give hloc the PyTorch module itself"):
        hloc.export(path)


def test_a_damaged_file():
    Path("model.onnx").write_text("version https://git-lfs")
    with pytest.raises(hloc.Error, match="cannot read model.onnx as an ONNX model"):
        hloc.export("model.onnx")
