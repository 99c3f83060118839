import numpy as np
import pytest

from leakguard import reference
from leakguard.testing import assert_causal


def test_the_failure_is_the_shrunk_example():
    def model(x):
        y = x.cumsum(axis=1)
        y[:, 3] += x[:, 7, 1:]
        return y

    expected = r"4 steps ahead; changing step 7, channel 1 of 'x' from \S+ to \S+ moves output step 3 from"
    with pytest.raises(AssertionError, match=expected):
        assert_causal(model, input_shape=(12, 2))
    assert_causal(model, input_shape=(12, 2), known_future=1)


def test_what_could_not_be_checked_does_not_pass():
    with pytest.raises(AssertionError, match=r"undecided.*barely move"):
        assert_causal(np.ones_like, input_shape=(12, 1))


def test_a_warning_fails_only_when_asked():
    X, y = reference.per_step_windows(reference.hourly_load(200), 12)
    assert_causal(lambda x: -x, X, y)
    with pytest.raises(AssertionError, match="no-skill"):
        assert_causal(lambda x: -x, X, y, fail_on="warning")
