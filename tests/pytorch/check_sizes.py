"""Dynamic dimensions: one object, at several sizes."""

import hloc
import pytest
import torch
import torch.nn.functional as F
from from_c import relative_error
from models import Tagger, encoder, minilm
from torch import nn
from torch.export import Dim
from torch.utils._pytree import tree_leaves

BATCH, LENGTH = Dim("batch", max=4), Dim("length", max=24)


def convolutions():
    layers = nn.Conv1d(3, 4, 3, 2, 1), nn.BatchNorm1d(4), nn.ReLU(), nn.AdaptiveAvgPool1d(1), nn.Flatten()
    return nn.Sequential(*layers)


def tokens(batch, length):
    return torch.randint(1, 50, (batch, length))


def sentences(batch, length):
    return {"input_ids": tokens(batch, length), "attention_mask": (tokens(batch, length) > 9).long()}


# The model, its inputs at a size, the axis of the length, and what is trained.
CASES = {
    "lstm": (Tagger, lambda *size: {"tokens": tokens(*size)}, 1, True),
    "encoder": (lambda: encoder()[0], lambda *size: {"src": torch.randn(*size, 32)}, 1, True),
    "minilm": (lambda: minilm()[0], sentences, 1, "encoder.layer.5"),
    "convolutions": (convolutions, lambda batch, length: {"input": torch.randn(batch, 3, length)}, 2, True),
}


def loss(output, labels):
    return F.mse_loss(tree_leaves(output)[0].flatten(1).sin().mean(1), labels)


@pytest.mark.parametrize("name", CASES)
def test_results_and_gradients(name):
    make, draw, axis, train = CASES[name]
    model, inputs = make().eval(), draw(3, 10)
    shapes = dict.fromkeys(inputs, {0: BATCH, axis: LENGTH})
    step = hloc.compile(model, kwargs=inputs, loss=loss, labels=torch.ones(3), train=train, dynamic_shapes=shapes)
    for batch, length in [(1, 2 if name == "minilm" else 1), (2, 7), (4, 24)]:
        inputs, labels = draw(batch, length), torch.randn(batch)
        (value, output), gradients = step(**inputs, labels=labels)
        expected = model(**inputs)
        slopes = torch.autograd.grad(loss(expected, labels), [model.get_parameter(key) for key in gradients])
        floor = 1e-2 * max(float(slope.abs().max()) for slope in slopes)
        assert relative_error(value, loss(expected, labels)) < 1e-4
        assert relative_error(tree_leaves(output)[0], tree_leaves(expected)[0]) < 1e-4
        assert max(relative_error(*pair, floor) for pair in zip(gradients.values(), slopes)) < 2e-3


def test_an_example_may_have_size_1_and_a_size_out_of_range_is_refused():
    function = hloc.compile(nn.Linear(3, 2), torch.ones(1, 3), dynamic_shapes=[{0: BATCH}])
    assert function(torch.ones(4, 3)).shape == (4, 2)
    with pytest.raises(ValueError, match="input"):
        function(torch.ones(5, 3))


class Branching(nn.Module):
    def forward(self, x):
        is_special = x.shape[0] == 1 if x.ndim == 1 else x.shape[0] % 2 == 0
        return x if is_special else x * 2


def test_a_size_that_takes_another_branch_is_never_computed():
    function = hloc.compile(Branching(), torch.ones(3), dynamic_shapes=[{0: BATCH}])
    assert function(torch.ones(2)).tolist() == [2, 2]
    with pytest.raises(ValueError, match="input"):
        function(torch.ones(1))
    for size in (BATCH, Dim.AUTO):
        with pytest.raises(hloc.Error, match="% 2"):
            hloc.compile(Branching(), torch.ones(4, 2), dynamic_shapes=[{0: size}])
