"""Tables as people save them."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest

from leakguard import LeakguardError
from leakguard.timeline.files import read_table

PLAIN = "time,load,count\n2024-01-13 00:00,1.5,3\n2024-01-13 01:00,,4\n2024-01-13 02:00,-2.25,5\n"
HEAD, BODY = PLAIN.split("\n", 1)
SPELLINGS = {
    "plain": PLAIN,
    "byte-order mark and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "spaces around commas": PLAIN.replace(",", " , "),
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "tabs": PLAIN.replace(",", "\t"),
    "a title": "Load report,,\n,,\n" + PLAIN,
    "a title with a date": "Exported,2024-02-01\nSite: 4, north\n" + PLAIN,
    "units": f"{HEAD}\n,MW,homes\n{BODY}",
    "empty lines": PLAIN.replace("\n", "\n\n"),
    "empty rows": PLAIN.replace("\n", "\n,,\n"),
    "comments": f"# by hand\n{PLAIN}# the end\n",
    "a last comma": PLAIN.replace("\n", ",\n"),
    "a last comma below the header only": f"{HEAD}\n" + BODY.replace("\n", ",\n"),
    "NA": PLAIN.replace(",,", ",#N/A,"),
}


def assert_plain(table):
    pd.testing.assert_frame_equal(table.frame, pd.read_csv(io.StringIO(PLAIN)))


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_what_pandas_reads_from_the_plain_one(saved, name):
    assert_plain(saved(SPELLINGS[name]))


def test_gzip_parquet_and_workbooks(saved, tmp_path):
    frame = saved(PLAIN).frame
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(PLAIN.encode()))
    frame.to_parquet(tmp_path / "t[1].parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        frame.to_excel(book, index=False, startrow=2)
        book.sheets["Sheet1"]["A1"] = "Load report"
        frame.to_excel(book, sheet_name="old")
    for name in ("t.csv.gz", "t[1].parquet", "t.xlsx"):
        assert_plain(table := read_table(tmp_path / name))
    assert "not 'old'" in table.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "rain,id,load\nYes,1_11,1\nNo,11_1,2\n",
        "place,load\n's-Hertogenbosch,1\nnone,2\nHawks',3\n",
        "load,step\n#N/A,1\n2,2\n#N/A,3\n",
        "date,0,1,OT\n2024-01-01,1,2,3\n2024-01-02,4,5,6\n",
        ",load\n0,1.5\n1,2.5\n",
        "a,b\n1.5,2\n,\n0.5,1\n",
        'note,load\n"two\nlines",1\nplain,2\n',
    ],
)
def test_what_pandas_reads_rightly_is_left_alone(saved, text):
    pd.testing.assert_frame_equal(saved(text).frame, pd.read_csv(io.StringIO(text)))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("load;x\n1.428;0,5\n812;1,25\n", [1428, 812]),
        ("load;x\n1.428,5;1\n812;2\n", [1428.5, 812]),
        ('load,x\n"1,428",0.5\n812,1.25\n', [1428, 812]),
        ("load;x\n1.428;0.5\n812;1.25\n", [1.428, 812]),
        ("load;x\n" + "1.428;1\n812;2\n" * 10, [1428, 812] * 10),
        ("load;x\n1\xa0428,5;1\n812;2\n", [1428.5, 812]),
    ],
)
def test_marks_for_thousands_are_told_from_decimal_marks(saved, text, values):
    np.testing.assert_array_equal(saved(text).numbers("load"), values)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("load;x\n1,234;1\n5;2\n", "row 1 of 'load' holds '1,234'"),
        ("load\n1\n2\n#DIV/0!\n", "row 3 of 'load' holds '#DIV/0!'"),
        ("load,x\n1,2\n3,4\n5,6,7\n", "Expected 2 fields in line 4"),
        ("load\n1,5\n2,5\n", "cannot read"),
        ('a,b,load\n1,"x,1\n2,y,2\n3,z",3\n4,w,4\n', "is not closed"),
        ("", "is empty"),
        ("a,load\n", "has no rows"),
    ],
)
def test_what_is_ambiguous_or_dirty_is_named(saved, text, cause):
    with pytest.raises(LeakguardError, match=cause):
        saved(text).numbers("load")


def test_a_mistyped_column_names_the_nearest(saved):
    assert saved(PLAIN).find("LOAD") == "load"
    with pytest.raises(LeakguardError, match="did you mean 'load'"):
        saved(PLAIN).find("laod")
