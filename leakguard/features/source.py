"""The user's function and table, loaded, and the table in the library that the function wants."""

import inspect
import os
import re
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import pandas as pd

from leakguard import tables, usercode
from leakguard.errors import LeakguardError
from leakguard.features.frames import PandasTable, PolarsTable, Table, is_polars
from leakguard.files import shown
from leakguard.report import Span


class Pipeline(NamedTuple):
    call: Callable[[Any], Any]
    name: str
    span: Span
    wants: str | None  # "pandas", "polars" or "lazy", if an annotation says so


def load_pipeline(function: Callable[[Any], Any] | str) -> Pipeline:
    call = usercode.load(function) if isinstance(function, str) else function
    name = function if isinstance(function, str) else getattr(call, "__name__", type(call).__name__)
    if not callable(call):
        raise LeakguardError(f"{name} is not a function; name one that takes a table and returns a table")
    inner = inspect.unwrap(getattr(call, "func", call))
    span = Span(name.rpartition(":")[0] or name)
    if code := getattr(inner, "__code__", None):
        span = Span(shown(code.co_filename), None, code.co_firstlineno, 1, code.co_firstlineno)
    return Pipeline(call, name, span, _annotated_library(call, getattr(inner, "__globals__", {})))


def _annotated_library(call: Callable[[Any], Any], names: dict[str, Any]) -> str | None:
    """Annotations may be text whose names were never imported, so they are read and not evaluated."""
    try:
        signature = inspect.signature(call)
    except (TypeError, ValueError):
        return None
    first = [parameter.annotation for parameter in signature.parameters.values()][:1]
    for annotation in (*first, signature.return_annotation):
        words = re.findall(r"\w+", str(annotation))
        words += [part for word in words if word in names for part in _home(names[word])]
        if {"pandas", "pd"} & set(words):
            return "pandas"
        if {"polars", "pl"} & set(words):
            return "lazy" if "LazyFrame" in words and annotation in first else "polars"
    return None


def _home(thing: object) -> list[str]:
    return f"{getattr(thing, '__module__', '')}.{getattr(thing, '__name__', '')}".split(".")


def load_table(table: Any, wants: str | None) -> tuple[Table, tables.Table | None]:
    """The table, and the file that it came from, if any."""
    file = tables.read_table(table) if isinstance(table, str | os.PathLike) else None
    try:
        return _converted(file or table, wants), file
    except ImportError as error:
        raise LeakguardError(f"cannot make the kind of table that the function is annotated for: {error}") from error


def _converted(table: Any, wants: str | None) -> Table:
    polars = import_module("polars") if wants in ("polars", "lazy") else None
    if isinstance(table, tables.Table):
        table = table.to_polars() if polars else table.to_pandas()
    if isinstance(table, pd.DataFrame):
        if not polars:
            return PandasTable(table)
        table = polars.from_pandas(table)
    if not is_polars(table) or not hasattr(table, "lazy"):
        raise LeakguardError(f"the table must be a pandas or polars DataFrame or a path, not {type(table).__name__}")
    frame = table.lazy().collect()
    if wants == "pandas":
        return PandasTable(frame.to_pandas())
    return PolarsTable(frame, lazy=wants == "lazy" or (wants is None and hasattr(table, "collect")))


def misread_numbers(file: tables.Table, table: Table) -> list[str]:
    """For each column of numbers that the function got as text, the first cell that made it so."""
    causes = []
    for name, values in table.sheet.columns.items():
        if values.dtype.kind != "O" or name not in file.columns:
            continue
        first = str(next(filter(None, values), ""))
        if re.fullmatch(r"\W*\d[\d\s.,']*\W*", first) or file.kind(name) == "number":
            try:
                file.numbers(name)
            except LeakguardError as error:
                causes.append(f"'{name}' was passed as text, since {error}.")
    return causes
