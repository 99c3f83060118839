import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from leakguard import audit_features
from leakguard.cli import main

CODE = """\
import os
import polars as pl

def lag(d):
    return d.assign(x=d["load"].shift(1) * 2, hour=d["time"].dt.hour)

def smooth(d):
    print("working")
    os.write(1, b"from native code")
    return d.assign(load_smooth=d["load"].rolling(5, center=True).mean(), y=d["load"].shift(-1))

def in_polars(d: pl.DataFrame):
    return d.with_columns(x=pl.col("load").shift(-3))

def odd(d):
    return d.assign(**{"<b>\\x1b[2J$a_$": d["load"].shift(-1)})
"""


@pytest.fixture(autouse=True)
def project(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("make.py").write_text(CODE)
    table.to_csv("load.csv", index=False)


def features(capsys, *arguments):
    code = main(["features", *arguments])
    return code, *capsys.readouterr()


def test_json_stays_valid_when_the_function_prints():
    command = "features make.py:smooth --data load.csv --time time --label y --format json"
    done = subprocess.run([sys.executable, "-m", "leakguard", *command.split()], capture_output=True)
    report = json.loads(done.stdout)
    assert (done.returncode, done.stderr, report["verdict"]) == (1, b"", "leak")
    (finding,) = report["findings"]
    expected = {"name": "reads-future", "severity": "error", "column": "load_smooth", "lookahead": 2}
    assert expected.items() <= finding.items()


def test_the_command_prints_the_report_that_python_returns(capsys):
    code, out, _ = features(capsys, "make.py:lag", "--data", "load.csv")
    assert (code, out) == (0, str(audit_features("make.py:lag", "load.csv")))
    assert out.startswith("CLEAN  make.py:lag: no column reads the future (5 checked)")


def test_an_annotated_function_gets_polars(capsys, table):
    table.to_parquet("load.parquet")
    code, out, _ = features(capsys, "make.py:in_polars", "--data", "load.parquet")
    assert code == 1
    assert "'x' reads 3 steps ahead" in out


@pytest.mark.parametrize("saved", [{"sep": ";"}, {"lineterminator": "\r\n"}, {"date_format": "%d.%m.%Y %H:%M"}])
def test_other_spellings_of_a_table_give_the_same_report(table, saved):
    table.to_csv("other.csv", index=False, encoding="utf-8-sig", **saved)
    assert audit_features("make.py:smooth", "other.csv", time="TIME") == audit_features(
        "make.py:smooth", "load.csv", time="time"
    )


def test_a_stray_word_among_numbers_is_named(capsys, table):
    table.assign(load=table.load.astype(object).mask(table.index == 9, "broken")).to_csv("load.csv", index=False)
    code, out, error = features(capsys, "make.py:smooth", "--data", "load.csv")
    assert (code, out) == (2, "")
    assert "row 10 of 'load' holds 'broken'" in error
    assert "row 10 of 'load' holds 'broken'" in audit_features(lambda d: d.shift(), "load.csv").notes[-1]


def test_a_missing_column_lists_those_there_are(capsys, table):
    table.rename(columns=str.upper).to_csv("load.csv", index=False)
    assert "columns: 'TIME', 'LOAD', 'TEMP'" in features(capsys, "make.py:lag", "--data", "load.csv")[2]


@pytest.mark.parametrize(
    ("function", "data", "message"),
    [
        ("make.py:smoth", "load.csv", "did you mean 'smooth'"),
        ("make.py", "load.csv", "write file.py:name"),
        ("gone.py:f", "load.csv", "gone.py: no such file"),
        ("make.py:lag", "gone.csv", "gone.csv: no such file"),
    ],
)
def test_bad_input_exits_2(capsys, function, data, message):
    code, out, error = features(capsys, function, "--data", data)
    assert (code, out) == (2, "")
    assert message in error


def test_a_column_name_cannot_steer_the_terminal(capsys):
    _, out, _ = features(capsys, "make.py:odd", "--data", "load.csv")
    assert "\x1b" not in out
    assert r"'<b>\x1b[2J$a_$' reads 1 step ahead" in out


def test_the_function_gets_what_pandas_would_read(table):
    table.assign(rain=["Yes", "No"] * 150, time=table.time.dt.tz_localize("Asia/Tokyo")).to_csv("t.csv", index=False)
    given = []
    audit_features(lambda d: given.append(d.copy()) or d, "t.csv")
    expected = pd.read_csv("t.csv", parse_dates=["time"])
    pd.testing.assert_frame_equal(given[0], expected.astype({"time": given[0].time.dtype}))
    assert given[0].time.dt.hour.tolist() == table.time.dt.hour.tolist()


@pytest.mark.parametrize(("shift", "verdict"), [(1, "clean"), (-1, "leak")])
def test_a_function_that_parses_its_own_dates_gets_them_as_text(table, shift, verdict):
    def build(d):
        d.index = pd.to_datetime(d.pop("day") + " " + d.pop("clock"), dayfirst=True)
        return d.sort_index().shift(shift).dropna()

    time = table.pop("time").dt
    table.assign(day=time.strftime("%d.%m.%Y"), clock=time.strftime("%H:%M"))[::-1].to_csv("t.csv", index=False)
    assert audit_features(build, "t.csv").verdict == verdict


def test_regimes_decoded_in_hindsight_are_found_on_every_seed():
    def decoded(d):
        loud = d.change.abs() > 2
        starts = loud & loud.shift(-1, fill_value=False) & loud.shift(-2, fill_value=False)
        return d.assign(regime=starts.cummax())

    change = np.random.default_rng(0).normal(0, np.repeat([0.5, 20], [3000, 2000]))
    assert {audit_features(decoded, pd.DataFrame({"change": change}), seed=n).verdict for n in range(10)} == {"leak"}
