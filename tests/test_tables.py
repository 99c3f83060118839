import gzip

import numpy as np
import pandas as pd
import pytest

from leakguard import LeakguardError
from leakguard.tables import from_frame, read_table, timeline

PLAIN = "time,load\n2024-01-13 00:00,1.5\n2024-01-13 01:00,\n2024-01-13 02:00,-2.25\n"
SPELLINGS = {
    "plain": PLAIN,
    "byte-order mark and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "spaces after commas": PLAIN.replace(",", ", "),
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "tabs": PLAIN.replace(",", "\t"),
    "a title": "Load report,\n,\n" + PLAIN,
    "empty lines": PLAIN.replace("\n", "\n\n"),
    "day first": PLAIN.replace("2024-01-13", "13/01/2024"),
    "month first": PLAIN.replace("2024-01-13", "1/13/24"),
    "NA": PLAIN.replace(",\n", ",NA\n"),
}
HOURS = np.datetime64("2024-01-13T00") + np.arange(3)


@pytest.fixture
def table(tmp_path):
    def read(text):
        (tmp_path / "t.csv").write_bytes(text.encode())
        return read_table(tmp_path / "t.csv")

    return read


def assert_plain(table):
    np.testing.assert_array_equal(table.numbers("load"), [1.5, np.nan, -2.25])
    np.testing.assert_array_equal(table.times("time"), HOURS)
    assert table.to_pandas()["load"].dtype == float


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_reads_the_same(table, name):
    assert_plain(table(SPELLINGS[name]))


def test_gzip_parquet_and_frames(table, tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(PLAIN.encode()))
    frame = table(PLAIN).to_pandas()
    frame.to_parquet(tmp_path / "t[1].parquet")
    assert_plain(read_table(tmp_path / "t.csv.gz"))
    assert_plain(read_table(tmp_path / "t[1].parquet"))
    assert_plain(from_frame(frame.set_index(pd.DatetimeIndex(frame.pop("time")))))


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("load;x\n1,234;1\n5;2\n", "load", "row 1 of 'load' holds '1,234'"),
        ("load\n1\n2\n#DIV/0!\n", "load", "row 3 of 'load' holds '#DIV/0!'"),
        ("time,x\n01/02/2024,1\n01/03/2024,2\n", "time", "reads only one way"),
        (PLAIN + "Total,3\n", "time", "row 4 of 'time' holds 'Total'"),
    ],
)
def test_what_is_ambiguous_or_dirty_is_named(table, text, column, cause):
    read = table(text)
    with pytest.raises(LeakguardError, match=cause):
        (read.times if column == "time" else read.numbers)(column)


@pytest.mark.parametrize(("text", "cause"), [("", "is empty"), ("a,b\n", "has no rows")])
def test_no_rows(table, text, cause):
    with pytest.raises(LeakguardError, match=cause):
        table(text)


def test_a_mistyped_column_names_the_nearest(table):
    assert table(PLAIN).find("LOAD") == "load"
    with pytest.raises(LeakguardError, match="did you mean 'load'"):
        table(PLAIN).find("laod")


def test_the_timeline_names_each_fault():
    line = timeline(np.datetime64("2024-01-13T00") + np.array([0, 2, 1, 3, 3, 7]))
    assert (line.step, [*line.unsorted], [*line.duplicates], [*line.gaps]) == (np.timedelta64(1, "h"), [2], [4], [5])
