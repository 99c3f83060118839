"""pandas and polars behind one face: a table that gives edited copies of itself, and results as plain columns."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from leakguard.errors import LeakguardError
from leakguard.features.cells import Array, Columns, cells


class Edit(NamedTuple):
    """New cells for some rows of a column: numbers, or the cells of donor rows, or with neither, missing ones."""

    column: str
    rows: Array
    numbers: Array | None = None
    donors: Array | None = None
    as_float: bool = False


class Sheet(NamedTuple):
    """A table or a result. `levels` and `index` are those of a pandas index."""

    columns: Columns
    levels: Columns
    length: int
    index: Any = None

    @property
    def fields(self) -> Columns:
        return self.levels | self.columns

    def copy(self) -> "Sheet":
        """One that a later run of the function cannot overwrite."""
        return self._replace(columns={name: values.copy() for name, values in self.columns.items()})


class PandasTable:
    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.sheet = read(frame)
        self.numbered = frame.index.equals(pd.RangeIndex(len(frame)))

    def copy(self, rows: Array, edits: Sequence[Edit] = ()) -> Any:
        """These rows, edited, sharing nothing with the original. An index that counted from 0 still does."""
        frame = self.frame.copy(deep=False) if edits else self.frame
        places = {name: place for place, name in enumerate(self.sheet.columns)}
        for edit in edits:
            frame.isetitem(places[edit.column], self._edited(frame.iloc[:, places[edit.column]], edit))
        is_head = len(rows) == rows[-1] + 1 and (np.diff(rows) == 1).all()
        frame = frame.iloc[: len(rows)].copy() if is_head else frame.take(rows)  # a slice keeps an index's `freq`
        if self.numbered:
            frame.index = pd.RangeIndex(len(rows), name=frame.index.name)
        return frame

    def later(self, name: str, by: Any) -> Any:
        """A copy in which every time in this column or index is later."""
        frame = self.frame.copy()
        if name in self.sheet.columns:
            place = list(self.sheet.columns).index(name)
            frame.isetitem(place, frame.iloc[:, place] + by)
        else:
            frame.index += by
        return frame

    @staticmethod
    def _edited(column: Any, edit: Edit) -> Any:
        values = (column.astype("float64") if edit.as_float else column).array.copy()
        if edit.numbers is not None:
            values[edit.rows] = edit.numbers
            return values
        donors = np.arange(len(values))
        donors[edit.rows] = -1 if edit.donors is None else edit.donors
        return pd.Series(
            values.take(donors, allow_fill=True), column.index, None if edit.donors is None else column.dtype
        )


class PolarsTable:
    numbered = False

    def __init__(self, frame: Any, lazy: bool) -> None:
        self.frame = frame
        self.lazy = lazy
        self.sheet = read(frame)

    def copy(self, rows: Array, edits: Sequence[Edit] = ()) -> Any:
        frame = self.frame.with_columns(self._edited(self.frame[edit.column], edit) for edit in edits)
        return self._handed(frame[rows])

    def later(self, name: str, by: Any) -> Any:
        return self._handed(self.frame.with_columns(self.frame[name] + by))

    def _handed(self, frame: Any) -> Any:
        return frame.lazy() if self.lazy else frame

    @staticmethod
    def _edited(column: Any, edit: Edit) -> Any:
        polars = sys.modules["polars"]
        if edit.numbers is not None:
            column = column.cast(polars.Float64) if edit.as_float else column
            column = column.append(polars.Series(edit.numbers).cast(column.dtype))
            donors = np.arange(len(column) - len(edit.rows))
            donors[edit.rows] = len(donors) + np.arange(len(edit.rows))
            return column.gather(donors)
        return column.gather(polars.Series(np.arange(len(column))).scatter(edit.rows, edit.donors))


Table: TypeAlias = PandasTable | PolarsTable


def is_polars(thing: object) -> bool:
    return any(kind.__module__.startswith("polars.") for kind in type(thing).__mro__)


def read(result: Any) -> Sheet:
    """A frame, a series, an array, a dict of columns, or a tuple such as `(X, y)`."""
    if isinstance(result, tuple) and result:
        parts = [read(part) for part in result]
        if len({part.length for part in parts}) > 1:
            raise LeakguardError("returned tables of different lengths; return one table, before any split")
        return parts[0]._replace(columns=_named(pair for part in parts for pair in part.columns.items()))
    if is_polars(result):
        return _read_polars(result)
    if hasattr(type(result), "toarray"):  # a sparse matrix
        result = result.toarray()
    if isinstance(result, pd.Series):
        result = result.to_frame("feature" if result.name is None else result.name)
    elif isinstance(result, Mapping) and any(map(is_polars, result.values())):
        return _read_polars(sys.modules["polars"].DataFrame(result))
    elif isinstance(result, Mapping):
        result = pd.DataFrame(result)
    elif isinstance(result, np.ndarray | list) and np.ndim(result):
        sheet = read(pd.DataFrame(result if np.ndim(result) < 3 else np.reshape(result, (len(result), -1))))
        return Sheet(sheet.columns, {}, sheet.length)
    if not isinstance(result, pd.DataFrame):
        what = "nothing" if result is None else f"a {type(result).__name__}"
        raise LeakguardError(f"returned {what}; it must return a table of features, such as a DataFrame")
    index = result.index
    levels = _named(
        ("index" if name is None else name, cells(index.get_level_values(i))) for i, name in enumerate(index.names)
    )
    return Sheet(_named((name, cells(column)) for name, column in result.items()), levels, len(result), index)


def _read_polars(result: Any) -> Sheet:
    polars = sys.modules["polars"]
    if isinstance(result, polars.LazyFrame):
        result = result.collect()
    if isinstance(result, polars.Series):
        result = result.to_frame(result.name or "feature")
    if not isinstance(result, polars.DataFrame):
        raise LeakguardError(f"returned a polars {type(result).__name__}; it must return a DataFrame or a LazyFrame")
    columns = {
        column.name: cells(pd.Series(column.to_list(), dtype=object) if column.dtype.is_nested() else column.to_numpy())
        for column in result
    }
    return Sheet(columns, {}, result.height)


def _named(pairs: Iterable[tuple[Any, Array]]) -> Columns:
    """Names as text; a repeated one gains a number."""
    columns: Columns = {}
    for label, values in pairs:
        name = stem = "/".join(str(part) for part in label if part != "") if isinstance(label, tuple) else str(label)
        copies = 1
        while name in columns:
            copies += 1
            name = f"{stem} ({copies})"
        columns[name] = values
    return columns
