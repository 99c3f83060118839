"""Correct code that looks like a leak, beside the twin that is one."""

import pytest

import leakguard

HEAD = """'Forecast the flow.'
import numpy as np, pandas as pd
from sklearn.linear_model import Ridge
df = pd.read_csv('a.csv')
"""
SCALED = (
    "early = df.t < 5\ndf['z'] = df.q / {}.max()\ntrain, test = df[early], df[~early]\nRidge().fit(train[['z']], y)"
)
# The code, then what makes it correct, and what makes it leak.
TWINS = {
    "head and tail": ("LG206", "Ridge().fit(df[['q', 'p']].head(-1), df['q'].{}(-1))", "tail", "head"),
    "positions": (
        "LG206",
        "i = np.arange(1, len(df))\nRidge().fit(df[['q', 'p']].values[{}], df['q'].values[i])",
        "i - 1",
        "i",
    ),
    "a running total": (
        "LG206",
        "df['m'] = {}\nRidge().fit(df[['m', 'p']], df['q'])",
        "df['q'].cumsum() - df['q']",
        "df['q'].cumsum()",
    ),
    "every column": (
        "LG206",
        "for c in df.columns:\n    if c != '{}':\n        df[f'{{c}}_m'] = df[c].rolling(3).mean()\n"
        "Ridge().fit(df.drop(columns='q'), df['q'])",
        "q",
        "p",
    ),
    "summed by day": (
        "LG206",
        "d = df.groupby('day').sum()\nd['m'] = d['q']{}.rolling(3).mean()\nRidge().fit(d[['m', 'p']], d['q'])",
        ".shift()",
        "",
    ),
    "listed before it was made": (
        "LG202",
        "early = list(df.columns)\ndf['m'] = df['q'].rolling(5, center=True).mean()\nlate = list(df.columns)\n"
        "Ridge().fit(df[{}], y)",
        "early",
        "late",
    ),
    "masked rows": ("LG301", SCALED, "df.q.where(early)", "df.q"),
    "whole students": (
        "LG302",
        "from sklearn.model_selection import train_test_split\na, b = train_test_split({})",
        "[rows for _, rows in df.groupby('who')]",
        "df",
    ),
    "newest first in each series": (
        "LG201",
        "df = df.sort_values(['s', 't'], ascending=[True, {}])\ndf['m'] = df['p'].shift(-1)\n"
        "Ridge().fit(df[['m']], df['q'])",
        "False",
        "True",
    ),
}


@pytest.mark.parametrize(("rule", "code", "correct", "leaking"), TWINS.values(), ids=TWINS)
def test_only_the_twin_is_reported(project, rule, code, correct, leaking):
    project({"correct.py": HEAD + code.format(correct), "leaking.py": HEAD + code.format(leaking)})
    assert [(each.span.path, each.code) for each in leakguard.check().findings] == [("leaking.py", rule)]
