"""Models that read ahead only where the data does something rare."""

import numpy as np
import pytest

from leakguard import audit, reference

STEPS = 48
RARE = {
    "a zero": (lambda x: x == 0, 0),
    "a sentinel": (lambda x: x == -999, -999),
    "a spike": (lambda x: x > 400, 500),
    "a filler": (lambda x: x == 10.25, 10.25),
}


def filling(is_rare, shift):
    def model(x):
        padded = np.pad(x, [(0, 0), (1, 1), (0, 0)], mode="edge")
        return np.where(is_rare(x), padded[:, 1 + shift : STEPS + 1 + shift][:, : x.shape[1]], x)

    return model


@pytest.mark.parametrize("name", RARE)
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_rare_value_in_the_data_is_found_on_every_seed(name, shuffled):
    is_rare, value = RARE[name]
    series = 10 + reference.hourly_load(5000)
    series[[1234] if name != "a filler" else np.arange(40, 5000, 250)] = value
    X, y = reference.per_step_windows(series, STEPS)
    order = np.random.default_rng(0).permutation(len(X)) if shuffled else slice(None)
    assert {audit(filling(is_rare, 1), X[order], seed=seed, k=1).verdict for seed in range(5)} == {"leak"}
    assert audit(filling(is_rare, -1), X[order], y[order], k=1).verdict == "clean"


@pytest.mark.parametrize("is_rare", [lambda x: x == 0, lambda x: np.abs(x) > 3, lambda x: x < -15])
def test_without_data_the_events_are_planted(is_rare):
    for shift, verdict in ((1, "leak"), (-1, "clean")):
        assert {audit(filling(is_rare, shift), input_shape=(STEPS, 1), seed=n).verdict for n in range(10)} == {verdict}
