"""The content of a text column whose values seldom repeat."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._data.columns import TEXT
from ..._data.pool import Pool
from ..._data.tables import Table
from ..._typing import Array

_LEAST_SINGLE_SHARE = 0.05
_LEAST_SINGLE_ROWS = 10
_MOST_ROWS = 10_000
_MOST_TOKENS = 1000
_LEAST_TEXTS_WITH_TOKEN = 3
_WORD, _DIGIT = re.compile(r"[^\W\d_]{2,}"), re.compile(r"\d")


def single_share(table: Table, j: int) -> float:
    """The share of a text column's values that occur once, or 0 if that is small.

    Counts of categories say nothing of those values, so their content must.
    """
    if table.kinds[j] != TEXT or j not in table.levels:
        return 0.0
    sizes = np.bincount(table.column(j).known_codes())
    singles = np.count_nonzero(sizes == 1)
    if singles < max(_LEAST_SINGLE_ROWS, _LEAST_SINGLE_SHARE * sizes.sum()):
        return 0.0
    return float(singles / sizes.sum())


def words_of(text: str) -> list[str]:
    """Its runs of two or more letters."""
    return _WORD.findall(text)


def characters_of(text: str) -> str:
    """With all digits as one character, or every counter would drift."""
    return _DIGIT.sub("0", text)


class Tokens(NamedTuple):
    """Words or characters, and which distinct texts have each."""

    names: list[str]  # the last row of `in_text` is for all tokens without a name
    in_text: Any  # a sparse 0/1 matrix of shape (tokens + 1, texts)


class TextContent:
    """The length, words and characters of some rows of a text column."""

    def __init__(self, codes: Array, levels: Array) -> None:
        used, self.codes = np.unique(codes, return_inverse=True)
        is_missing = np.isnan(used)
        texts = levels[used[~is_missing].astype(np.intp)].tolist()
        texts += [""] * np.count_nonzero(is_missing)
        self.lengths = np.where(is_missing, np.nan, list(map(len, texts)))[self.codes]
        self.words = _find_tokens(texts, words_of)
        self.characters = _find_tokens(texts, characters_of)

    def counts(self, tokens: Tokens, rows: Array) -> Array:
        """How many of some rows have each named token."""
        sizes = np.bincount(self.codes[rows], minlength=tokens.in_text.shape[1])
        return (tokens.in_text @ sizes)[:-1]


def pooled_content(pool: Pool, j: int) -> tuple[TextContent, list[Array]]:
    """The content of enough rows to measure shares, and each sample's rows in it."""
    sides = [side[:: -(-len(side) // _MOST_ROWS)] for side in pool.sides]
    rows = np.concatenate(sides)
    content = TextContent(pool.rows.values[rows, j], pool.rows.levels[j])
    return content, np.split(np.arange(len(rows)), [len(sides[0])])


def _find_tokens(texts: list[str], split: Callable[[str], Iterable[str]]) -> Tokens:
    found = [set(split(text)) for text in texts]
    counts = Counter(token for tokens in found for token in tokens)
    common = [token for token in counts if counts[token] >= _LEAST_TEXTS_WITH_TOKEN]
    names = sorted(common, key=lambda token: (-counts[token], token))[:_MOST_TOKENS]
    position = {name: i for i, name in enumerate(names)}
    rows = [{position.get(token, len(names)) for token in tokens} for tokens in found]
    indices = np.fromiter((i for row in rows for i in row), dtype=np.intp)
    starts = np.cumsum([0, *map(len, rows)])
    matrix = np.ones(len(indices), np.float32), indices, starts
    return Tokens(names, sparse.csc_array(matrix, shape=(len(names) + 1, len(texts))))
