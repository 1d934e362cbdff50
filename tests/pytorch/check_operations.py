"""Single ops and layers against PyTorch and autograd, at zeros, ties and other kinks too."""

import hloc
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)
INDEX = torch.tensor([[0, 2, 2, 1], [1, 0, 1, 1]])
OTHER = torch.randn(3, 4)
KINKS = torch.tensor([[0.0, 0, 0, 0], [-3, 3, 3, 6], [-1, 1, 0.5, -30]])

AT_KINKS = {
    "abs": torch.abs,
    "norm": lambda x: (x.norm(dim=1), x[0].norm(), torch.linalg.matrix_norm(x[:1])),
    "other norms": lambda x: [torch.linalg.vector_norm(x, order, 1) for order in (0, 1, 3, torch.inf)],
    "normalize": lambda x: F.normalize(x, eps=1e-3),
    "std": lambda x: (x.std(1), (x + 0.1)[:, :3].std(1), torch.std_mean(x, 1, correction=0), x.var(), x.var(0, False)),
    "cosine_similarity": lambda x: F.cosine_similarity(x, OTHER, eps=1e-3),
    "l1_loss": lambda x: F.l1_loss(x, KINKS),
    "smooth losses": lambda x: F.smooth_l1_loss(x, KINKS) + F.huber_loss(x, KINKS - 1) + F.mse_loss(x, OTHER),
    "distances": lambda x: (torch.cdist(x, KINKS), torch.dist(x, KINKS), F.pairwise_distance(x, KINKS)),
    "clamp": lambda x: (x.clamp(-1, 3), x.clamp_min(0), x.clamp(max=OTHER), x.clamp(min=torch.zeros(4))),
    "maximum": lambda x: (torch.maximum(x, torch.zeros(4)), torch.min(x, x.flip(0))),
    "max": lambda x: (x.max(1), x.min(0, keepdim=True), x.max(), x.amax(1), x.argmax(1)),
    "relu": lambda x: (F.relu(x), F.relu6(x), F.hardtanh(x), F.leaky_relu(x), F.threshold(x, 0.5, 2)),
    "prelu": lambda x: F.prelu(x, torch.tensor([0.2])),
    "hard": lambda x: (F.hardswish(x), F.hardsigmoid(x)),
    "shrink": lambda x: (F.hardshrink(x), F.softshrink(x), F.softsign(x)),
    "elu": lambda x: (F.elu(x, 2), F.selu(x), F.celu(x, 2)),
    "smooth": lambda x: (
        F.softplus(x * 9),
        F.logsigmoid(x),
        F.silu(x),
        F.mish(x),
        F.gelu(x),
        F.gelu(x, approximate="tanh"),
    ),
    "logits": lambda x: F.binary_cross_entropy_with_logits(x, OTHER.sigmoid(), pos_weight=torch.ones(4) * 2),
    "probabilities": lambda x: F.binary_cross_entropy(x.sigmoid(), OTHER.sigmoid(), reduction="none"),
    "pow": lambda x: (x**2, x**3, x.abs() ** 1.5, 2**x, x.abs() ** OTHER.abs().add(1)),
    "products": lambda x: (x.prod(1), x.cumprod(1)),
    "sort": lambda x: (x.sort(stable=True, descending=True), x.sort(dim=0, stable=True)),
    "ranks": lambda x: (x.cummax(1), x.cummin(0), x.median(), F.pdist(x), torch.searchsorted(KINKS[1], x, right=True)),
    "pools": lambda x: (F.max_pool2d(x[None], 2, 1, return_indices=True), F.adaptive_max_pool2d(x[None], (2, 3))),
}

ARITHMETIC = {
    "functions": lambda x: [f(x.sigmoid()) for f in (torch.log, torch.erfinv, torch.acos, torch.rsqrt, torch.lgamma)],
    "rounding": lambda x: (
        x.round(),
        x.detach() // 0.3,
        x % 0.3,
        x.fmod(0.3),
        x.div(0.3, rounding_mode="trunc"),
        x.sign(),
    ),
    "integers": lambda x: ((x * 9).long() // 2, (x * 9).int() / 2, (x > 0).sum(), (x * 9).long() > 0.5, INDEX << 1),
    "types": lambda x: (x.double() * 0.1, (x.bfloat16() * 3).float(), x * INDEX[0], x.to(torch.bool), 1 - x),
    "softmax": lambda x: (x.softmax(0), x.log_softmax(1), x.logsumexp(1), x.cumsum(1), x.logcumsumexp(0)),
    "cross_entropy": lambda x: F.cross_entropy(x, torch.tensor([1, -100, 3]), OTHER[0].abs(), label_smoothing=0.1),
    "more losses": lambda x: (F.kl_div(x, OTHER.softmax(1), reduction="sum"), F.triplet_margin_loss(x, OTHER, KINKS)),
    "matmul": lambda x: (x @ x.T, x @ x[0], x[0] @ x[1], torch.einsum("ij,kj,kl->il", x, x, x), x[0].outer(x[1])),
    "addmm": lambda x: torch.addmm(x[:, 0], x, OTHER.T, beta=0.5, alpha=2),
    "topk": lambda x: (x.topk(2), x.topk(2, 0, largest=False), x.argsort(), x.median(1), x.kthvalue(2, 0)),
    "logic": lambda x: ((x > 0).all(1), (x > 0).any(), torch.where((x > 0) & ~(x > 1), x, 0.5), x.nan_to_num()),
    "fft": lambda x: (torch.fft.irfft(torch.fft.rfft(x) * 2), torch.fft.fft2(x, norm="ortho").abs()),
    "solve": lambda x: (torch.linalg.solve(x @ x.T + torch.eye(3), x), torch.linalg.inv(x @ x.T + torch.eye(3))),
    "cond": lambda x: torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x * x, (x,)),
}


def assigned(x):
    y = x.clone()
    y[1, ::2] = x[0, :2] * 2
    y[y > 1] = 0.5
    y[:, INDEX[0, :2]] += 1
    y.diagonal().mul_(3)
    return y


INDEXING = {
    "views": lambda x: (x.T.reshape(2, 6), x[None].expand(2, -1, -1), x[1:, -3::2], x[-1], x[:, None].squeeze()),
    "joins": lambda x: (torch.cat([x, x.long()]), torch.stack(x.unbind(1)), x.chunk(3, 1), x.repeat(2, 1, 2)),
    "moves": lambda x: (x.roll(1, 1), x.flip(0), x.tril(), x.unfold(1, 2, 1), x.repeat_interleave(2, 0), x.diag()),
    "pads": lambda x: [F.pad(x[None], (1, 2, 0, 1), mode) for mode in ("constant", "reflect", "replicate", "circular")],
    "index": lambda x: (
        x[INDEX],
        x[:, INDEX[0]],
        x[INDEX[0], -INDEX[1]],
        x.index_select(1, INDEX[0]),
        x.gather(0, INDEX),
    ),
    "assignment": assigned,
    "scatter": lambda x: (x.scatter_add(0, INDEX, x[:2]), x.scatter(0, INDEX[:1], 2.0), x.index_add(1, INDEX[0], x)),
    "scatter_reduce": lambda x: [
        x.scatter_reduce(0, INDEX, x[1:] * 2, how, include_self=False) for how in ("mean", "amax")
    ],
    "masks": lambda x: (x.masked_fill(x > 0, 2), x.masked_scatter(OTHER > 0, x * 2), F.one_hot(x.argmax(1), 4)),
    "embedding": lambda x: (F.embedding(INDEX, x, padding_idx=1), F.embedding(INDEX, x, scale_grad_by_freq=True)),
    "bags": lambda x: [F.embedding_bag(INDEX, x, mode=mode, padding_idx=2) for mode in ("sum", "mean")],
    "ranges": lambda x: x + torch.arange(0, 1, 0.25) + torch.linspace(0, 1, 4) + torch.eye(3, 4) + x.new_ones(4),
}

WEIGHT = torch.randn(4, 2, 3, 2)
IMAGES = {
    "conv": lambda x: F.conv2d(x, WEIGHT, WEIGHT[:, 0, 0, 0], (2, 1), (1, 2), (1, 2), 2),
    "same": lambda x: (F.conv2d(x[:, :2], WEIGHT[..., :1], padding="same"), F.conv1d(x[0, :, :2], WEIGHT[..., 0])),
    "transposed": lambda x: F.conv_transpose2d(x, WEIGHT, None, 2, 1, (1, 0), 2, (1, 2)),
    "max_pool": lambda x: (
        F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        F.max_pool1d(x[0], 2, dilation=2),
        F.max_pool3d(x, 2),
    ),
    "avg_pool": lambda x: [F.avg_pool2d(x, 3, 2, 1, ceil, count) for ceil in (True, False) for count in (True, False)],
    "adaptive": lambda x: [F.adaptive_avg_pool2d(x, size) for size in (1, (3, 3), (9, 2))],
    "norms": lambda x: (
        F.group_norm(x, 2, OTHER[0], OTHER[1]),
        F.instance_norm(x),
        F.layer_norm(x, (7, 6)),
        F.rms_norm(x, (6,)),
    ),
    "batch_norm": lambda x: (F.batch_norm(x, None, None, training=True), F.batch_norm(x, OTHER[0], OTHER[1].abs())),
    "resize": lambda x: [F.interpolate(x, (9, 4), mode=mode) for mode in ("nearest", "bilinear", "bicubic")],
    "patches": lambda x: (F.pixel_shuffle(x, 2), F.fold(F.unfold(x, 2), (7, 6), 2), F.glu(x)),
    "grid_sample": lambda x: F.grid_sample(x, x[..., :2].tanh(), align_corners=False),
    "attention": lambda x: F.scaled_dot_product_attention(x, x[:, :2], x[:, 2:], is_causal=True, enable_gqa=True),
    "masked attention": lambda x: F.scaled_dot_product_attention(x, x, x, torch.ones(7, 7).tril(-1).bool(), scale=0.3),
}


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale):
        ctx.scale = scale
        return x.view_as(x)

    @staticmethod
    def backward(ctx, cotangent):
        return -ctx.scale * cotangent, None


class Rounded(torch.autograd.Function):
    @staticmethod
    def forward(x, y):
        return (x * y).round()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(inputs[1], output)

    @staticmethod
    def backward(ctx, cotangent):
        y, output = ctx.saved_tensors
        return cotangent * y.cos(), cotangent * output


reverse = Reversed.apply


def without_gradient(mode):
    def function(x):
        with mode():
            scale = (x * 2).relu_().T.T
            with torch.autocast("cpu", enabled=False):
                shift = x.sin()
        return x * scale.clone() + shift.clone()

    return function


def with_gradient_again(x):
    with torch.no_grad():
        scale = x.cos()
        with torch.enable_grad():
            shift = x.sin()
    return x * scale + shift


def written_after_detach(x):
    y = x * 2
    seen = y.detach()
    y.add_(x)
    return seen + y


AUTOGRAD = {
    "detach": lambda x: (x * x.detach(), x + (x.round() - x).detach(), x.detach()[0] * x, (x * 2).detach_() * x),
    "detached result": lambda x: (x * 2, x.detach(), x.detach().split(2)[1] * x[0]),
    "data": lambda x: x * x.data,
    "no_grad": without_gradient(torch.no_grad),
    "inference_mode": without_gradient(torch.inference_mode),
    "enable_grad": with_gradient_again,
    "written after detach": written_after_detach,
    "item": lambda x: x * x[0, 0].item(),
    "Function": lambda x: reverse(x * x, 2.0) + Rounded.apply(x, x[0] * 3),
    "checkpoint": lambda x: [checkpoint(torch.sin, x, use_reentrant=how) for how in (True, False)],
}


def recurrent(layer, *shape):
    layer.requires_grad_(False)
    return lambda x: layer(x.reshape(*shape, 2))


CELLS = nn.LSTMCell(4, 2), nn.GRUCell(4, 2)
RECURRENT = {
    "lstm": recurrent(nn.LSTM(2, 5, 2, bidirectional=True, proj_size=3, batch_first=True), 2, 3),
    "gru": recurrent(nn.GRU(2, 3, 2, bias=False), 3, 2),
    "rnn": recurrent(nn.RNN(2, 3, nonlinearity="relu", bidirectional=True), 6),
    "cells": lambda x: [cell(x) for cell in CELLS],
}


class Cases(nn.Module):
    """Many cases in one compilation, each on an input of its own."""

    def __init__(self, cases):
        super().__init__()
        self.cases = cases

    def forward(self, inputs):
        return {name: tree_leaves(case(inputs[name])) for name, case in self.cases.items()}


GROUPS = {
    "kinks": (AT_KINKS, KINKS),
    "arithmetic": (ARITHMETIC, torch.randn(3, 4)),
    "indexing": (INDEXING, torch.randn(3, 4)),
    "images": (IMAGES, torch.randn(2, 4, 7, 6)),
    "autograd": (AUTOGRAD, torch.randn(3, 4)),
    "recurrent": (RECURRENT, torch.randn(3, 4)),
}


@pytest.mark.parametrize("group", GROUPS)
def test_values_and_gradients(group):
    cases, x = GROUPS[group]
    model, inputs = Cases(cases), {name: x.clone().requires_grad_() for name in cases}
    expected = model(inputs)
    floats = [one for one in tree_leaves(expected) if one.is_floating_point()]
    seeds = [torch.randn_like(one) for one in floats]
    total = sum((one * seed).sum() for one, seed in zip(floats, seeds))
    (total + 0 * sum(inputs.values()).sum()).backward()
    results, gradients = hloc.compile(model, inputs, vjp=0)(inputs, seeds)

    def agree(got, wanted):
        wanted = wanted.detach().numpy()
        return (got.dtype, got.shape) == (wanted.dtype, wanted.shape) and np.allclose(got, wanted, 1e-3, 1e-4)

    pairs = {name: zip(results[name], expected[name], strict=True) for name in cases}
    wrong = {f"{name} {at}": pair for name in cases for at, pair in enumerate(pairs[name]) if not agree(*pair)}
    slopes = {f"gradient of {name}": (gradients[name], inputs[name].grad) for name in cases}
    wrong |= {name: pair for name, pair in slopes.items() if not agree(*pair)}
    assert not wrong, "\n".join(f"{name}: {got} for {wanted}" for name, (got, wanted) in wrong.items())
