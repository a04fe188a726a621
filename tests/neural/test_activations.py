"""Capturing activations, against the same layers run by hand."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from skorch import NeuralNetRegressor
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from sklearn_repsim import (
    ActivationExtractor,
    DriftDetector,
    DriftError,
    PairwiseRepresentationDistance,
    extract_activations,
    iter_activations,
)
from tests.cases import global_state


@pytest.fixture(autouse=True)
def _seeded():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield


def close(found, expected):
    np.testing.assert_allclose(found, expected.detach(), atol=1e-5)


@pytest.fixture
def mlp():
    return nn.Sequential(
        nn.Linear(3, 5), nn.ReLU(inplace=True), nn.Dropout(), nn.Linear(5, 2)
    )


@pytest.fixture
def X():
    return torch.randn(23, 3)


class Text(nn.Module):
    """Takes a dict, and has a layer that returns a tuple and one that is used twice."""

    def __init__(self):
        super().__init__()
        self.embed, self.squash = nn.Embedding(9, 4), nn.Tanh()
        self.blocks = nn.ModuleList([nn.GRU(4, 4, batch_first=True), nn.GRU(4, 4)])

    def forward(self, input_ids, attention_mask=None):
        hidden, _ = self.blocks[0](self.squash(self.embed(input_ids)))
        hidden, _ = self.blocks[1](self.squash(hidden).transpose(0, 1))
        return {"loss": hidden.sum(), "hidden": hidden.transpose(0, 1)}


@pytest.fixture
def tokens():
    lengths = torch.randint(1, 6, (11, 1))
    return {
        "input_ids": torch.randint(9, (11, 6)),
        "attention_mask": (torch.arange(6) < lengths).long(),
    }


@pytest.mark.parametrize(
    "feed",
    [
        lambda X: DataLoader(TensorDataset(X, X[:, 0]), 5),
        lambda X: TensorDataset(X),
        lambda X: iter(X.split(10)),
        lambda X: X.double().numpy(),
        lambda X: pd.DataFrame(X.numpy()),
        torch.Tensor.tolist,
    ],
)
def test_an_in_place_relu_and_a_short_last_batch_do_no_harm(feed, mlp, X):
    found = extract_activations(mlp, feed(X), ["3", nn.ReLU, "0"], batch_size=7)
    assert list(found) == ["0", "1", "3"]
    close(found["0"], mlp[0](X))
    close(found["3"], mlp[3](mlp[0](X).relu()))


def test_the_inputs_and_global_state_are_left_alone(X):
    kept, model = X.clone(), nn.Sequential(nn.ReLU(inplace=True))
    before = global_state()
    extract_activations(model, X)
    extract_activations(model, DataLoader(X))
    assert torch.equal(X, kept)
    assert global_state() == before


@pytest.mark.parametrize("fails", [False, True])
def test_hooks_are_removed_and_each_mode_restored(fails, mlp, X):
    mlp[0].eval()
    before = [one.training for one in mlp.modules()], pickle.dumps(mlp[1])
    if fails:
        with pytest.raises(RuntimeError):
            extract_activations(mlp, [X, X[:, :2]], "*")
    else:
        next(iter_activations(mlp, [X, X], "*"))
    assert ([one.training for one in mlp.modules()], pickle.dumps(mlp[1])) == before


@pytest.mark.parametrize(
    ("pooling", "reduce"),
    [
        ("token_mean", lambda v: v.mean(0)),
        ("first_token", lambda v: v[0]),
        ("last_token", lambda v: v[-1]),
    ],
)
def test_token_pooling_ignores_padding_on_either_side(pooling, reduce, tokens):
    model, (ids, mask) = Text(), tokens.values()
    unpadded = [row[kept > 0] for row, kept in zip(ids, mask, strict=True)]
    found = extract_activations(
        model, tokens | {"label": ids}, "blocks.*", pooling=pooling, batch_size=6
    )
    close(
        found["blocks.1"],
        torch.stack([reduce(model(r[None])["hidden"][0]) for r in unpadded]),
    )
    left = {key: part.flip(1) for key, part in tokens.items()}
    found = extract_activations(model, left, "embed", pooling=pooling)
    close(
        found["embed"], torch.stack([reduce(model.embed(r.flip(0))) for r in unpadded])
    )


def test_a_mask_is_found_in_a_custom_call_and_never_taken_for_targets(tokens):
    model, loader = Text(), DataLoader(TensorDataset(*tokens.values()), 4)
    expected = extract_activations(model, tokens, pooling="token_mean")["output"]
    found = extract_activations(
        model, loader, pooling="token_mean", forward=lambda m, b: m(*b)
    )
    np.testing.assert_allclose(found["output"], expected, atol=1e-6)
    with pytest.raises(ValueError, match="looks like an attention mask"):
        extract_activations(model, loader, pooling="token_mean")


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
def test_torchs_encoder_is_pooled_over_its_unpadded_tokens(tokens):
    layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
    model, src = nn.TransformerEncoder(layer, 2).eval(), torch.randn(11, 6, 4)
    batch = {"src": src, "src_key_padding_mask": tokens["attention_mask"] == 0}
    found = extract_activations(model, batch, "layers.*", pooling="token_mean")
    rows = zip(src, tokens["attention_mask"], strict=True)
    close(
        found["layers.1"],
        torch.stack([model(r[m > 0][None])[0].mean(0) for r, m in rows]),
    )


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(9, 4)

    def forward(self, input_ids, attention_mask=None, encoder_attention_mask=None):
        return self.embed(input_ids)


class Translator(nn.Module):
    """Hands its masks on as Hugging Face's encoder-decoders do."""

    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = Stack(), Stack()

    def forward(self, input_ids, attention_mask, decoder_attention_mask=None):
        self.encoder(input_ids, attention_mask)
        return self.decoder(input_ids, decoder_attention_mask, attention_mask)


def masked_mean(values, mask, scale=1):
    return scale * (values * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


@pytest.mark.parametrize("layer", ["encoder", "encoder.embed"])
def test_a_mask_is_found_when_forward_calls_a_part_of_the_model(layer, tokens):
    model, (ids, mask) = Translator(), tokens.values()
    found = extract_activations(
        model,
        [(ids, mask)],
        layer,
        pooling="token_mean",
        forward=lambda m, b: m.encoder(*b),
    )
    close(found[layer], masked_mean(model.encoder(ids), mask))


@pytest.mark.parametrize("is_padded", [False, True])
def test_a_decoder_is_pooled_with_its_own_mask(is_padded, tokens):
    model, (ids, mask) = Translator(), tokens.values()
    own = mask.flip(0) if is_padded else torch.ones_like(mask)
    batch = tokens | ({"decoder_attention_mask": own} if is_padded else {})
    found = extract_activations(model, batch, "*.embed", pooling="token_mean")
    close(found["encoder.embed"], masked_mean(model.encoder(ids), mask))
    close(found["decoder.embed"], masked_mean(model.decoder(ids), own))
    assert not any(m._forward_hooks or m._forward_pre_hooks for m in model.modules())


class MaskedMean(nn.Module):
    def forward(self, values, mask=None):
        return masked_mean(values, mask)


@pytest.mark.parametrize(
    "pooling", [partial(masked_mean, scale=1), MaskedMean(), MaskedMean().forward]
)
def test_any_callable_that_asks_for_the_mask_gets_it(pooling, tokens):
    model, (ids, mask) = Stack(), tokens.values()
    found = extract_activations(model, tokens, pooling=pooling)
    close(found["output"], masked_mean(model(ids), mask))


def test_a_built_in_function_can_pool(X):
    close(extract_activations(nn.Identity(), X, pooling=torch.tanh)["output"], X.tanh())


def test_each_model_may_have_its_own_pooling(tokens):
    model, (ids, mask) = Stack(), tokens.values()
    pooling = {"a": "first_token", "b": {"embed": "token_mean"}}
    found = extract_activations(
        {"a": model, "b": model}, tokens, "embed", pooling=pooling
    )
    close(found["a"]["embed"], model(ids)[:, 0])
    close(found["b"]["embed"], masked_mean(model(ids), mask))


def test_a_spatial_mean_takes_signals_and_refuses_tokens(tokens):
    model, signals = nn.Sequential(nn.Conv1d(1, 2, 3), nn.ReLU()), torch.randn(5, 1, 6)
    found = extract_activations(model, signals, "1", pooling="spatial_mean")
    close(found["1"], model(signals).mean(2))
    with pytest.raises(ValueError, match="Use 'token_mean'"):
        extract_activations(Stack(), tokens, pooling="spatial_mean")


def test_a_module_that_is_called_twice_gets_two_names(tokens):
    model = Text()
    found = extract_activations(model, tokens, "squash", pooling="flatten")
    first = model.embed(tokens["input_ids"]).tanh()
    close(found["squash"], first.flatten(1))
    close(found["squash#2"], model.blocks[0](first)[0].tanh().flatten(1))


def test_each_layer_may_have_its_own_pooling():
    model, images = (
        nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU()),
        torch.randn(5, 1, 6, 6),
    )
    pooling = {nn.ReLU: lambda out, mask: out.amax((2, 3)), "*": "spatial_mean"}
    found = extract_activations(model, images, "**", pooling=pooling)
    close(found["0"], model[0](images).mean((2, 3)))
    close(found["1"], model(images).amax((2, 3)))


def test_a_batch_axis_that_is_not_first_is_refused_until_it_is_given():
    model, batches = nn.Sequential(nn.Tanh()), [torch.randn(7, 3, 2)]
    found = extract_activations(model, batches, "0", pooling="token_mean", batch_axis=1)
    close(found["0"], batches[0].tanh().mean(0))
    inside = lambda model, batch: model[0](batch.transpose(0, 1))  # noqa: E731
    with pytest.raises(ValueError, match="Set batch_axis"):
        extract_activations(model, batches, "0", pooling="token_mean", forward=inside)


def test_a_shuffling_loader_needs_the_models_together(mlp, X):
    loader = DataLoader(X, 4, shuffle=True)
    with pytest.raises(ValueError, match="loader shuffles"):
        extract_activations(mlp, loader)
    found = extract_activations({"a": mlp, "b": mlp[:1]}, loader, {"a": "0", "b": None})
    pairwise = PairwiseRepresentationDistance()
    assert not pairwise.fit_transform(found).any()
    assert pairwise.names_.tolist() == ["a/0", "b/output"]


def test_memmaps_hold_the_rows_and_no_file_is_lost_or_left(mlp, X, tmp_path, capsys):
    with pytest.raises(RuntimeError):
        extract_activations(mlp, [X, X[:, :2]], "0", memmap_dir=tmp_path)
    assert not list(tmp_path.iterdir())
    found = extract_activations(
        {"../a": mlp}, X, "0", batch_size=2, memmap_dir=tmp_path, verbose=True
    )
    assert "12/12" in capsys.readouterr().err
    assert isinstance(found["../a"]["0"], np.memmap)
    with pytest.raises(ValueError, match="already has"):
        extract_activations({"../a": mlp}, X + 1, "0", memmap_dir=tmp_path)
    [path] = tmp_path.iterdir()
    close(np.load(path), mlp[0](X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layers": "embedd"}, "Near matches: 'embed'"),
        ({"layers": nn.Conv2d}, "matches no layer"),
        ({"layers": 3}, "layers must hold names"),
        ({"layers": "blocks"}, r"never called.*'blocks\.\*'"),
        ({"layers": "embed"}, r"shape \(11, 6, 4\).*'token_mean'"),
        ({"pooling": "mean"}, "pooling must be one of"),
        ({"pooling": {"fc": "flatten"}}, "matches none of layers"),
        ({"pooling": lambda out: out}, "must return a tensor"),
        ({"layers": {"a": "embed"}}, "model must be one too"),
        ({"loader": []}, "no batches"),
        ({"loader": ["some text"]}, "forward=lambda"),
        ({"loader": ["some text"]}, r"tokenizer\(texts"),
        ({"loader": {"input_ids": [[1, 2], [3]]}}, "padding=True"),
        ({"layers": "base_model_prefix.embed"}, "Near matches: 'embed'"),
        ({"model": "bert"}, "model must be a torch module"),
        (
            {"loader": [torch.ones(2, n).long() for n in (3, 4)], "pooling": "flatten"},
            "Pad all batches",
        ),
    ],
)
def test_bad_arguments_are_refused(options, message, tokens):
    with pytest.raises((TypeError, ValueError), match=message):
        extract_activations(**{"model": Text(), "loader": tokens} | options)


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
def test_an_mlps_last_hidden_layer_gives_its_predictions(activation, rng):
    X = pd.DataFrame(rng.normal(size=(40, 3)), columns=list("abc"))
    mlp = MLPRegressor(
        hidden_layer_sizes=(5, 4), activation=activation, tol=9, random_state=0
    ).fit(X, X["a"])
    found = extract_activations(mlp, X)
    assert list(found) == ["hidden_0", "hidden_1"]
    predictions = found["hidden_1"] @ mlp.coefs_[-1] + mlp.intercepts_[-1]
    np.testing.assert_allclose(predictions[:, 0], mlp.predict(X))
    frame = (
        clone(ActivationExtractor(mlp)).set_output(transform="pandas").fit_transform(X)
    )
    np.testing.assert_allclose(frame["hidden_1_3"], found["hidden_1"][:, 3])
    with pytest.raises(ValueError, match="feature names"):
        extract_activations(mlp, X[["c", "b", "a"]])


def test_a_cloned_pipeline_watches_a_skorch_nets_embeddings(mlp):
    X = torch.randn(200, 3).numpy()
    net = NeuralNetRegressor(mlp, max_epochs=1, verbose=0).fit(X, X[:, :2])
    watch = make_pipeline(
        ActivationExtractor(net, "1"), DriftDetector(on_drift="raise")
    )
    watch = pickle.loads(pickle.dumps(clone(watch).fit(X)))
    close(watch.transform(X), net.module_[:2](torch.tensor(X)))
    with pytest.raises(DriftError):
        watch.transform(X + 1)


@parametrize_with_checks([ActivationExtractor(nn.Sequential(nn.Tanh()))])
def test_scikit_learn_checks_pass(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


class OwnMask(nn.Module):
    """Makes its mask from the ids, in two dimensions or in four, causal as well."""

    def __init__(self, is_square):
        super().__init__()
        self.is_square, self.embed, self.mix = is_square, nn.Embedding(9, 4), Mixer()

    def forward(self, ids):
        mask = ids != 0
        if self.is_square:
            mask = mask[:, None, None] & torch.ones(3, 3, dtype=torch.bool).tril()
        return self.mix(self.embed(ids), attention_mask=mask)


class Mixer(nn.Module):
    def forward(self, tokens, attention_mask):
        return tokens


@pytest.mark.parametrize("is_square", [False, True])
def test_padding_that_pooling_cannot_skip_is_named(is_square):
    run = partial(extract_activations, OwnMask(is_square), pooling="token_mean")
    assert run(torch.tensor([[1, 2, 3], [4, 5, 6]]), "embed")["embed"].shape == (2, 4)
    with pytest.warns(UserWarning, match="does not reach 'embed'"):
        run(torch.tensor([[1, 2, 3], [4, 0, 0]]), "embed")
