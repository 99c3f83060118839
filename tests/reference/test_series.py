import numpy as np
import pytest

from leakguard import LeakguardError
from leakguard.reference import horizon_windows, hourly_load, per_step_windows


def test_load_is_seeded_and_about_standard():
    load = hourly_load()
    assert np.array_equal(load, hourly_load())
    assert not np.array_equal(load, hourly_load(seed=1))
    assert abs(load.mean()) < 0.2
    assert 0.8 < load.std() < 1.2


def test_load_repeats_by_the_day_but_not_exactly():
    load = hourly_load()
    assert 0.5 < np.corrcoef(load[24:], load[:-24])[0, 1] < 0.9


def test_per_step_targets_are_the_next_values():
    X, y = per_step_windows(np.arange(6), steps=3, stride=2)
    assert X[..., 0].tolist() == [[0, 1, 2], [2, 3, 4]]
    assert y[..., 0].tolist() == [[1, 2, 3], [3, 4, 5]]


def test_horizon_targets_follow_their_window():
    X, y = horizon_windows(np.arange(6), steps=3, horizon=2)
    assert X[..., 0].tolist() == [[0, 1, 2], [1, 2, 3]]
    assert y.tolist() == [[3, 4], [4, 5]]


def test_short_series_is_refused():
    with pytest.raises(LeakguardError, match="need 192 values, and the series has 100"):
        horizon_windows(hourly_load(100))
