"""CSV, Parquet and Excel files, read as pandas reads them. What it would misread is mended, or refused by name."""

import csv
import gzip
import os
import warnings
import zipfile
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from leakguard.core.archives import refuse_bomb
from leakguard.core.errors import LeakguardError, require
from leakguard.core.files import shown
from leakguard.core.text import counted, listed
from leakguard.timeline import numbers
from leakguard.timeline.cells import cells
from leakguard.timeline.frames import PandasTable
from leakguard.timeline.header import TOP, Header, find_header, separator
from leakguard.timeline.times import looks_like_times


def read_table(path: str | os.PathLike[str]) -> PandasTable:
    """The rows of a local file, in its order. Times in a CSV stay text."""
    name, notes = shown(path), list[str]()
    if not os.path.isfile(path):
        raise LeakguardError(f"{name}: {'a folder, not a table' if os.path.isdir(path) else 'no such file'}")
    if not os.path.getsize(path):
        raise LeakguardError(f"{name} is empty")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("error", pd.errors.ParserWarning)  # it warns where it drops fields
            frame = _READERS[file_format(path)](os.path.abspath(path), notes)
    except LeakguardError:
        raise
    except Exception as error:  # each reader's libraries have errors of their own
        cause = " ".join(str(error).removeprefix("Error tokenizing data. C error:").split())[:300].rstrip(".")
        raise LeakguardError(
            f"cannot read {name}: {cause}. Save it as Parquet, or as UTF-8 CSV with one header and rows of one length."
        ) from error
    if not len(frame):
        raise LeakguardError(f"{name} has no rows")
    return PandasTable(frame, name, notes)


def file_format(path: str | os.PathLike[str]) -> str:
    with open(path, "rb") as file:
        start = file.read(4)
    if start == b"PAR1" or os.fspath(path).lower().endswith((".parquet", ".pq")):
        return "parquet"
    return "excel" if start == b"PK\x03\x04" else "text"


def _read_parquet(path: str, _: list[str]) -> Any:
    require("pyarrow", "audit")
    with open(path, "rb") as file:  # by name, a folder such as year=2024 would add a column
        return pd.read_parquet(file)


def _read_workbook(path: str, notes: list[str]) -> Any:
    require("openpyxl", "audit")
    with zipfile.ZipFile(path) as archive:
        refuse_bomb(archive, path)
    with open(path, "rb") as file, pd.ExcelFile(file, engine="openpyxl") as book:
        if others := book.sheet_names[1:]:
            notes.append(f"Only the first sheet was read, not {listed(others)}.")
        top = book.parse(header=None, nrows=TOP, dtype=str, na_filter=False)
        skipped = _skipped(find_header(top.fillna("#N/A").to_numpy().tolist()), notes)
        return _tidied(book.parse(skiprows=skipped), notes, lambda: book.parse(skiprows=skipped, dtype=str))


def _read_text(path: str, notes: list[str]) -> Any:
    opener: Any = gzip.open if path.lower().endswith(".gz") else open
    with opener(path, "rt", encoding="utf-8-sig") as file:
        top = list(islice(file, TOP))
        mark = separator(top)
        skipped = _skipped(find_header(list(csv.reader(top, delimiter=mark, skipinitialspace=True))), notes)

        def read(**how: Any) -> Any:
            file.seek(0)
            return pd.read_csv(
                file, sep=mark, skiprows=skipped, skipinitialspace=True, index_col=False, low_memory=False, **how
            )

        frame = read()
        _refuse_swallowed_rows(frame, mark)
        return _tidied(frame, notes, lambda: read(dtype=str), mark != ",")


_READERS = {"parquet": _read_parquet, "excel": _read_workbook, "text": _read_text}


def _skipped(header: Header, notes: list[str]) -> list[int]:
    if header.row:
        notes.append(f"The header was taken from line {header.row + 1}.")
    if header.units:
        notes.append(f"{counted(len(header.units), 'row')} of words below the header was left out, as units.")
    return [*range(header.row), *header.units]


def _texts(frame: Any) -> list[Any]:
    return [name for name, column in frame.items() if pd.api.types.infer_dtype(column).startswith(("string", "mixed"))]


def _refuse_swallowed_rows(frame: Any, mark: str) -> None:
    """A quote that is never closed makes one cell of the rows up to the next."""
    for name in _texts(frame):
        for row, cell in frame[name][frame[name].str.contains("\n", regex=False, na=False)].items():
            if any(line.count(mark) == frame.shape[1] - 1 > 1 for line in cell.split("\n")[1:-1]):
                raise ValueError(f"in row {row + 1}, a quote in '{name}' is not closed, and hides the rows below")


def _tidied(frame: Any, notes: list[str], as_text: Callable[[], Any], other_separator: bool = False) -> Any:
    """Without padding and comments, and with numbers in either spelling. `as_text` reads the file again."""
    frame = frame.rename(columns=_unpadded)
    for name in _texts(frame):
        frame[name] = _stripped(frame[name])
    kept = ~_padding(frame)
    if not kept.all():
        notes.append(f"Empty rows and comments were left out: {(~kept).sum():,}.")
        frame = frame[kept].infer_objects()
    unnamed = [name for name in frame if str(name).startswith("Unnamed: ") and frame[name].isna().all()]
    frame = frame.drop(columns=unnamed)
    _read_numbers(frame, as_text, other_separator)
    if not kept.all():  # the empty rows made floats of whole numbers
        whole = [name for name in frame.select_dtypes("float") if frame[name].abs().lt(2**53).all()]
        frame = frame.astype({name: "int64" for name in whole if frame[name].mod(1).eq(0).all()})
    return frame.reset_index(drop=True)


def _unpadded(name: Any) -> Any:
    return name.strip() if isinstance(name, str) else name


def _stripped(column: Any) -> Any:
    text = column if pd.api.types.infer_dtype(column) == "string" else column.map(str, na_action="ignore")
    text = text.str.strip()
    return text.mask(text == "")


def _padding(frame: Any) -> Any:
    """Comments, and empty rows. In a table with no times, an empty row between others is a gap, and stays."""
    if frame.shape[1] < 2:
        return np.zeros(len(frame), bool)
    first, alone = frame.iloc[:, 0], frame.iloc[:, 1:].isna().all(axis=1).to_numpy()
    empty, comments = alone & first.isna().to_numpy(), alone.copy()
    comments[alone] = [str(cell).startswith("#") for cell in first[alone]]
    if empty.any() and not any(_tells_time(column[~alone]) for _, column in frame.items()):
        full = ~(empty | comments)
        empty &= (np.cumsum(full) == 0) | (np.cumsum(full[::-1])[::-1] == 0)
    return empty | comments


def _tells_time(column: Any) -> bool:
    counts = column.dtype.kind in "iuf" and column.is_unique and column.is_monotonic_increasing
    return bool(counts or column.dtype.kind == "M" or looks_like_times(cells(column)))


def _read_numbers(frame: Any, as_text: Callable[[], Any], other_separator: bool) -> None:
    """A column that reads with either decimal mark takes that of the others."""
    texts = {name: frame[name] for name in _texts(frame) if numbers.looks_like_numbers(cells(frame[name]))}
    marks = {name: numbers.decimal_marks(text) for name, text in texts.items()}
    floats = {name: _may_be_thousands(column.dropna()) for name, column in frame.select_dtypes("float").items()}
    floats = {name: doubt for name, doubt in floats.items() if frame[name].mod(1).gt(0).any()}
    if any(floats.values()) and (other_separator or {","} in marks.values()):
        again = as_text().rename(columns=_unpadded).loc[frame.index]
        for name in filter(floats.get, floats):
            texts[name] = _stripped(again[name])
            marks[name] = numbers.decimal_marks(texts[name])
    usual = set().union(*(own for own in marks.values() if len(own) == 1), () if all(floats.values()) else ".")
    for name, text in texts.items():
        own = marks[name] if len(marks[name]) < 2 else usual
        if len(own) == 1 or (marks[name] and not text.str.contains("[.,]", na=False).any()):
            frame[name] = numbers.as_numbers(text, next(iter(own), "."))


def _may_be_thousands(column: Any) -> bool:
    size = column.abs()
    return bool(((size == 0) | size.between(1, 1000)).all() and np.allclose(size, size.round(3), 0, 1e-9))
