"""Times as people write them."""

import numpy as np
import pandas as pd
import pytest

from leakguard import LeakguardError
from leakguard.timeline.times import looks_like_times, parse_times

HOURS = pd.date_range("2023-12-20", periods=24 * 60, freq="h")


def parsed(texts, order=None):
    return parse_times(np.array(list(texts), object), "'t'", order)


@pytest.mark.parametrize(
    "day",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%y-%m-%d", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%Y", "%m-%d-%y", "%Y%m%d"),
        *("%d-%b-%y", "%d %B %Y", "%b %d, %Y", "%a, %d %b %Y", "%d%b%Y", "%Y年%m月%d日"),
    ],
)
@pytest.mark.parametrize("clock", [" %H:%M", "T%H:%M:%S.%f", " %I:%M %p", " %H.%M", " %H"])
def test_every_spelling_reads_the_same_in_either_direction(day, clock):
    for times in (HOURS, HOURS[::-1]):
        texts = times.strftime(day + clock)
        assert looks_like_times(np.array(texts, object))
        assert (parsed(texts) == times).all()


@pytest.mark.parametrize(
    ("texts", "times"),
    [
        (["2023-11", "2023-12"], ["2023-11-01", "2023-12-01"]),
        (["Nov 2023", "Dec 2023"], ["2023-11-01", "2023-12-01"]),
        (["2023Q4", "Q1 2024"], ["2023-10-01", "2024-01-01"]),
        (["2023-W52", "2024-W01"], ["2023-12-25", "2024-01-01"]),
        (["31.12.2023 23:00", "31.12.2023 24:00"], ["2023-12-31 23:00", "2024-01-01 00:00"]),
        (["12/31/2023 23:00", "1/1/2024"], ["2023-12-31 23:00", "2024-01-01 00:00"]),
    ],
)
def test_periods_and_the_ends_of_a_day(texts, times):
    assert list(parsed(texts)) == list(pd.to_datetime(times))


def test_the_order_of_a_date_is_the_even_one_or_is_asked_for():
    months = pd.date_range("2020-01-01", periods=40, freq="MS")
    for pattern in ("%d/%m/%Y", "%m/%d/%Y"):
        assert (parsed(months.strftime(pattern)) == months).all()
    one_year = months[:12].strftime("%d/%m/%Y")
    with pytest.raises(LeakguardError, match=r"row 2 .* pass --date-order DMY or MDY"):
        parsed(one_year)
    assert (parsed(one_year, "DMY") == months[:12]).all()


@pytest.mark.parametrize(
    "zone", ["Europe/London", "Europe/Berlin", "America/Chicago", "Australia/Sydney", "Asia/Tokyo"]
)
@pytest.mark.parametrize("label", ["%z", " %Z"])
def test_a_zone_keeps_its_local_hours_through_both_changes_of_clocks(zone, label):
    times = pd.date_range("2023-01-01", periods=9000, freq="h", tz=zone)
    read = parsed(times.strftime(f"%Y-%m-%d %H:%M:%S{label}"))
    assert (read.hour == times.hour).all()
    assert (read == times).all()


@pytest.mark.parametrize("texts", [["1_11", "11_1"], ["1.2.3", "1.2.4"], ["S1", "S2"], ["May", "June"], ["09:00"]])
def test_labels_are_no_times(texts):
    assert not looks_like_times(np.array(texts, object))


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["2024-01-01", "2024-01-02", "Total"], "row 3 of 't' holds 'Total'"),
        (["2024-01-01 00:00Z", "2024-01-01 01:00"], "has no zone"),
        (["2024-01-01 00:00 XQT"], "no one zone"),
    ],
)
def test_what_is_no_time_is_named(texts, cause):
    with pytest.raises(LeakguardError, match=cause):
        parsed(texts)
