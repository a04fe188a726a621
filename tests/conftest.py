import numpy as np
import pytest
from hypothesis import settings
from sklearn.datasets import load_digits

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=25
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def halves():
    """The upper and lower halves of the digits, of centred ranks 31 and 30."""
    pixels = load_digits().data
    return pixels[:, :32], pixels[:, 32:]


@pytest.fixture
def digit():
    return load_digits().target
