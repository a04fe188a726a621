"""What is counted of a column of free text, as a sample of its rows suggests."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np
from scipy.stats import entropy

from ..._data.columns import Column
from .._input.free_text import characters_of, words_of
from ._engines.queries import TextFeatures
from .counts import commonest

MOST_WORDS, _MOST_CHARACTERS = 24, 40
_LONGEST_WORD = 24
_MOST_OFFSET = 64
_VARIED_ENOUGH = 0.7  # of the largest entropy

_PLAIN = TextFeatures(folds_accents=True)


def count_texts(sample: Column) -> Counter[str]:
    """The rows of each text."""
    if sample.levels is None:
        return Counter()
    return Counter(sample.levels[sample.known_codes()].tolist())


def choose_tokens(texts: Counter[str], min_frequency: int) -> tuple[str, ...]:
    """The commonest words, and then characters. No rare one is stored."""

    def chosen(split: Callable[[str], Iterable[str]], most: int) -> dict[str, int]:
        rows: Counter[str] = Counter()
        for text, count in texts.items():
            rows.update(dict.fromkeys(split(_PLAIN.folded(text)), count))
        usable = (
            one for one in rows if len(one) <= _LONGEST_WORD and one.isprintable()
        )
        return commonest({k: rows[k] for k in usable if rows[k] >= min_frequency}, most)

    return *chosen(words_of, MOST_WORDS), *chosen(characters_of, _MOST_CHARACTERS)


def choose_offset(texts: Counter[str]) -> int:
    """The last place where two characters vary, and so show a value that is stuck.

    A counter's earlier digits vary too, but not evenly within a batch.
    """
    folded = list(map(_PLAIN.folded, texts))
    longest = min(_MOST_OFFSET, max(map(len, folded)))
    entropies = [
        entropy(list(Counter(text[-2 - offset :][:2] for text in folded).values()))
        for offset in range(max(1, longest - 1))
    ]
    return int(np.argmax(entropies >= _VARIED_ENOUGH * np.max(entropies)))


def patterns_of(tokens: tuple[str, ...]) -> tuple[str, ...]:
    """One for each token, and then one for any other character."""
    if not tokens:
        return ()
    known = _escaped("0" + "".join(token for token in tokens if len(token) == 1))
    return *map(_escaped, tokens), f"[^{known}]"


def _escaped(text: str) -> str:
    """In hexadecimal, since engines differ in what else a backslash may precede."""
    return re.sub(r"[ -/:-@\[-`{-~]", lambda mark: f"\\x{ord(mark[0]):02x}", text)
