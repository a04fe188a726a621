"""A skorch callback that takes the noise of single steps out of the weights."""

from typing import Any

import torch
from skorch.callbacks import Callback


class EpochAveraging(Callback):
    """Validate and keep each epoch's mean weights, and train on from its last ones."""

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        self.last_: list[torch.Tensor] = []

    @torch.no_grad()
    def on_epoch_begin(self, net: Any, **kwargs: Any) -> None:
        self.weights_ = [w for w in net.module_.parameters() if w.requires_grad]
        for weight, last in zip(self.weights_, self.last_, strict=False):
            weight.copy_(last)
        self.sums_: list[torch.Tensor] = []
        self.count_ = 0

    @torch.no_grad()
    def on_batch_end(self, net: Any, training: bool = False, **kwargs: Any) -> None:
        if training:
            # Not before now: lazy layers have no shape until their first step.
            self.sums_ = self.sums_ or list(map(torch.zeros_like, self.weights_))
            for total, weight in zip(self.sums_, self.weights_, strict=True):
                total.add_(weight)
            self.count_ += 1

    def on_batch_begin(self, net: Any, training: bool = False, **kwargs: Any) -> None:
        if not training:
            self._use_mean()

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        self._use_mean()

    @torch.no_grad()
    def _use_mean(self) -> None:
        if self.count_:
            self.last_ = [weight.clone() for weight in self.weights_]
            for weight, total in zip(self.weights_, self.sums_, strict=True):
                weight.copy_(total / self.count_)
            self.count_ = 0
