"""Hooks that are on a model only for a while, and the runs that need them."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import nn

from ._models import never_compiled

# Hooks belong to the model, so two threads would each record the other's batch.
HOOK_LOCK = threading.RLock()

Modules = nn.Module | Iterable[nn.Module]


class Hooks(ExitStack):
    """A context at whose end the hooks that were added to it are removed."""

    def before(self, modules: Modules, hook: Callable[..., Any]) -> None:
        """Call ``hook(module, args, kwargs)`` before one module, or each of several."""
        register = partial(nn.Module.register_forward_pre_hook, with_kwargs=True)
        self._add(register, modules, hook)

    def after(
        self, modules: Modules, hook: Callable[..., Any], *, prepend: bool = False
    ) -> None:
        """Call ``hook(module, args, output)`` after one module, or each of several."""
        register = partial(nn.Module.register_forward_hook, prepend=prepend)
        self._add(register, modules, hook)

    def _add(self, register: Any, modules: Modules, hook: Callable[..., Any]) -> None:
        # A scripted module disables its own methods for this, but runs the hooks if
        # Python calls it.
        for module in [modules] if isinstance(modules, nn.Module) else modules:
            self.enter_context(register(module, never_compiled(hook)))


@contextmanager
def attempting() -> Iterator[None]:
    """For an extra run, which ends quietly at an error and keeps the random state."""
    # A model may need one size, which is no fault of the user's.
    with HOOK_LOCK, suppress(Exception), torch.random.fork_rng([]):
        yield
