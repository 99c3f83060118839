"""Which row is when, and in which series. `truth` numbers the rows series after series, each in time."""

import numpy as np
import pandas as pd
import pytest

from leakguard import LeakguardError, audit, audit_features, reference
from leakguard.timeline.frames import from_frame
from leakguard.timeline.options import TimelineOptions
from leakguard.timeline.timeline import Timeline

TIME = pd.Series(pd.date_range("2023-12-20", periods=480, freq="h"))
LOAD = reference.hourly_load(480).astype(float)
DATE = TIME.dt.strftime("%d/%m/%Y")
CLOCKS = {
    "one column": {"at": TIME},
    "a date and an hour": {"hr": TIME.dt.hour, "day": DATE},
    "a date and an hour from 1": {"day": DATE, "Hour Ending": TIME.dt.hour + 1},
    "a date and a clock": {"d": DATE, "c": TIME.dt.strftime("%I:%M %p")},
    "a date and hhmm": {"d": DATE, "hour": 100 * TIME.dt.hour},
    "a calendar": {part: getattr(TIME.dt, part) for part in ("hour", "day", "month", "year")},
    "seconds since 1970": {"x": (TIME - pd.Timestamp(0)).dt.total_seconds()},
    "a clock with dots": {"d": DATE, "c": TIME.dt.strftime("%H.%M.%S")},
    "a calendar with a part of unknown name": {
        "YEAR": TIME.dt.year,
        "MO": TIME.dt.month,
        "X": TIME.dt.day,
        "HR": TIME.dt.hour,
    },
    "two counters": {"time_id": TIME.dt.hour, "date_id": TIME.index // 24},
    "a date and a period": {"SETTLEMENT_DATE": DATE, "SETTLEMENT_PERIOD": TIME.dt.hour + 1},
    "intervals": {"MTU": TIME.dt.strftime("%d.%m.%Y %H:%M - %d.%m.%Y %H:59")},
    "numbered days": {"d": [f"d_{n}" for n in range(480)]},
    **{
        f"months as {form}": {"Month": pd.date_range("1980", periods=480, freq="MS").strftime(form)}
        for form in ("%b-%y", "%b %Y", "%y-%b")
    },
    "a step number": {"time_idx": range(480)},
}


def line(frame, **options):
    return Timeline(from_frame(frame.reset_index(drop=True)), TimelineOptions(options), "load")


def in_true_order(frame, **options):
    truth = frame.pop("truth").to_numpy()
    return bool((np.diff(truth[line(frame, **options).order]) == 1).all())


def panel(ids, starts=(0, 0, 0, 0)):
    parts = [
        pd.DataFrame({"date": TIME, "load": np.roll(LOAD, 100 * n) + n, "promo": np.arange(480) % 7 == n, **keys})[
            start:
        ]
        for n, (keys, start) in enumerate(zip(ids, starts, strict=True))
    ]
    return pd.concat(parts).assign(truth=lambda d: range(len(d)))


@pytest.mark.parametrize("name", CLOCKS)
@pytest.mark.parametrize("direction", [1, -1])
def test_the_time_is_found(name, direction):
    assert in_true_order(pd.DataFrame({"load": LOAD, "truth": range(480), **CLOCKS[name]})[::direction])


def test_named_columns_count_in_any_order_and_in_a_shuffled_file():
    frame = pd.DataFrame({"slot": TIME.dt.hour, "d": DATE, "truth": range(480)}).sample(frac=1, random_state=0)
    assert in_true_order(frame, time=["slot", "d"])


@pytest.mark.parametrize(
    "ids",
    [[{"k": k} for k in "abcd"], [{"k": k} for k in (1, 2, 3, 4)], [{"k": k, "j": j} for k in "ab" for j in (5, 9)]],
)
@pytest.mark.parametrize("starts", [(0, 0, 0, 0), (0, 100, 200, 300)])
@pytest.mark.parametrize(
    "layout",
    [
        lambda d: d,
        lambda d: d[::-1],
        lambda d: d.sort_values("date", kind="stable"),
        lambda d: d.sample(frac=1, random_state=0),
    ],
)
def test_a_panel_is_found(ids, starts, layout):
    assert in_true_order(layout(panel(ids, starts)))


def test_stacked_series_whose_times_never_coincide():
    frame = panel([{"k": k} for k in "abcd"])
    assert in_true_order(frame.assign(date=frame.date + pd.to_timedelta(frame.truth // 480, "min").to_numpy()))


@pytest.mark.parametrize("step", ["h", "15min"])
@pytest.mark.parametrize("direction", [1, -1])
def test_the_hour_that_comes_twice_keeps_its_order_and_accuses_no_lag(step, direction):
    time = pd.date_range("2023-10-27", periods=480, freq=step, tz="Europe/Berlin").tz_localize(None)
    frame = pd.DataFrame({"time": time, "load": LOAD, "truth": range(480)})[::direction]
    assert in_true_order(frame)
    for shift, verdict in ((1, "clean"), (-1, "leak")):
        report = audit_features(lambda d, n=shift: d.assign(x=d.sort_values("time").load.shift(n)), frame, cuts=479)
        assert report.verdict == verdict


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"d": DATE, "h": TIME.dt.hour}, "--time d --time h, or --group h"),
        ({"d": DATE}, "no column orders them"),
        ({"Datum": TIME.dt.strftime("%d. Mär %Y %H:%M")}, "no time that leakguard can read"),
        ({"c": TIME.dt.strftime("%H:%M")}, "runs backwards"),
        ({"row": range(480)}, "counts down"),
    ],
)
def test_rows_whose_order_is_unknown_are_refused_unless_the_user_vouches_for_it(columns, cause):
    frame = pd.DataFrame({"load": LOAD, **columns})[::-1].reset_index(drop=True)
    options = {"target": "load", "columns": "load", "input_shape": (24, 1)}
    with pytest.raises(LeakguardError, match=cause):
        audit(lambda x: x[:, -1], frame, **options)
    assert audit(lambda x: x[:, -1], frame, **options, file_order=True).windows == 456


def test_windows_stay_within_a_series():
    frame = panel([{"k": k} for k in "abcd"], (0, 100, 200, 470)).drop(columns="truth")
    errors = frame.groupby("k").load.apply(lambda s: s.diff().abs()[24:])
    report = audit(lambda x: x[:, -1], frame.sort_values("date"), target="load", input_shape=(24, 1), scale="none")
    assert (report.windows, report.scores.evaluation) == (len(errors), pytest.approx(errors.mean()))
    assert "Series too short for one window were left out: 1." in report.notes
    assert (report.headline, report.checked[1:]) == ("architecture clean; windows not checked", [])


@pytest.mark.parametrize(
    "spoil", [lambda s, k: (s - s.mean()) / s.std(), lambda s, k: s if k == "c" else s.shift(5).bfill()]
)
def test_a_copy_of_the_next_target_within_one_series(spoil):
    frame = panel([{"k": k} for k in "abcd"]).reset_index(drop=True)
    frame["load"] *= frame.k.map(ord) - 96
    frame["x"] = frame.groupby("k").load.transform(lambda s: spoil(s.shift(-1), s.name))
    assert audit(lambda x: x[:, -1, :1], frame, target="load", columns="load,x", input_shape=(24, 2)).verdict == "leak"


@pytest.mark.parametrize(
    "build",
    [
        lambda d, n: d.groupby("date")[["load"]].sum().shift(n),
        lambda d, n: d.pivot(index="date", columns="k", values="load").shift(n),
        lambda d, n: (
            d.sort_values(["k", "date"])
            .assign(x=lambda d: d.groupby("k").load.shift(n))
            .rename(columns={"date": "ds", "k": "unique_id", "load": "y"})
            .dropna(ignore_index=True)
        ),
    ],
)
def test_results_of_another_shape_from_a_newest_first_panel(build):
    frame = panel([{"k": k} for k in "abcd"], (0, 9, 0, 30)).drop(columns="truth").sort_values("date")[::-1]
    reports = [audit_features(lambda d, n=n: build(d, n), frame.reset_index(drop=True), cuts=12) for n in (1, -1)]
    assert [report.verdict for report in reports] == ["clean", "leak"]


def test_a_series_spelled_in_two_ways_is_named():
    frame = panel([{"k": k} for k in ("north", "east", "south", "west")]).reset_index(drop=True)
    frame.loc[7, "k"] = "North"
    with pytest.raises(LeakguardError, match="row 8 of 'k' holds 'North', and other rows hold 'north'"):
        line(frame)


def test_each_fault_is_named_with_its_first_row():
    frame = pd.DataFrame({"time": TIME[[0, 2, 1, 3, 3, *range(7, 30)]]})
    assert line(frame, time="time").notes() == [
        "1 row out of time order, first row 3 (2023-12-20 01:00).",
        "1 row with a duplicate timestamp, first row 5 (2023-12-20 03:00).",
        "1 row after a gap in time, first row 6 (2023-12-20 07:00).",
    ]
