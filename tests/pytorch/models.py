"""The models that the PyTorch and ONNX checks share."""

import torch
import torchvision
import transformers
from torch import nn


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
