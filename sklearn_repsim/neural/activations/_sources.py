"""Which of a model's inputs each tensor was computed from, and how they were joined."""

from collections.abc import Iterable
from typing import Any
from weakref import WeakValueDictionary

from torch import Tensor
from torch.overrides import TorchFunctionMode

from ._outputs import plain_tensors

# These read only the dtype, device or shape of their other arguments.
_UNARY = "to", "type_as", "expand_as", "view_as", "reshape_as"
_JOINING = "cat", "concat", "concatenate"
# These pair their operands position by position.
_ALIGNING = "add", "add_", "sub", "mul", *_JOINING


class SourceTracer(TorchFunctionMode):
    """While it is entered, each result has the sources of all of its operands."""

    def __init__(self) -> None:
        super().__init__()
        self._tensors: dict[str, WeakValueDictionary[int, Tensor]] = {}
        # For operations that aligned two sequences: the operands' sources, and their
        # shared (inputs, tokens).
        self.alignments: set[tuple[frozenset[frozenset[str]], tuple[int, ...]]] = set()
        # The numbers of tokens where some of no source were put before a sequence.
        self.prefixes: set[tuple[int, int]] = set()

    def mark(self, tensors: Iterable[Tensor], source: str) -> None:
        """Note that some tensors come from a source."""
        marked = self._tensors.setdefault(source, WeakValueDictionary())
        marked.update({id(tensor): tensor for tensor in tensors})

    def forget(self) -> None:
        """Drop all marks."""
        self._tensors.clear()

    def sources(self, value: Any) -> set[str]:
        """The sources of the tensors in a value."""
        keys = [id(tensor) for tensor in plain_tensors(value)]
        return {
            source
            for source, marked in self._tensors.items()
            if any(key in marked for key in keys)
        }

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = function(*args, **kwargs or {})
        name = getattr(function, "__name__", "")
        if self._tensors:
            if name in _ALIGNING:
                self._note_alignment([*plain_tensors(args), result])
            if name in _JOINING:
                self._note_prefix(plain_tensors(args), result)
            written = args[0] if name == "__setitem__" else result
            for source in self.sources(args[:1] if name in _UNARY else [args, kwargs]):
                self.mark(plain_tensors(written), source)
        return result

    def _note_alignment(self, tensors: list[Any]) -> None:
        sequences = [
            one for one in tensors if isinstance(one, Tensor) and one.ndim == 3
        ]
        if len(sequences) < 3 or any(one.is_nested for one in sequences):
            return
        shapes = {tuple(one.shape[:2]) for one in sequences}
        if len(shapes) == 1:
            sources = frozenset(frozenset(self.sources(one)) for one in sequences)
            self.alignments.add((sources, shapes.pop()))

    def _note_prefix(self, parts: list[Tensor], joined: Tensor) -> None:
        if (
            joined.ndim == 3
            and self.sources(parts[-1:])
            and not self.sources(parts[:-1])
        ):
            self.prefixes.add(
                (joined.shape[1] - parts[-1].shape[1], parts[-1].shape[1])
            )
