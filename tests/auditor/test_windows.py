"""Leaks in the data: the window probe and the split probe. The models are plain functions."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from leakguard import audit, reference

STEPS = 48
RNG = np.random.default_rng(0)
HOURS = np.arange(1200)
LOAD = reference.hourly_load(1200).astype(float)
SERIES = {
    "load": LOAD,
    "counts": RNG.poisson(np.exp(LOAD + 2)).astype(float),
    "random walk": RNG.normal(size=1200).cumsum(),
    "ever rising": RNG.exponential(size=1200).cumsum(),
    "sparse demand": RNG.poisson(3, 1200) * (RNG.random(1200) < 0.08).astype(float),
    "rarely changing": np.repeat(RNG.normal(size=200), RNG.integers(10, 40, 200))[:1200],
    "on and off": (np.convolve(RNG.normal(size=1209), np.ones(10), "valid") > 0).astype(float),
    "far from zero": 5e7 + 1e6 * LOAD,
}
SYNTHETIC = {
    "sine": np.sin(2 * np.pi * HOURS / 24),
    "sine as long as the window": np.sin(2 * np.pi * HOURS / STEPS),
    "sine of no whole period": np.sin(HOURS / 7),
    "tiled noise": np.resize(RNG.normal(size=31), 1200),
    "sine on a trend": np.sin(2 * np.pi * HOURS / 24) + HOURS / 100,
    "line": HOURS / 10,
}


def windows(target, *features, lead=1, horizon=1, stride=1):
    table = np.stack([target, *features], axis=1).astype(np.float32)
    starts = np.arange(0, len(table) - STEPS - lead - horizon, stride)[:, None]
    return table[starts + np.arange(STEPS)], table[starts + STEPS - 1 + lead + np.arange(horizon), 0]


def mean_of_last(horizon=1):
    return lambda x: np.repeat(x[:, -3:, :1].mean(axis=1), horizon, axis=1)


def names(report):
    return [finding.name for finding in report.findings if finding.name != "no-skill"]


@pytest.mark.parametrize("name", SERIES)
@pytest.mark.parametrize("horizon", [1, 6])
def test_honest_windows_are_clean_and_those_off_by_one_leak(name, horizon):
    assert names(audit(mean_of_last(horizon), *windows(SERIES[name], horizon=horizon))) == []
    report = audit(mean_of_last(horizon), *windows(SERIES[name], lead=0, horizon=horizon))
    assert names(report) == ["target-in-window"]
    assert "step 47" in report.findings[0].message


@pytest.mark.parametrize("name", SYNTHETIC)
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_synthetic_series_is_no_leak(name, shuffled):
    X, y = windows(SYNTHETIC[name])
    order = RNG.permutation(len(X)) if shuffled else slice(None)
    report = audit(mean_of_last(), X[order], y[order])
    assert (report.verdict, names(report)) == ("clean", ["too-predictable"])


def test_a_periodic_series_that_its_calendar_explains_is_no_leak():
    weekend = HOURS // 24 % 7 >= 5
    X, y = windows(SYNTHETIC["sine"] + weekend, HOURS % 168 == 119, HOURS % 168 == 167)
    assert audit(mean_of_last(), X, y).verdict == "clean"


def test_a_synthetic_series_off_by_one_still_leaks():
    assert audit(mean_of_last(), *windows(SYNTHETIC["sine"], lead=0)).verdict == "leak"


S = pd.Series(LOAD)
HONEST = {
    "trailing mean": S.rolling(24, min_periods=1).mean(),
    "ewm": S.ewm(span=5).mean(),
    "lag": S.shift(24).bfill(),
    "difference": S.diff().fillna(0),
    "causal filter": signal.lfilter(*signal.butter(2, 0.2), LOAD),
    "hour": HOURS % 24,
    "time": HOURS,
    "constant": HOURS * 0,
    "noisy leading indicator": S.shift(-1).ffill() + RNG.normal(0, 0.15, 1200),
}
LEAKING = {
    "shift": S.shift(-1).ffill(),
    "long shift": S.shift(-40).fillna(0),
    "logged shift": np.log(S.shift(-2).ffill() + 5),
    "negated and rescaled shift": 7 - 3 * S.shift(-1).ffill(),
    "centred mean": S.rolling(5, center=True, min_periods=1).mean(),
    "wide centred mean": S.rolling(25, center=True, min_periods=1).mean(),
    "savitzky-golay": signal.savgol_filter(LOAD, 9, 2),
    "gradient": np.gradient(LOAD),
    "next return": (S.shift(-1) - S).fillna(0),
}


def test_features_from_the_past_are_clean():
    assert names(audit(mean_of_last(), *windows(LOAD, *HONEST.values()))) == []


@pytest.mark.parametrize("name", LEAKING)
@pytest.mark.parametrize("per_step", [False, True])
def test_a_feature_from_the_future_is_named_and_can_be_declared(name, per_step):
    X, y = windows(LOAD, HONEST["ewm"], LEAKING[name], HONEST["hour"])
    model, y = (lambda x: x[..., :1], np.c_[X[:, 1:, 0], y]) if per_step else (mean_of_last(), y)
    [finding] = audit(model, X, y).leaks
    assert finding.name == "target-in-window"
    assert "channel 2" in finding.message
    assert "--known-future 2" in finding.help
    assert audit(model, X, y, known_future=2).verdict == "clean"


def test_a_shift_that_falls_short_of_a_distant_target():
    [finding] = audit(mean_of_last(), *windows(LOAD, S.shift(-3).ffill(), lead=12)).leaks
    assert (finding.name, finding.lookahead) == ("target-in-window", 3)


def test_parts_that_sum_to_the_next_target():
    part = RNG.normal(size=1200)
    X, y = windows(LOAD, np.roll(LOAD - part, -1), np.roll(part, -1), HONEST["ewm"])
    assert "channel 1 of 'x' and channel 2" in audit(mean_of_last(), X, y).leaks[0].message


def test_a_target_smoothed_from_both_sides_is_a_warning():
    report = audit(mean_of_last(), *windows(signal.filtfilt(*signal.butter(4, 0.1), LOAD)))
    assert (names(report), report.exit_code) == (["too-predictable"], 0)
    report.fail_on = "warning"
    assert report.exit_code == 1


def test_per_step_targets_that_are_not_shifted():
    X, _ = windows(LOAD)
    assert names(audit(lambda x: x * 0.9, X, X)) == ["target-in-window"]


def test_a_class_made_from_the_last_step():
    X, y = windows(LOAD)
    assert names(audit(mean_of_last(), X, (X[:, -1, 0] > 0).astype(int))) == ["target-in-window"]
    assert names(audit(mean_of_last(), X, (y > X[:, -1]).astype(int))) == []


def test_a_constant_series_decides_nothing_about_a_horizon_model():
    report = audit(mean_of_last(), *windows(np.ones(200)))
    assert report.exit_code == 3
    assert "constant" in report.undecided[0]


def split(series, train, test, horizon=1, stride=1, prepare=lambda x: x):
    X, y = windows(series, horizon=horizon, stride=stride)
    X = prepare(X)
    data = {"X_train": X[train], "y_train": y[train], "X_test": X[test], "y_test": y[test]}
    return audit(mean_of_last(horizon), data)


def split_names(report):
    return [name for name in names(report) if "split" in name]


@pytest.mark.parametrize("name", sorted(SERIES.keys() - {"on and off"}))
def test_a_shuffled_split_is_an_error(name):
    order = np.random.default_rng(1).permutation(1100)
    assert split_names(split(SERIES[name], order[:900], order[900:])) == ["split-overlap"]


@pytest.mark.parametrize("name", [*SERIES, *SYNTHETIC])
def test_a_split_by_time_is_clean_although_values_recur(name):
    assert split_names(split((SERIES | SYNTHETIC)[name], slice(900), slice(900, None))) == []


@pytest.mark.parametrize("stride", [4, 24])
def test_a_shuffled_split_of_strided_windows(stride):
    order = np.random.default_rng(1).permutation(1100 // stride)
    assert split_names(split(LOAD, order[10:], order[:10], stride=stride)) == ["split-overlap"]


def test_a_shuffled_split_of_windows_scaled_one_by_one():
    def scaled(X):
        return (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True)

    order = np.random.default_rng(1).permutation(1100)
    assert split_names(split(LOAD, order[:900], order[900:], prepare=scaled)) == ["split-overlap"]
    assert split_names(split(LOAD, slice(900), slice(900, None), prepare=scaled)) == []


def test_test_windows_that_were_also_trained_on():
    assert split_names(split(LOAD, slice(None), slice(900, None))) == ["split-overlap"]


def test_targets_shared_at_the_boundary_name_the_gap():
    report = split(LOAD, slice(900), slice(900, None), horizon=12)
    assert (split_names(report), report.exit_code) == (["unpurged-split"], 0)
    assert "gap of 11 steps" in report.findings[0].help
    assert split_names(split(LOAD, slice(900), slice(911, None), horizon=12)) == []
    assert split_names(split(LOAD, slice(900), slice(910, None), horizon=12)) == ["unpurged-split"]


@pytest.mark.parametrize("name", ["load", "counts", "random walk", "ever rising", "far from zero"])
@pytest.mark.parametrize(("stride", "border"), [(1, 400), (12, 30)])
def test_training_windows_after_the_test_windows_are_an_error(name, stride, border):
    [finding] = split(SERIES[name], slice(border, None), slice(border), stride=stride).leaks
    assert (finding.name, "lie after test windows" in finding.message) == ("split-overlap", True)
    assert split(SERIES[name], slice(border), slice(border, None), stride=stride).verdict == "clean"


def test_a_test_block_in_the_middle_has_training_windows_after_it():
    assert "lie after" in split(LOAD, np.r_[:400, 700:1100], slice(400, 700)).leaks[0].message


def test_a_stretch_that_was_copied_to_fill_an_outage_is_not_taken_for_the_border():
    series = LOAD.copy()
    series[1000:1024] = series[300:324]
    assert split(series, slice(900), slice(900, None)).verdict == "clean"


def test_across_a_gap_only_a_clock_tells_which_period_comes_first():
    X, y = windows(LOAD, HOURS)
    for train, test, verdict in ((np.s_[600:], np.s_[:400], "leak"), (np.s_[:400], np.s_[600:], "clean")):
        assert audit(mean_of_last(), {"X_train": X[train], "X_test": X[test], "y_test": y[test]}).verdict == verdict
    assert "comes first" in " ".join(split(LOAD, slice(600, None), slice(400)).not_checked)


@pytest.mark.parametrize(("count", "features", "needs"), [(10, 0, "at least 12"), (30, 2, "at least 40")])
def test_too_few_windows_are_not_cleared(count, features, needs):
    report = audit(mean_of_last(), *(part[:count] for part in windows(LOAD, *RNG.normal(size=(features, 1200)))))
    assert (report.exit_code, needs in report.undecided[0]) == (3, True)
    assert not any("rebuilds" in line for line in report.checked)


@pytest.mark.parametrize(
    ("rows", "planted", "verdict"), [(1200, True, "leak"), (1200, False, "clean"), (300, True, "inconclusive")]
)
def test_two_of_very_many_channels_that_sum_to_the_next_target(rows, planted, verdict):
    table = pd.DataFrame(np.random.default_rng(0).normal(0, 20, (1200, 300))).add_prefix("c").assign(c0=LOAD)
    if planted:
        table["c299"] = np.roll(LOAD, -1) - table["c150"]
    report = audit(mean_of_last(), table[:rows], target="c0", input_shape=(96, 300), scale="none")
    assert report.verdict == verdict
    assert verdict != "leak" or "column 'c150' and column 'c299'" in report.leaks[0].message


def test_factors_of_the_next_target():
    price = np.random.default_rng(0).uniform(1, 3, 1200)
    X, y = windows(LOAD + 5, np.roll(price, -1), np.roll((LOAD + 5) / price, -1))
    assert "a product rebuilds" in audit(mean_of_last(), X, y).leaks[0].message


@pytest.mark.parametrize(
    "feature",
    [
        S.shift(-STEPS - 30).ffill(),
        (S + 5).pct_change().shift(-1).fillna(0),
        S.rolling(3, center=True, min_periods=1).mean().round(2),
    ],
    ids=["shift beyond the window", "next return", "rounded centred mean"],
)
def test_features_that_copy_no_target(feature):
    assert "channel 1" in audit(mean_of_last(), *windows(LOAD, feature)).leaks[0].message


def test_targets_made_with_the_window():
    X, y = windows(LOAD, horizon=4)
    centre = np.c_[X[..., 0], y].mean(axis=1, keepdims=True)
    assert names(audit(mean_of_last(4), X - centre[..., None], y - centre)) == ["target-in-window"]
    assert names(audit(mean_of_last(), X, (X[:, -1] > X[:, -2]).astype(int))) == ["target-in-window"]


@pytest.mark.parametrize("scale", [np.log, lambda ratio: ratio - 1])
def test_a_return_that_is_one_step_early(scale):
    X, y = windows(LOAD + 5)
    assert names(audit(mean_of_last(), X, scale(X[:, -1] / X[:, -2]))) == ["target-in-window"]
    assert names(audit(mean_of_last(), X, scale(y / X[:, -1]))) == []


def test_windows_given_twice_and_a_periodic_horizon_raise_no_alarm():
    assert names(audit(mean_of_last(), *(np.concatenate([a, a]) for a in windows(LOAD)))) == []
    assert not audit(mean_of_last(24), *windows(SYNTHETIC["sine"], horizon=24)).leaks


def test_a_shuffled_split_whose_parts_were_scaled_apart():
    X, y = windows(LOAD)
    test = RNG.random(len(X)) < 0.2
    data = {"X_train": X[~test], "X_test": 1.02 * X[test] + 0.01, "y_test": y[test]}
    assert split_names(audit(mean_of_last(), data)) == ["split-overlap"]


@pytest.mark.parametrize(
    ("crop", "targets"),
    [
        (lambda h: h[:, :-1], lambda X, y: y[:, :-1]),
        (lambda h: h[:, ::4], lambda X, y: y[:, ::4]),
        (lambda h: np.concatenate([0 * h[:, :1], h[:, :-1]], axis=1), lambda X, y: X),
    ],
    ids=["last step dropped", "every fourth step", "shifted right"],
)
def test_a_model_that_crops_or_shifts_its_own_output(crop, targets):
    X, y = reference.per_step_windows(reference.hourly_load(300), STEPS)
    assert audit(lambda x: crop(x.cumsum(axis=1)), X, targets(X, y)).verdict == "clean"
    assert audit(lambda x: crop(x + np.roll(x, -1, axis=1)), X, targets(X, y)).verdict == "leak"


@pytest.mark.parametrize(("origin", "verdict"), [(np.mean, "leak"), (lambda x, **_: x[:, :1], "clean")])
def test_per_step_windows_less_their_own_mean(origin, verdict):
    whole = np.lib.stride_tricks.sliding_window_view(LOAD, STEPS + 1)[..., None]
    level = origin(whole[:, :-1], axis=1, keepdims=True)
    clock = np.sin(2 * np.pi * np.lib.stride_tricks.sliding_window_view(HOURS, STEPS + 1)[:, :-1, None] / 24)
    X = np.concatenate([whole[:, :-1] - level, clock], axis=2)
    assert audit(lambda x: x[..., :1], X, whole[:, 1:] - level).verdict == verdict
