"""Models and inputs."""

import pytest
import torch
from torch import nn


@pytest.fixture
def mlp():
    return nn.Sequential(
        nn.Linear(3, 5), nn.ReLU(inplace=True), nn.Dropout(), nn.Linear(5, 2)
    )


@pytest.fixture
def X():
    return torch.randn(23, 3)


@pytest.fixture
def tokens():
    lengths = torch.randint(1, 6, (11, 1))
    return {
        "input_ids": torch.randint(9, (11, 6)),
        "attention_mask": (torch.arange(6) < lengths).long(),
    }
