"""What the package makes of a module's names, weights, state and files, and what it refuses."""

import copy
import json
import subprocess
import sys
from collections import OrderedDict
from pathlib import Path

import hloc
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from command import hloc as command
from command import refusal
from from_c import call_from_c
from torch import nn
from torch.testing import assert_close

X, LABELS = torch.linspace(-1, 2, 12).reshape(4, 3).sin(), torch.tensor([0, 1, 1, 0])


def network():
    model = nn.Sequential(OrderedDict(body=nn.Linear(3, 5), norm=nn.BatchNorm1d(5), classifier=nn.Linear(5, 2)))
    model.register_buffer("unused", torch.ones(2))
    model.register_buffer("scratch", torch.ones(2), persistent=False)
    return model.eval()


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs, **keywords):
        return self.function(*inputs, **keywords)


def same(got, wanted):
    assert_close(torch.as_tensor(got), wanted.detach(), rtol=1e-4, atol=1e-5)


def names(library):
    return [slot.name for slot in library.inputs], [slot.name for slot in library.outputs]


def test_train_chooses_by_name_and_honours_requires_grad():
    model = network()
    model.body.bias.requires_grad_(False)
    step = hloc.compile(model, X, train=["classifier", "body"], loss=F.cross_entropy, labels=LABELS)
    trained = ["body.weight", "classifier.weight", "classifier.bias"]
    inputs, outputs = names(step.library)
    assert inputs == [*(f"params.{name}" for name in trained), "input", "labels"]
    assert outputs == ["loss", "output", *(f"grad_params.{name}" for name in trained)]
    model.classifier.weight.data *= 2
    (loss, _), gradients = step(X, LABELS)
    F.cross_entropy(model(X), LABELS).backward()
    same(loss, F.cross_entropy(model(X), LABELS))
    for name in trained:
        same(gradients[name], model.get_parameter(name).grad)


def test_every_weight_can_be_an_input_and_bound_again():
    model = network()
    hloc.build(model, X, embed=False, output="libmodel.so", state="state.npz")
    inputs, _ = names(hloc.load("libmodel.so"))
    assert {name.split(".", 1)[1] for name in inputs[:-1]} == {*model.state_dict(), "scratch"}
    assert "buffers.unused" in inputs and "params.norm.weight" in inputs

    Path("model.mlirbc").write_bytes(hloc.export(model, X, embed=False, loss=torch.sum))
    np.savez("buffers.npz", **dict(model.named_buffers()))
    flags = ["--bind", "buffers=buffers.npz", "--grad", "params.classifier", "--header", "model.h"]
    command("compile", "model.mlirbc", *flags, "-o", "model.o")
    with np.load("state.npz") as state:
        got = call_from_c({"input": X, **{f"params.{name}": torch.from_numpy(state[name]) for name in state}})
    model(X).sum().backward()
    same(got["grad_params.classifier.weight"], model.classifier.weight.grad.ravel())


def test_batch_norm_in_training_updates_its_buffers():
    model = network().train()
    twin = copy.deepcopy(model)
    step = hloc.compile(model, X, train=True, loss=F.cross_entropy, labels=LABELS)
    assert all(torch.equal(*pair) for pair in zip(model.buffers(), twin.buffers()))
    for _ in range(2):
        twin.zero_grad()
        F.cross_entropy(twin(X), LABELS).backward()
        same(step(X, labels=LABELS)[1]["body.weight"], twin.body.weight.grad)
    assert_close(model.state_dict(), twin.state_dict())


def test_dropout_takes_a_seed_and_its_gradient_has_the_same_mask():
    x = torch.ones(4000)
    step = hloc.compile(nn.Dropout(0.25), x, vjp=0)
    assert names(step.library)[0][:2] == ["input", "seed"]
    (first, slope), (second, _) = step(x, x), step(x, x)
    assert np.array_equal(first, slope) and not np.array_equal(first, second)
    assert set(first) == {0, np.float32(4 / 3)} and abs((first == 0).mean() - 0.25) < 0.03


def test_tied_weights_have_one_gradient():
    model = nn.Sequential(nn.Embedding(2, 3), nn.Linear(3, 2, bias=False))
    model[1].weight = model[0].weight
    _, gradients = hloc.compile(model, LABELS, train="1", loss=F.cross_entropy, labels=LABELS)(LABELS, LABELS)
    F.cross_entropy(model(LABELS), LABELS).backward()
    assert list(gradients) == ["0.weight"]
    same(gradients["0.weight"], model[0].weight.grad)


def test_trees_keywords_and_constants():
    model = Calling(lambda pair, *, scale, more: {"sum": pair[0].relu_() + pair[1] * scale, "rest": (more["b"], None)})
    function = hloc.compile(model, (X, X), kwargs={"scale": 2, "more": {"b": X.numpy(), "a": LABELS}})
    result = function((X, X * 3), more={"a": LABELS, "b": -X}, scale=2)
    same(result["sum"], X.relu() + X * 6)
    same(result["rest"][0], -X)
    with pytest.raises(TypeError, match="the example was 2, and this is 3"):
        function((X, X), more={"a": LABELS, "b": X}, scale=3)


def test_second_derivatives():
    model = Calling(lambda x: (x.norm(dim=1) * x[:, 0].detach()).sum())
    same(hloc.compile(model, X, hessian=0)(X)[1], torch.autograd.functional.hessian(model, X))


def test_a_pt2_file():
    model = nn.Sequential(network(), Calling(lambda y: (y * y.detach()).sum()))
    torch.export.save(torch.export.export(model, (X,)), "model.pt2")
    assert "python -m hloc" in refusal("inspect", "model.pt2")
    flags = ["--train", "0.classifier.bias", "-o", "model.o", "--header", "model.h", "--json", "model.json"]
    subprocess.run([sys.executable, "-m", "hloc", "model.pt2", *flags], check=True)
    assert json.loads(Path("model.json").read_text())["entries"][0]["inputs"][1]["name"] == "input"
    bias = model[0].classifier.bias
    model(X).backward()
    same(call_from_c({"params.0.classifier.bias": bias, "input": X})["grad_params.0.classifier.bias"], bias.grad)


def test_trap_nan_shows_the_line_of_the_module():
    def root(x):
        return (x - x).sqrt().sum()

    Path("model.mlirbc").write_bytes(hloc.export(Calling(root), X))
    np.save("x.npy", X)
    said = refusal("run", "model.mlirbc", "--grad", "0", "--input", "x.npy", "--trap-nan")
    assert said.startswith(f"{__file__}:{root.__code__.co_firstlineno + 1}:") and "(x - x).sqrt()" in said


def hidden_write(x):
    y = x * 2
    with torch.no_grad():
        y.clamp_(0, 1)
    return y.sum()


def late_function(x):
    class Late(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)

    return Late.apply(x).sum()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (network(), {"train": ["head"]}, "no parameter is named `head`; there are body, norm, classifier"),
        (network(), {"train": ["norm.running_mean"]}, "only buffers"),
        (network().requires_grad_(False), {"train": ["body"]}, "requires_grad is False"),
        (network(), {"train": ["body"]}, r"the shape \(4, 2\): add a loss"),
        (
            Calling(hidden_write),
            {"grad": 0},
            r"(?s)check_modules.py:\d+: error: .*unseen by autograd.*y.clamp_\(0, 1\)",
        ),
        (Calling(late_function), {"grad": 0}, "would lose its backward"),
        (Calling(lambda x: x[x > 0]), {}, r"check_modules.py:\d+: error: .*depend on data"),
        (Calling(lambda x: x.histc()), {}, r"check_modules.py:\d+: error: hloc has no translation of `aten.histc"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(hloc.Error, match=message):
        hloc.build(model, X, output="model.o", **options)
    assert not Path("model.o").exists()
