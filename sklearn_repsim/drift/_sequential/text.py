"""Free text as a few numbers, since nearly all of its values are new."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self
from unicodedata import normalize
from zlib import crc32

import numpy as np

from ..._arguments import draw_seed
from ..._data.columns import Column
from ..._state import Stored
from ..._typing import Array
from .._input.free_text import characters_of, words_of
from .bins import keyed_hash

_N_BUCKETS = 8
# The change that each measure shows.
TEXT_MEASURES = (
    "text length",
    *["words"] * (_N_BUCKETS + 1),
    *["characters"] * (_N_BUCKETS + 1),
    "repeated values",
)
_SPLITTERS = words_of, characters_of


@dataclass(frozen=True, eq=False)
class Vocabulary(Stored):
    """How many rows of the reference have each word, and each character."""

    counts: tuple[dict[int, int], ...]  # by the `keyed_hash` of each
    key: int
    n_measures: int = len(TEXT_MEASURES)  # the first so many are watched

    @classmethod
    def _migrate(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        key = draw_seed(None)
        return {"counts": _hashed(state["counts"], key), "key": key, "n_measures": 19}

    @classmethod
    def of(cls, column: Column, key: int) -> Self:
        """That of a column of text."""
        texts = _texts(column)
        rows = column.known_codes()
        counts = (
            Counter(token for i in rows for token in set(split(texts[i])))
            for split in _SPLITTERS
        )
        return cls(_hashed(counts, key), key)

    def measure(self, column: Column, is_reference: bool = False) -> Array:
        """Each row's length, its shares of words and of characters, and its hash.

        The shares are of those in each hashed bucket, and of those that are new. To a
        row of the reference, one is new if no other row has it. The hash is evenly
        spread unless a text is stuck.
        """
        column = column.as_categories()
        measures = np.zeros((len(texts := _texts(column)), len(TEXT_MEASURES)))
        hashed = cache(partial(keyed_hash, key=self.key))
        for row, text in zip(measures, texts, strict=True):
            row[0], row[-1] = len(text), crc32(text.encode(errors="replace"))
            for k, shares in enumerate(np.split(row[1:-1], len(_SPLITTERS))):
                tokens = _SPLITTERS[k](text)
                for token, count in Counter(tokens).items():
                    bucket = crc32(token.encode(errors="replace")) % _N_BUCKETS
                    shares[bucket] += count
                    if self.counts[k].get(hashed(token), 0) <= is_reference:
                        shares[-1] += count
                shares /= max(1, len(tokens))
        return np.column_stack(
            [column.looked_up(one) for one in measures.T[: self.n_measures]]
        )


def _hashed(counts: Iterable[dict[str, int]], key: int) -> tuple[dict[int, int], ...]:
    return tuple({keyed_hash(k, key): n for k, n in one.items()} for one in counts)


def _texts(column: Column) -> list[str]:
    assert column.levels is not None
    return [normalize("NFC", text) for text in column.levels]
