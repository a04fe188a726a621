"""How far the outputs moved."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from scipy.special import expit, rel_entr
from scipy.stats import entropy
from sklearn.datasets import load_iris
from sklearn.neural_network import MLPClassifier
from torch import nn

from sklearn_repsim import compare_models
from sklearn_repsim.neural.comparison._intervals import Ratios
from tests.neural.comparison.models import (
    LanguageModel,
    compare,
    disturb,
    divergences,
    logits_by_input,
    mean_divergence,
)


def test_logits_give_the_divergence_and_the_flips_without_padding(base, other, tokens):
    disturb(other, 0.1)
    result = compare(base, other, tokens, batch_size=7)
    before, after = (np.vstack(logits_by_input(m, tokens)) for m in (base, other))
    assert result.kl_divergence == pytest.approx(
        mean_divergence(base, other, tokens), 1e-4
    )
    assert result.flip_rate == np.mean(before.argmax(1) != after.argmax(1)) > 0
    assert (result.outputs, result.output_error) == ("logits", None)
    assert (result.n_inputs, result.n_positions) == (40, len(before))


@pytest.mark.parametrize("size", [1e-4, 100])
def test_the_divergence_holds_for_tiny_and_huge_changes(base, other, tokens, size):
    disturb(other.head, size)
    expected = mean_divergence(base, other, tokens)
    assert compare(base, other, tokens).kl_divergence == pytest.approx(expected, 0.01)


def test_values_give_the_relative_error(base, other, tokens):
    disturb(other, 0.1)
    result = compare(base, other, tokens, outputs="values")
    before, after = (np.vstack(logits_by_input(m, tokens)) for m in (base, other))
    expected = np.linalg.norm(after - before) / np.linalg.norm(before)
    assert result.output_error == pytest.approx(expected, 1e-4)
    assert (
        result.kl_divergence is result.flip_rate is result.changed_predictions is None
    )


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_the_relative_error_holds_at_any_scale(scale):
    base = nn.Sequential(nn.Linear(3, 3, bias=False))
    other = deepcopy(base)
    other[0].weight.data *= 1.5
    result = compare(base, other, scale * torch.randn(30, 3))
    assert result.output_error == pytest.approx(0.5, 1e-5)


def test_what_forward_returns_is_the_output(base, other, tokens):
    disturb(other, 0.1)
    named = compare(base, other, tokens, forward=lambda m, b: m(**b)["logits"])
    assert named.kl_divergence == compare(base, other, tokens).kl_divergence
    other.blocks, other.embed = deepcopy(base.blocks), deepcopy(base.embed)
    hidden = compare(base, other, tokens, forward=lambda m, b: m(**b)["hidden"])
    assert hidden.output_error == 0


def test_the_outputs_at_virtual_tokens_do_not_count(base, other, tokens):
    class Prompt(nn.Module):
        def forward(self, hidden):
            return torch.cat([torch.ones(len(hidden), 3, 12), hidden], 1)

    other.dropout = Prompt()
    result = compare(base, other, tokens)
    p = base.eval()(**tokens)["logits"].softmax(2).detach()
    q = other(**tokens)["logits"][:, 3:].softmax(2).detach()
    expected = entropy(p, q, axis=2)[tokens["attention_mask"] == 1].mean()
    assert result.kl_divergence == pytest.approx(expected, 1e-4)


def test_outputs_that_no_mask_fits_are_said_to_count_whole(base, other, tokens):
    result = compare(base, other, tokens, forward=lambda m, b: m(**b)["logits"][:, 1:])
    assert "all of their positions count" in result.notes[0]


@pytest.mark.parametrize("given", ["pad_id", "lengths"])
def test_padding_may_be_given_as_for_the_activations(base, other, tokens, given):
    disturb(other, 0.1)
    padding = {"pad_id": 0, "lengths": tokens["attention_mask"].sum(1)}
    result = compare(
        base, other, tokens["input_ids"], batch_size=7, **{given: padding[given]}
    )
    assert result.kl_divergence == pytest.approx(
        mean_divergence(base, other, tokens), 1e-4
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_mlp_classifier_gives_logits(n_classes):
    X, y = load_iris(return_X_y=True)
    base, other = (
        MLPClassifier((5, 5), max_iter=20, random_state=seed).fit(X, y % n_classes)
        for seed in (0, 1)
    )
    result = compare(base, other, X)
    expected = entropy(base.predict_proba(X), other.predict_proba(X), axis=1).mean()
    assert result.kl_divergence == pytest.approx(expected)
    assert result.flip_rate == np.mean(base.predict(X) != other.predict(X))


def test_a_single_logit_is_the_log_odds_of_two_classes():
    base, other = (nn.Sequential(nn.Linear(3, 1)) for _ in range(2))
    X = torch.randn(300, 3)
    p, q = (expit(model(X).detach().numpy()) for model in (base, other))
    expected = np.mean(rel_entr(p, q) + rel_entr(1 - p, 1 - q))
    for method in "swap", "gradient":
        result = compare(base, other, X, outputs="logits", method=method)
        assert result.kl_divergence == pytest.approx(expected, 1e-4)
        assert result.effects["0"] == pytest.approx(expected, 0.2)


def test_the_classes_of_an_image_are_on_its_second_axis():
    base, other = (nn.Sequential(nn.Conv2d(1, 3, 1)) for _ in range(2))
    images = torch.randn(9, 1, 4, 5)
    p, q = (model(images).softmax(1).detach() for model in (base, other))
    result = compare(base, other, images, outputs="logits")
    assert result.kl_divergence == pytest.approx(entropy(p, q, axis=1).mean(), 1e-4)


def test_classes_that_both_models_rule_out_add_nothing(base, other, tokens):
    disturb(other.blocks, 0.1)
    base.head.bias.data[:5] = other.head.bias.data[:5] = -torch.inf
    result = compare(base, other, tokens, "blocks.*")
    assert result.kl_divergence == pytest.approx(
        mean_divergence(base, other, tokens), 1e-3
    )


@pytest.mark.parametrize("method", ["swap", "gradient"])
def test_nan_in_the_other_model_is_an_infinite_change(base, other, tokens, method):
    other.head.weight.data[0, 0] = torch.nan
    result = compare(base, other, tokens, method=method)
    assert (result.kl_divergence, result.flip_rate) == (np.inf, 1)
    assert next(iter(result.effects.items())) == ("head", np.inf)
    assert "infinite for 40 inputs" in result.verdict
    with pytest.raises(ValueError, match="base gives NaN"):
        compare(other, base, tokens, method=method)


def test_a_block_that_overflows_is_named(base, other, tokens):
    other.blocks[2].down.bias.data[0] = torch.inf
    result = compare(base, other, tokens)
    assert "The effect is infinite for blocks.2." in result.verdict
    distances = [one.distance for one in result.layers.distances]
    assert distances == [0, 0, None, None]


def test_a_copy_has_not_changed(base, other, tokens):
    result = compare(base, other, tokens, confidence_level=0.95)
    assert (result.kl_divergence, result.flip_rate, result.explained) == (0, 0, None)
    assert result.effects == {f"blocks.{i}": 0 for i in range(4)}
    assert len(result.most_changed_inputs()) == 0
    assert result.verdict.startswith("The outputs are the same on 40 inputs.")
    assert 0 < result.intervals["flip_rate"][1] < 0.1  # unseen inputs may still flip


def test_noise_that_both_models_draw_is_no_change(tokens):
    class Noisy(LanguageModel):
        def forward(self, input_ids, attention_mask):
            logits = super().forward(input_ids)["logits"]
            return logits + torch.randn_like(logits)

    base = Noisy()
    assert compare(base, deepcopy(base), tokens).output_error == 0


def test_the_inputs_that_changed_most_are_named(base, other, tokens):
    tokens["input_ids"][tokens["input_ids"] == 7] = 8
    tokens["input_ids"][[3, 21], 2] = 7
    other.embed.weight.data[7] *= -3
    result = compare(base, other, tokens, batch_size=16)
    assert sorted(result.most_changed_inputs()) == [3, 21]
    expected = [one.mean() for one in divergences(base, other, tokens)]
    assert result.input_changes == pytest.approx(expected, 1e-4)
    before, after = (logits_by_input(m, tokens)[21][2].argmax() for m in (base, other))
    assert result.changed_predictions[21].tolist() == [2, before, after]


def test_intervals_cover_the_truth_where_an_inputs_positions_go_together(rng):
    n_covered = np.zeros(2)
    for _ in range(400):
        sizes = rng.integers(5, 50, 60).astype(float)
        ratios = Ratios(sizes, np.arange(60), 0.9)
        low, high = ratios.interval(sizes * rng.gamma(2, 0.5, 60))
        n_covered[0] += low < 1 < high
        flips = rng.binomial(sizes.astype(int), rng.beta(0.5, 9.5, 60)).astype(float)
        low, high = ratios.rate_interval(flips)
        n_covered[1] += low < 0.05 < high
    assert n_covered / 400 == pytest.approx(0.9, abs=0.04)


def test_copies_of_inputs_in_one_group_do_not_narrow_an_interval(base, other, tokens):
    disturb(other, 0.1)
    repeated = {key: value.repeat(4, 1) for key, value in tokens.items()}
    options = {"confidence_level": 0.9, "n_folds": 2}
    once = compare(base, other, tokens, **options)
    grouped = compare(base, other, repeated, groups=np.arange(160) % 40, **options)
    low, high = once.intervals["kl_divergence"]
    assert low < once.kl_divergence < high
    assert grouped.intervals["kl_divergence"] == pytest.approx((low, high), 1e-4)
    with pytest.raises(ValueError, match="3 labels for 40 inputs"):
        compare(base, other, tokens, groups=[1, 2, 3])


def test_a_figure_that_rounds_up_to_ten_has_no_stray_point():
    base, other = (torch.nn.Linear(2, 2, bias=False) for _ in range(2))
    other.weight.data = 1.0997 * base.weight.data
    result = compare_models(base, other, torch.randn(50, 2), outputs="values")
    assert "moved by 10% [10%, 10%]" in repr(result)
