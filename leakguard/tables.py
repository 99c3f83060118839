"""CSV and Parquet tables, read by DuckDB."""

import glob
import gzip
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from leakguard.errors import LeakguardError, require, suggestion
from leakguard.files import shown

SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".parquet", ".pq")
_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
_DATE_FORMATS = [
    f"{day}{clock}"
    for day in (
        *(pattern.replace("/", mark) for pattern in ("%m/%d/%y", "%d/%m/%y", "%m/%d/%Y", "%d/%m/%Y") for mark in "/.-"),
        "%d %b %Y",
        "%d-%b-%Y",
        "%b %d, %Y",
    )
    for clock in ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
]


def find_column(name: str, columns: Iterable[str], where: str) -> str:
    """The column of this name, in any letter case."""
    names = list(columns)
    if name in names:
        return name
    alike = [column for column in names if column.strip().casefold() == name.strip().casefold()]
    if len(alike) != 1:
        raise LeakguardError(f"{where} has no column '{name}'; {suggestion(name, alike or names)}")
    return alike[0]


class Table:
    """Rows in file order. Messages count them from 1, below the header."""

    def __init__(self, name: str, relation: Any) -> None:
        self.name = name
        self._relation = relation
        self.columns: list[str] = list(relation.columns)

    def __len__(self) -> int:
        return len(self._relation)

    def find(self, name: str) -> str:
        return find_column(name, self.columns, self.name)

    def kind(self, column: str) -> str:
        """One of "number", "time", "empty" and "text". A column is what most of it is, so that the rest is named."""
        quoted, stored = _quoted(column), self._type(column)
        known, numeric = self._one(f"count({quoted}), count(try_cast({quoted}::varchar as double))")
        if not known:
            return "empty"
        if stored.startswith(("DATE", "TIMESTAMP")):
            return "time"
        (times,) = self._one(f"count(try_cast({quoted}::varchar as timestamp))") if stored == "VARCHAR" else (0,)
        if 2 * times > known:
            return "time"
        return "number" if stored == "BOOLEAN" or 2 * numeric > known else "text"

    def values(self, column: str) -> NDArray[Any]:
        """The column as it was read; a masked array where cells are empty."""
        return self._fetch(_quoted(column))

    def numbers(self, column: str) -> NDArray[np.float64]:
        """The column as floats, with NaN for empty cells. Any other cell that is no number is an error."""
        quoted = _quoted(column)
        if self._type(column).startswith(("DATE", "TIME")):
            raise LeakguardError(f"{self.name}: column '{column}' holds times, where numbers are needed")
        self._refuse(column, f"try_cast({quoted} as double)", "a number; write plain numbers, as in -1234.5")
        return np.asarray(np.ma.filled(self._fetch(f"try_cast({quoted} as double)"), np.nan))

    def times(self, column: str) -> NDArray[Any]:
        """The column as datetime64 in UTC, or as floats where it counts steps."""
        if self.kind(column) == "number":
            times: NDArray[Any] = self.numbers(column)
        else:
            parsed = f"try_cast({_quoted(column)} as timestamptz)::timestamp"
            self._refuse(column, parsed, "a time that reads only one way; write times as in 2024-01-31 23:00")
            times = np.ma.filled(self._fetch(parsed).astype("datetime64[us]"), np.datetime64("NaT", "us"))
        if (empty := np.flatnonzero(np.isnan(times))).size:
            raise LeakguardError(f"{self.name}: row {empty[0] + 1} has no time in '{column}'; fill or drop the row")
        return times

    def to_pandas(self) -> Any:
        """As pandas reads a file: whole numbers with empty cells become floats."""
        require("pandas", "features")
        frame = self._relation.df()
        masked = [column for column in frame if str(frame[column].dtype).startswith(("Int", "UInt"))]
        return frame.astype(dict.fromkeys(masked, "float64"))

    def to_polars(self) -> Any:
        return require("polars", "features").DataFrame(self._relation)

    def _type(self, column: str) -> str:
        return str(self._relation.types[self.columns.index(column)])

    def _one(self, expressions: str) -> tuple[Any, ...]:
        return tuple(self._relation.aggregate(expressions).fetchall()[0])

    def _fetch(self, expression: str) -> NDArray[Any]:
        values: NDArray[Any] = self._relation.project(f"{expression} as v").fetchnumpy()["v"]
        return values

    def _refuse(self, column: str, parsed: str, wanted: str) -> None:
        unread = np.flatnonzero(self._fetch(f"{_quoted(column)} is not null and {parsed} is null"))
        if unread.size:
            value = str(self.values(column)[unread[0]])[:60]
            raise LeakguardError(
                f"{self.name}: row {unread[0] + 1} of '{column}' holds '{value}', which is not {wanted}"
            )


def read_table(path: str | os.PathLike[str]) -> Table:
    """Read a local CSV or Parquet file. Empty rows and unnamed empty columns are dropped."""
    name = shown(path)
    if not os.path.isfile(path):
        raise LeakguardError(f"{name}: {'a folder, not a table' if os.path.isdir(path) else 'no such file'}")
    duckdb = require("duckdb", "audit")
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    try:
        database.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
        with open(path, "rb") as file:
            start = file.read(4)
        if not start:
            raise LeakguardError(f"{name} is empty")
        if start == b"PAR1" or name.lower().endswith((".parquet", ".pq")):
            pattern = glob.escape(os.path.abspath(path))
            database.execute("create table t as from read_parquet(?, hive_partitioning = false)", [pattern])
        else:
            opener: Any = gzip.open if name.lower().endswith(".gz") else open
            with TemporaryDirectory() as folder, opener(path, "rt", encoding="utf-8-sig") as lines:
                copy = os.path.join(folder, "table.csv")  # DuckDB stops at mixed line ends and lines of spaces
                with open(copy, "w", encoding="utf-8") as file:
                    file.writelines("\n" if line.isspace() else line for line in _from_header(lines))
                _read_csv(database, glob.escape(copy))
    except (duckdb.Error, OSError, EOFError, UnicodeError) as error:
        cause = " ".join(re.split("Possible|The search space", str(error))[0].split())[:300].rstrip(".")
        raise LeakguardError(
            f"cannot read {name}: {cause}. Save it as Parquet, or as UTF-8 CSV with one header row."
        ) from error
    table = Table(name, database.table("t"))
    if not len(table):
        raise LeakguardError(f"{name} has no rows")
    return table


def _from_header(lines: Iterator[str]) -> Iterator[str]:
    """Without an export's title lines: the header is the fullest line above the first that holds a number."""
    top = list(islice(lines, 20))
    rows = [[text for cell in re.split("[,;\t|]", line) if (text := cell.strip(' "\n'))] for line in top]
    first = next((n for n, row in enumerate(rows) if any(re.match(r"[-+]?\.?\d", cell) for cell in row)), 0)
    return chain(top[max(range(first), key=lambda n: len(rows[n]), default=0) :], lines)


def from_frame(frame: Any) -> Table:
    """A pandas or polars frame. An index of times becomes a column."""
    if str(getattr(getattr(frame, "index", None), "dtype", "")).startswith("datetime"):
        frame = frame.reset_index()
    database = require("duckdb", "audit").connect(config={"autoinstall_known_extensions": False})
    database.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
    return Table("the table", database.register("t", frame).table("t"))


def _read_csv(database: Any, pattern: str) -> None:
    database.execute(
        "create table t as from read_csv(?, header = true, sample_size = -1, nullstr = ?, hive_partitioning = false,"
        " null_padding = false, auto_type_candidates = ['boolean', 'bigint', 'double', 'varchar'])",
        [pattern, _MISSING],
    )
    relation = database.table("t")
    columns = dict(zip(relation.columns, map(str, relation.types), strict=True))
    texts = [column for column, stored in columns.items() if stored == "VARCHAR"]
    for quoted in map(_quoted, texts):
        database.execute(
            f"update t set {quoted} = if(list_contains(?, trim({quoted})), null, trim({quoted}))", [_MISSING]
        )
    if len(columns) > 1:
        database.execute(f"delete from t where {' and '.join(f'{_quoted(c)} is null' for c in columns)}")
    for column in texts:
        quoted = _quoted(column)
        (first,) = database.execute(f"select any_value({quoted}) from t").fetchall()[0]
        if first is None and column.removeprefix("column").isdigit() and len(columns) > 1:
            database.execute(f"alter table t drop column {quoted}")
        elif first is not None and (parsed := _as_number(database, quoted)):
            database.execute(f"alter table t alter {quoted} type double using {parsed}")
        elif first is not None and (parsed := _as_time(database, quoted, first)):
            database.execute(f"alter table t alter {quoted} type timestamp using {parsed}")


def _as_number(database: Any, text: str) -> str | None:
    """The expression that reads this text as numbers. 1,234 alone could be two numbers, and 007 is a label."""
    plain, commas, decimal = database.execute(
        f"select bool_and(try_cast({text} as double) is not null and not regexp_matches({text}, '^0\\d')),"
        f" bool_and(regexp_full_match({text}, '[-+]?\\d+(,\\d+)?')),"
        f" bool_or(regexp_matches({text}, ',(\\d{{1,2}}|\\d{{4,}})$|^[-+]?(0|\\d{{4,}}),'))"
        f" from t where {text} is not null"
    ).fetchall()[0]
    return f"replace({text}, ',', '.')::double" if plain or (commas and decimal) else None


def _as_time(database: Any, text: str, first: str) -> str | None:
    """The expression that reads this text as times, if all of it reads in just one way. 01/02/2024 alone does not."""
    if not first[:4].isdigit():
        tried = ", ".join(f"try_strptime($1, '{pattern}')" for pattern in _DATE_FORMATS)
        fits = database.execute(f"select {tried}", [first]).fetchall()[0]
        readings = [
            f"try_strptime({text}, '{p}')" for p, t in zip(_DATE_FORMATS, fits, strict=True) if t and t.year > 999
        ]
    else:
        readings = [f"try_cast({text} as timestamptz)::timestamp"]
    whole = [r for r in readings if database.execute(f"select count({r}) = count({text}) from t").fetchall()[0][0]]
    return whole[0] if len(whole) == 1 else None


def _quoted(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'


class Timeline(NamedTuple):
    """How regular a series' times are. Each list holds the rows, from 0, at which the fault shows."""

    step: Any  # the commonest distance between neighbours in time; None with fewer than two times
    unsorted: NDArray[np.intp]
    duplicates: NDArray[np.intp]
    gaps: NDArray[np.intp]
    notes: list[str]  # each kind of fault in a phrase, with its first case


def timeline(times: NDArray[Any]) -> Timeline:
    """Find the step, and the rows that are out of order, repeat a time, or follow a gap."""
    order = np.argsort(times, kind="stable")
    distances = np.diff(times[order])
    moved = distances.astype(np.float64) > 0
    steps, counts = np.unique(distances[moved], return_counts=True)
    step = steps[counts.argmax()] if steps.size else None
    unsorted = np.flatnonzero(times[1:] < times[:-1]) + 1
    duplicates = order[1:][~moved]
    gaps = order[1:][distances / step > 1.5] if step is not None else order[:0]  # months differ in length
    faults = (
        (unsorted, "out of time order"),
        (duplicates, "with a duplicate timestamp"),
        (gaps, "after a gap in time"),
    )
    notes = [
        f"{rows.size:,} row{'s' * (rows.size > 1)} {fault}, first row {rows[0] + 1} ({time_text(times[rows[0]])})"
        for rows, fault in faults
        if rows.size
    ]
    return Timeline(step, unsorted, duplicates, gaps, notes)


def time_text(time: Any) -> str:
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time, unit="auto")).replace("T", " ")
    return f"{time:.15g}" if isinstance(time, float) else str(time)
