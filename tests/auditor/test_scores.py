"""The truncation test and the baselines, against figures worked out by hand."""

import numpy as np
import pytest

from leakguard import LeakguardError, audit, reference
from leakguard.auditor.harness import scoring

SERIES = reference.hourly_load(900)
X, Y = reference.per_step_windows(SERIES, 48)
PAST, AHEAD = reference.horizon_windows(SERIES, 48, 6)


def peeking(x):
    return 0.99 * np.concatenate([x[:, 1:], x[:, -1:]], axis=1)


def persistence(x):
    return np.repeat(x[:, -1], 6, axis=1)


def mae(forecasts, targets):
    return pytest.approx(np.abs(forecasts - targets).mean(), rel=1e-4)


def test_a_per_step_leak_shows_in_like_for_like():
    report = audit(peeking, X, Y, k=6)
    [row] = report.truncation
    assert row.full == mae(peeking(X)[:, :-6], Y[:, :-6])
    assert row.truncated == mae(peeking(X[:, :-6]), Y[:, :-6])
    alone, helped = np.abs(0.99 * X[:, -7] - Y[:, -7]).mean(), np.abs(0.01 * Y[:, -7]).mean()
    assert row.like_for_like == pytest.approx(alone / helped, rel=1e-3)
    assert row.like_for_like_interval[0] < row.like_for_like < row.like_for_like_interval[1]
    assert report.scores.production == mae(0.99 * X[:, -2], Y[:, -2])
    assert report.scores.baselines["persistence"] == mae(X[:, -2], Y[:, -2])
    assert report.windows == len(X)
    assert np.allclose(report.forecast.with_future, 0.99 * report.forecast.actual)
    assert np.allclose(report.forecast.without_future[1:], report.forecast.with_future[:-1])


def test_an_honest_horizon_model_collapses_plainly_but_not_like_for_like():
    report = audit(persistence, PAST, AHEAD, k=[3, 12])
    for row in report.truncation:
        assert row.truncated == mae(persistence(PAST[:, : -row.k]), AHEAD)
        assert row.collapse > 1.3
        assert row.like_for_like == pytest.approx(1, abs=0.02)
    assert report.verdict == "clean"
    assert report.scores.baselines["seasonal naive (24 steps)"] == mae(PAST[:, -24:-18, 0], AHEAD)
    assert [finding.name for finding in report.findings] == ["no-skill"]
    assert [f.name for f in audit(persistence, PAST, AHEAD, max_collapse=1.2).leaks] == ["collapse"]


def test_a_model_of_fixed_length_gets_the_cut_steps_filled():
    [row] = audit(lambda x: persistence(x.reshape(len(x), 48, 1)), PAST, AHEAD, k=3).truncation
    assert row.filled
    assert row.truncated == mae(persistence(PAST[:, :-3]), AHEAD)
    [row] = audit(lambda x: peeking(x.reshape(len(x), 48, 1)), X, Y, k=6).truncation
    assert row.filled
    assert row.truncated == mae(peeking(X[:, :-6]), Y[:, :-6])


@pytest.mark.parametrize(
    ("metric", "formula"),
    [
        ("rmse", lambda f, y: np.sqrt(((f - y) ** 2).mean())),
        ("mse", lambda f, y: ((f - y) ** 2).mean()),
        ("smape", lambda f, y: (200 * abs(f - y) / (abs(f) + abs(y))).mean()),
        ("r2", lambda f, y: 1 - ((f - y) ** 2).mean() / y.var()),
    ],
)
def test_each_metric_and_a_ratio_above_one_when_it_worsens(metric, formula):
    [row] = audit(peeking, X, Y, k=1, metric=metric).truncation
    assert row.truncated == pytest.approx(formula(peeking(X[:, :-1]), Y[:, :-1]), rel=1e-4)
    assert row.like_for_like > row.collapse > 1


def test_tokens_are_scored_by_accuracy():
    tokens = np.random.default_rng(0).integers(0, 5, (200, 21))
    report = audit(lambda x: np.eye(5)[np.roll(x, -1, axis=1)], tokens[:, :-1], tokens[:, 1:], k=1)
    assert (report.verdict, report.scores.metric, report.truncation[0].full) == ("leak", "accuracy", 1)
    assert report.truncation[0].like_for_like == pytest.approx(5, rel=0.3)


@pytest.mark.parametrize(
    "dress",
    [
        lambda f: f[..., None],
        lambda f: f[:, None],
        lambda f: f[..., None] + np.array([-2, 0, 2]),
        lambda f: f[:, None] + np.array([[-2], [0], [2]]),
        lambda f: (f[:, :2], f),
        lambda f: {"state": f[:, :4], "forecast": {"mean": f}},
    ],
)
def test_the_forecast_is_found_among_quantiles_and_other_outputs(dress):
    assert audit(lambda x: dress(persistence(x)), PAST, AHEAD).scores.evaluation == mae(persistence(PAST), AHEAD)


def test_several_target_channels():
    both, ahead = np.concatenate([PAST, PAST[::-1] ** 3], axis=2), np.stack([AHEAD, AHEAD[::-1] ** 3], axis=2)
    assert audit(lambda x: x[:, -1], both, ahead[:, 0]).scores.evaluation == mae(both[:, -1], ahead[:, 0])
    both, ahead = np.concatenate([PAST, np.sin(3 * PAST)], axis=2), np.stack([AHEAD, np.sin(3 * AHEAD)], axis=2)
    for y in (ahead, ahead[:, 0]):
        scores = audit(
            lambda x, y=y: np.repeat(x[:, -1:], y[0].size // 2, axis=1).reshape(-1, *y.shape[1:]), both, y
        ).scores
        assert scores.baselines["persistence"] == pytest.approx(scores.evaluation, rel=1e-4)


def test_without_a_step_axis_in_y_only_the_last_step_is_scored():
    report = audit(peeking, X, Y[:, -1])
    assert (report.verdict, report.outputs) == ("clean", "horizon")
    assert report.scores.evaluation == mae(0.99 * X[:, -1], Y[:, -1])


def test_the_last_steps_of_a_sequence_scored_against_next_values():
    assert audit(lambda x: 0.9 * x[:, -12:], X, Y[:, -12:]).verdict == "clean"
    assert [f.name for f in audit(lambda x: peeking(x)[:, -12:], X, Y[:, -12:]).leaks] == ["reads-future"]
    assert [f.name for f in audit(peeking, X, Y[:, -12:]).leaks] == ["reads-future"]


def test_without_targets_the_outputs_movement_is_shown():
    report = audit(peeking, input_shape=(48, 1))
    assert [(row.k, row.full, row.moved > 1) for row in report.truncation] == [(k, None, True) for k in (1, 6, 24)]
    assert [row.moved for row in audit(lambda x: x.cumsum(axis=1), input_shape=(12, 1)).truncation] == [0, 0]


def test_k_as_a_length_of_time():
    assert [row.k for row in audit(peeking, X, Y, k="30min,6h", freq="15min").truncation] == [2, 24]
    with pytest.raises(LeakguardError, match="--freq"):
        audit(peeking, X, Y, k="6h")


def test_a_model_fed_on_another_scale_is_noticed():
    def trained_on_standard(x):
        return 3 * np.tanh(persistence(x) / 3) * 0.5 + 0.5 * np.tanh(x[:, -24:-18, 0])

    assert not audit(trained_on_standard, PAST, AHEAD).notes
    assert "another scale" in audit(trained_on_standard, 200 + 90 * PAST, 200 + 90 * AHEAD).notes[0]


def test_beyond_ten_thousand_windows_a_seeded_sample_is_scored():
    many = reference.horizon_windows(reference.hourly_load(12_000), 8, 6)
    first, again, other = (audit(persistence, *many, seed=seed) for seed in (1, 1, 2))
    assert first.windows == 10_000
    assert "10,000 of the 11,987" in first.notes[0]
    assert first.to_dict() == again.to_dict()
    assert first.scores != other.scores


def test_the_interval_covers_the_truth_although_windows_overlap():
    rng, covered = np.random.default_rng(0), {True: 0, False: 0}
    for _ in range(200):
        after, before = (np.convolve(rng.exponential(size=1049), np.ones(50), "valid") for _ in range(2))
        for respects in covered:
            low, high = scoring.interval("mae", 2 * after, before, 50 if respects else 1, ordered=True)
            covered[respects] += low < 2 < high
    assert covered[True] > 170
    assert covered[False] < 100
