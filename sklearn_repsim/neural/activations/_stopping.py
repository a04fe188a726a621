"""Where a run can end, since no later module tells anything of the layers."""

from collections.abc import Callable
from typing import Any

from torch import nn

from ._axes import FIRST, declared_batch_axis, declared_channel_axis
from ._feeding import count_inputs, fed_to, resized
from ._hooks import Hooks, attempting
from ._models import forward_parameters, must_finish
from ._options import Options
from ._pooling import takes_mask
from ._survey import Stop, Survey

_FEW_INPUTS = 4  # if they are all, the search would take as long as it saves


def find_stop(options: Options, batch: Any, *, is_first: bool) -> Stop | None:
    """From a whole run on two inputs. None means that each run must go to its end."""
    model, layers = options.model, options.layers
    # What follows the model in a user's `forward` may have effects of its own.
    if options.forward is not None or not options.may_run_again or must_finish(model):
        return None
    if any(layer.module is model for layer in layers):
        return None
    events: list[Stop] = []
    survey = None
    with attempting(), Hooks() as hooks:
        batch = fed_to(model, batch, options.device)
        if is_first and count_inputs(batch) <= _FEW_INPUTS:
            return None
        hooks.before(model.modules(), lambda part, *_: events.append(Stop(part, True)))
        hooks.after(model.modules(), lambda part, *_: events.append(Stop(part, False)))
        trial = Survey(options, resized(batch, 2))
        trial.run()
        survey = trial
    wanted = [Stop(layer.module, layer.is_input) for layer in layers]
    # One that ran twice or never may run any number of times for another batch.
    if survey is None or any(events.count(one) != 1 for one in wanted):
        return None
    last = max(map(events.index, wanted))

    def first(shows: Callable[[nn.Module], Any], start: int = 0) -> int:
        ends = (i for i in range(start, len(events) - 1) if not events[i].is_before)
        return next((i for i in ends if shows(events[i].module)), 0)

    # Later modules may be the first to show the axes or the padding.
    needed = [last, first(lambda part: declared_batch_axis(part) == 1)]
    if any(map(takes_mask, options.poolings)):
        needed.append(first(_takes_a_mask))
        has_maps = any(len(one.shape) > 3 for one in survey.shapes.outputs.values())
        if has_maps or any(declared_channel_axis(m) == FIRST for m in model.modules()):
            needed.append(first(declared_channel_axis, last + 1))
    return events[max(needed)]


def _takes_a_mask(part: nn.Module) -> bool:
    return any(name.endswith("mask") for name in forward_parameters(part))
