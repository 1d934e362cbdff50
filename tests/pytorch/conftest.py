import pytest
import torch


@pytest.fixture(autouse=True)
def seeded_in_empty_folder(in_empty_folder):
    torch.manual_seed(0)
