"""Compiles the loss of a MobileNetV3 with a new head, and the gradient for that head. The body stays frozen."""

import argparse

import hloc
import torch
import torchvision

CLASSES, BATCH, SIZE = 4, 8, 96

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--no-download", action="store_true", help="use a random body in place of ImageNet's")
is_pretrained = not parser.parse_args().no_download

torch.manual_seed(0)
model = torchvision.models.mobilenet_v3_small(weights="DEFAULT" if is_pretrained else None)
model.classifier = torch.nn.Sequential(torch.nn.LayerNorm(576), torch.nn.Linear(576, CLASSES))
images, labels = torch.rand(BATCH, 3, SIZE, SIZE), torch.zeros(BATCH, dtype=torch.int64)
if not is_pretrained:
    # Without statistics in its batch norms, a random body gives nearly the same features for every image.
    torch.optim.swa_utils.update_bn([images], model)

hloc.build(
    model.eval(),
    images,
    loss=torch.nn.functional.cross_entropy,
    labels=labels,
    train=["classifier"],
    output="libstep.a",
    name="step",
    header="step.h",
    state="head.bin",
)
