"""Whole models: one call of the package, then C, against PyTorch and autograd."""

import hloc
import pytest
import torch
from from_c import call_from_c, relative_error
from models import MODELS
from torch.utils._pytree import tree_leaves


def loss(output, labels):
    return torch.nn.functional.mse_loss(tree_leaves(output)[0], labels)


# Among millions of ReLUs in float32, rounding puts a few on the other side of 0, in PyTorch too. So the gradients of
# the vision models' bodies are compared in float64.
CASES = [
    ("resnet18", torch.float32, "fc"),
    ("resnet18", torch.float64, ""),
    ("mobilenet_v3", torch.float32, "classifier"),
    ("mobilenet_v3", torch.float64, ""),
    *((name, torch.float32, "") for name in ("lstm", "minilm", "encoder")),
]


@pytest.mark.parametrize(("name", "dtype", "train"), CASES)
def test_results_and_every_gradient_from_c(name, dtype, train):
    model, inputs = MODELS[name]()
    model, inputs = model.to(dtype), {key: x.to(dtype) if x.is_floating_point() else x for key, x in inputs.items()}
    output = model(**inputs)
    labels = torch.randn_like(tree_leaves(output)[0])
    hloc.build(model, kwargs=inputs, loss=loss, labels=labels, train=train or True, output="model.o", header="model.h")

    parameters = dict(model.get_submodule(train).named_parameters(train))
    got = call_from_c(
        {**inputs, "labels": labels, **{f"params.{key}": value for key, value in parameters.items()}},
        labels.numpy().dtype,
    )
    expected = loss(output, labels)
    slopes = torch.autograd.grad(expected, parameters.values(), materialize_grads=True)
    results = [got.pop(key) for key in list(got) if not key.startswith("grad_")]
    worst = max(relative_error(*pair) for pair in zip(results, tree_leaves((expected, output)), strict=True))
    assert list(got) == [f"grad_params.{key}" for key in parameters]
    # Some gradients are zero but for rounding, as that of a key's bias.
    floor = 1e-3 * max(float(slope.abs().max()) for slope in slopes)
    errors = {key: relative_error(got[key], slope, floor) for key, slope in zip(got, slopes)}
    print(f"{name}, {dtype}: results {worst:.1e}, {len(errors)} gradients {max(errors.values()):.1e}")
    assert worst < 1e-4 and {key: error for key, error in errors.items() if not error < 2e-3} == {}
