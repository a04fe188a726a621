"""Models and inputs."""

from copy import deepcopy

import pytest
import torch

from tests.neural.comparison.models import LanguageModel


@pytest.fixture
def base():
    return LanguageModel()


@pytest.fixture
def other(base):
    return deepcopy(base)


@pytest.fixture
def tokens():
    lengths = torch.randint(4, 10, (40, 1))
    mask = torch.arange(9) < lengths
    ids = torch.randint(1, 30, (40, 9)) * mask
    return {"input_ids": ids, "attention_mask": mask.long()}
