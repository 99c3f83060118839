"""What may be fitted on a training period, and columns that are chosen by later rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, VarianceThreshold, f_regression

from leakguard import LeakguardError, audit_features

NOISE = ["temp", *(f"n{number}" for number in range(8))]
END = "2024-01-09"
FITTED = {
    "mean": lambda d, fit: d.assign(x=d.load - fit.load.mean()),
    "range": lambda d, fit: d.assign(x=(d.load - fit.load.min()) / (fit.load.max() - fit.load.min())),
    "hourly profile": lambda d, fit: d.assign(x=d.time.dt.hour.map(fit.groupby(fit.time.dt.hour).load.mean())),
    "outliers dropped": lambda d, fit: d[d.temp < fit.temp.quantile(0.95)],
    "best columns": lambda d, fit: d[["time", *fit[NOISE].corrwith(fit.load).abs().fillna(0).nlargest(2).index]],
    "best columns, unnamed": lambda d, fit: (
        SelectKBest(f_regression, k=2).fit(fit.filter(like="n"), fit.load).transform(d.filter(like="n"))
    ),
    "columns that vary enough": lambda d, fit: VarianceThreshold(2).fit(fit[NOISE]).transform(d[NOISE]),
}


@pytest.fixture
def wide(table):
    return table.join(pd.DataFrame(np.random.default_rng(1).normal(size=(300, 8))).add_prefix("n"))


@pytest.mark.parametrize("name", FITTED)
def test_a_fit_may_cover_the_training_period_and_no_more(wide, name):
    def until(end):
        return lambda d: FITTED[name](d, d[d.time < end])

    assert audit_features(until("2024-01-10"), wide, fitted_until=END).verdict == "clean"
    assert audit_features(until("2024-01-10"), wide).verdict == "leak"
    assert audit_features(until("2025"), wide, fitted_until=END).verdict == "leak"


def test_a_fit_that_runs_one_row_past_the_period_leaks(table):
    report = audit_features(lambda d: FITTED["mean"](d, d[d.time <= "2024-01-10"]), table, fitted_until=END)
    assert report.verdict == "leak"


def test_a_training_period_that_is_a_share_of_the_rows(table):
    for share, verdict in ((0.7, "clean"), (0.8, "leak")):
        report = audit_features(lambda d, s=share: FITTED["mean"](d, d[: int(len(d) * s)]), table, fitted_until=END)
        assert report.verdict == verdict


def test_a_backfill_in_the_training_period_is_still_found(table):
    table.loc[50, "temp"] = np.nan
    report = audit_features(lambda d: FITTED["mean"](d, d[:200]).assign(f=d.temp.bfill()), table, fitted_until=END)
    assert [finding.column for finding in report.findings] == ["f"]


@pytest.mark.parametrize("drop_first", [False, True])
def test_indicators_that_come_and_go_with_their_categories_are_no_leak(table, drop_first):
    table["sky"] = ["rain", "fog"] * 140 + ["clear"] * 20
    assert audit_features(lambda d: pd.get_dummies(d, columns=["sky"], drop_first=drop_first), table).verdict == "clean"


@pytest.mark.parametrize(("until", "cause"), [("2030-01-01", "leaves nothing to check"), ("soon", "holds 'soon'")])
def test_a_wrong_end_of_training_is_named(table, until, cause):
    with pytest.raises(LeakguardError, match=cause):
        audit_features(lambda d: d, table, fitted_until=until)
