"""What keeps the rows of successive batches: a dict of arrays, a file or a sample."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.lib import format as npy

from ..._typing import Array
from ._options import Key

# Windows takes these for devices, in any case and with any extension.
_RESERVED = re.compile(r"(aux|con|nul|prn|com\d|lpt\d)\.", re.IGNORECASE)


class ActivationDict(dict[Any, Any]):
    """A dict that says whether each input's first token was left out."""

    skipped_first_token = False

    def __repr__(self) -> str:
        note = "  # without each input's first token" * self.skipped_first_token
        plain = {k: dict(v) if isinstance(v, dict) else v for k, v in self.items()}
        return repr(plain) + note

    def __reduce__(self) -> tuple[Any, ...]:
        # Stored activations open without this package.
        return dict, (dict(self),)


def nested(found: Mapping[Key, Array], skipped_first_token: bool) -> ActivationDict:
    """By layer, or by model and then by layer."""

    def empty() -> ActivationDict:
        made = ActivationDict()
        made.skipped_first_token = skipped_first_token
        return made

    result = empty()
    for (*model, layer), rows in found.items():
        (result.setdefault(model[0], empty()) if model else result)[layer] = rows
    return result


class GrowingFile:
    """A .npy file. Its header has room for any number of rows."""

    def __init__(self, folder: Any, names: tuple[Any, ...]) -> None:
        name = "+".join(quote(str(one), safe="#") for one in names) + ".npy"
        if _RESERVED.match(name):
            name = f"%{ord(name[0]):X}{name[1:]}"
        self.path = Path(folder) / name
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self.path.touch(exist_ok=False)
        except FileExistsError:
            # An estimator may still hold the old file by reference.
            raise ValueError(
                f"memmap_dir already has {self.path.name}. Use a new folder, or delete "
                "the old files."
            ) from None
        self._n_rows = 0

    def append(self, rows: Array) -> None:
        """Add rows like the earlier ones."""
        self._n_rows += len(rows)
        shape = self._n_rows, rows.shape[1]
        with self.path.open("r+b") as file:
            header = npy.header_data_from_array_1_0(rows)
            npy.write_array_header_1_0(file, header | {"shape": shape})
            file.seek(0, 2)
            rows.tofile(file)

    def finished(self) -> Array:
        """The whole array, mapped for reading."""
        return np.load(self.path, mmap_mode="r")


class RowSample:
    """A uniform sample of all rows: those with the least random keys, in their order.

    Samples with one seed, which are offered equally many rows, keep the same ones.
    """

    def __init__(self, size: int, seed: int) -> None:
        self._size, self._rng = size, np.random.default_rng(seed)
        self._keys = np.empty(0)
        self.arrays: list[Array] = []
        self.n_offered = 0

    def add(self, *arrays: Array) -> None:
        """Offer the rows of another batch, in one array or in several that align."""
        keys = self._rng.random(len(arrays[0]))
        self.n_offered += len(keys)
        if len(self._keys) == self._size:
            entering = keys < self._keys.max()
            if not entering.any():
                return
            keys, arrays = keys[entering], tuple(one[entering] for one in arrays)
        if self.arrays:
            keys = np.concatenate([self._keys, keys])
            arrays = tuple(map(np.concatenate, zip(self.arrays, arrays, strict=True)))
        kept = np.sort(np.argsort(keys)[: self._size])
        self._keys, self.arrays = keys[kept], [one[kept] for one in arrays]
