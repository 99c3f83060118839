"""Random chains of honest steps, with or without one planted leak."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from leakguard import audit_features

HONEST = [
    lambda s: s.rolling(5, min_periods=1).mean(),
    lambda s: s.ewm(span=8).mean(),
    lambda s: s.cumsum(),
    lambda s: s - s.expanding().mean(),
    lambda s: s.diff(),
    lambda s: s.ffill(),
    lambda s: np.arcsinh(s),
    lambda s: s.astype("float32"),
]
LEAKS = [
    lambda s: s.shift(-3),
    lambda s: s.rolling(7, center=True, min_periods=1).mean(),
    lambda s: s.bfill(),
    lambda s: s.interpolate(),
    lambda s: s - s.mean(),
]
CHAINS = st.lists(st.lists(st.sampled_from(HONEST), min_size=1, max_size=3), min_size=1, max_size=4)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(CHAINS, st.none() | st.sampled_from(LEAKS), st.integers(1, 3), st.booleans(), st.integers(0, 99))
def test_only_the_planted_column_is_blamed(chains, leak, series, drops, seed):
    random = np.random.default_rng(seed)
    table = pd.MultiIndex.from_product([range(400), range(series)], names=["step", "site"]).to_frame(index=False)
    table["load"] = random.normal(50, 10, len(table))
    table.loc[random.integers(30, len(table) - 30), "load"] = np.nan

    def function(d):
        made = {f"honest_{number}": chain for number, chain in enumerate(chains)}
        for name, chain in (made | ({"planted": [leak, np.arcsinh]} if leak else {})).items():
            d[name] = d.load
            for step in chain:
                d[name] = d.groupby("site")[name].transform(step)
        d = d.drop(columns="load")
        return d[d.step > 5].reset_index(drop=True) if drops else d

    report = audit_features(function, table, time="step", group="site", seed=seed)
    assert [finding.column for finding in report.findings] == (["planted"] if leak else []), str(report)
    assert not report.undecided
