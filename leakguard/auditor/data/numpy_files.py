"""`.npy` and `.npz` files. Nothing is unpickled, and a large `.npy` is never held whole."""

import math
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from tokenize import TokenError

import numpy as np

from leakguard.auditor.data.windows import Rows
from leakguard.core.archives import DAMAGED, refuse_bomb
from leakguard.core.arrays import Array
from leakguard.core.errors import LeakguardError
from leakguard.core.files import shown

_MAPPED_AT_ONCE = 2**27  # bytes


class StoredArray:
    """Reads rows as they are asked for. One lasting memory map would keep every page it had touched."""

    def __init__(self, path: str) -> None:
        with _reading(path):
            mapped = np.load(path, mmap_mode="r")
        self.path, self.shape, self.dtype, self.offset = path, mapped.shape, mapped.dtype, mapped.offset
        self.by_rows = mapped.flags.c_contiguous

    def __getitem__(self, rows: Array, /) -> Array:
        values = np.empty((len(rows), *self.shape[1:]), self.dtype)
        with _reading(self.path), open(self.path, "rb") as file:
            if self.by_rows:
                for row, window in zip(rows, values.reshape(len(rows), -1), strict=True):
                    file.seek(self.offset + int(row) * window.nbytes)
                    file.readinto(window.data)
                return values
            cells, table = math.prod(self.shape[1:]), values.T.reshape(-1, len(rows))
            column = self.shape[0] * self.dtype.itemsize
            for start in range(0, cells, width := max(1, _MAPPED_AT_ONCE // column)):
                shape = (min(width, cells - start), self.shape[0])
                table[start : start + width] = np.memmap(file, self.dtype, "r", self.offset + start * column, shape)[
                    :, rows
                ]
            return np.ascontiguousarray(table.reshape(values.T.shape).T)


class Archive(Mapping[str, Rows]):
    """An `.npz`. Only the arrays that are asked for are unpacked."""

    def __init__(self, path: str) -> None:
        with _reading(path), zipfile.ZipFile(path) as archive:
            refuse_bomb(archive, path)
            self.names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        self.path = path

    def __getitem__(self, name: str) -> Rows:
        if name not in self.names:
            raise KeyError(name)
        with _reading(self.path, f"'{name}' in "), np.load(self.path) as archive:
            return np.asarray(archive[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def read(path: str) -> Rows | Archive:
    if not os.path.isfile(path):
        raise LeakguardError(f"{shown(path)}: {'a folder, not data' if os.path.isdir(path) else 'no such file'}")
    with _reading(path), open(path, "rb") as file:
        start = file.read(6)
    if start.startswith(b"PK") and not path.endswith((".pt", ".pth", ".xlsx")):
        return Archive(path)
    if start == b"\x93NUMPY":
        return StoredArray(path)
    raise LeakguardError(
        f"{shown(path)} is {'not data that leakguard reads' if start else 'empty'}; "
        "--data takes .npz, .npy, CSV, Parquet, Excel or file.py:function"
    )


@contextmanager
def _reading(path: str, part: str = "") -> Iterator[None]:
    try:
        yield
    except (*DAMAGED, MemoryError, TokenError, SyntaxError) as error:
        cause = f"it is damaged or cut short ({error})"
        if "object" in str(error).lower():
            cause = "it is an object array, which can run code when loaded; save numbers, in windows of one length"
        raise LeakguardError(f"cannot read {part}{shown(path)}: {cause}") from error
