"""A first token whose activations are so large that they hide all others."""

from collections.abc import Iterator
from typing import Any

from torch import nn

from ._axes import FIRST, declared_channel_axis
from ._hooks import Hooks
from ._outputs import find_activations
from ._recording import Rows
from ._replay import Replay

# Its norm over the median of the other tokens' is 30 to 180 in the blocks of GPT-2,
# distilgpt2 and SmolLM2, and below 2 in those of BERT, RoBERTa, MiniLM and T5.
_MASSIVE_RATIO = 10
_LEAST_WIDTH = 8  # the norms of fewer features differ widely by chance


def has_massive_first_token(replay: Replay) -> bool:
    """Whether it is so in any block, for the longest input of a batch."""
    model, n_ids = replay.recording.options.model, replay.padding.n_ids
    if not replay.n_inputs:
        return False
    index = int(replay.n_padded.argmin())
    n_tokens = None if n_ids is None else n_ids - int(replay.n_padded[index])
    # After a convolution, the first row of an output may be a channel.
    may_be_signal = any(declared_channel_axis(one) == FIRST for one in model.modules())
    ratios = []

    def measure(module: nn.Module, args: Any, output: Any) -> None:
        found = find_activations(output, [], is_pooled=True)
        if found is None or found.values.ndim != 3 or 1 not in found.values.shape[:2]:
            return
        tokens = found.values.flatten(0, 1)
        if len(tokens) < 2 or tokens.shape[1] < _LEAST_WIDTH:
            return
        if len(tokens) == n_tokens or not may_be_signal:
            norms = tokens.cpu().double().norm(dim=1)
            if (usual := norms[1:].quantile(0.5)) > 0:
                ratios.append(float(norms[0] / usual))

    def watch(hooks: Hooks) -> None:
        hooks.after(_blocks(model), measure)

    replay.run([index], is_cut=True, watch=watch, layers=[])
    return any(ratio > _MASSIVE_RATIO for ratio in ratios)


def _blocks(module: nn.Module, is_inside: bool = False) -> Iterator[nn.Module]:
    """All modules but those inside the members of a ModuleList.

    There, even BERT has a large first token, which its block normalises away.
    """
    if not is_inside:
        yield module
    is_list = isinstance(module, nn.ModuleList)
    for child in module.children():
        if is_list:
            yield child
        yield from _blocks(child, is_inside or is_list)


def without_first_token(rows: Rows) -> Rows:
    """The rows of "tokens" or "token_mean" without it. Any others are kept."""
    if rows.positions is not None:
        later = rows.positions[:, 1] > 0
        return rows._replace(values=rows.values[later], positions=rows.positions[later])
    if rows.pooling != "token_mean":
        return rows
    if rows.later_mean is None:
        raise ValueError(
            "An input has a single token, so leaving out the first leaves nothing to "
            "average. Drop that input, start each text with a special token, or keep "
            "the first token with skip_first_token=False."
        )
    return rows._replace(values=rows.later_mean)
