"""A leak is found however it is spelled or spread over definitions, in a program of any size."""

from textwrap import indent

import pytest

import leakguard

HEAD = '''"""Forecast the load."""
import numpy as np
import pandas as pd
from keras.callbacks import EarlyStopping
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler
from torch import nn
'''
SCALED = "z = StandardScaler().fit_transform(df)\n"
SPLIT = "train, test = z[:800], z[800:]\n"
# The code, the helpers, and the statements that use them on `df`.
LEAKS = {
    "statistics from a helper": (
        "LG301",
        "def moments(x):\n    return x.mean(), x.std()\n",
        "mu, sd = moments(df)\nz = (df - mu) / sd\n" + SPLIT,
    ),
    "fitted in a helper": (
        "LG301",
        "def learn(step, x):\n    step.fit(x)\n    return step\n",
        "z = learn(StandardScaler(), df).transform(df)\n" + SPLIT,
    ),
    "learnt in one method, used in another": (
        "LG301",
        "class Z:\n    def learn(self, x): self.m = x.mean()\n    def use(self, x): return x - self.m\n",
        "k = Z()\nk.learn(df)\nz = k.use(df)\n" + SPLIT,
    ),
    "parts with short names": ("LG301", "def halves(x):\n    return x[:9], x[9:]\n", SCALED + "tr, te = halves(z)\n"),
    "a rounded share": ("LG301", "", SCALED + "n = round(len(z) * 0.8)\na, b = z[:n], z[n:]\nRidge().fit(a, a)\n"),
    "a cut on its own line": ("LG301", "", SCALED + "train = np.array(\n    z[:800]\n)\nRidge().fit(train, train)\n"),
    "saved with NumPy": ("LG301", "", SCALED + "np.save('z.npy', z)\n"),
    "stopped on a part with a short name": (
        "LG304",
        "",
        "X_tr, X_te = df[:8], df[8:]\nmodel.fit(X_tr, validation_data=(X_te, X_te), callbacks=[EarlyStopping()])\n",
    ),
    "a statistic under another name": ("LG301", "centre = np.mean\n", "z = df - centre(df)\n" + SPLIT),
    "halves": ("LG301", "", SCALED + "n = len(z) // 2\na, b = z[:n], z[n:]\nRidge().fit(a, a)\n"),
    "bounds in variables": (
        "LG206",
        "",
        "X, Y = [], []\nfor i in range(99):\n    a, b = i, i + 24\n    X.append(df[a:b])\n    Y.append(df[b - 1])\n",
    ),
    "a layer named by a string": (
        "LG107",
        "",
        "out, _ = getattr(nn, 'GRU')(1, 8)(df)\nlast = out[:, -1]\n",
    ),
}


def codes(project, text):
    project({"a.py": HEAD + text})
    return [finding.code for finding in leakguard.check(no_cache=True).findings]


@pytest.mark.parametrize("padding", ["", "# padding\n" * 30_000], ids=["small", "large"])
@pytest.mark.parametrize("name", LEAKS)
def test_in_a_script_and_in_a_function_that_nothing_calls(project, name, padding):
    code, helpers, body = LEAKS[name]
    assert codes(project, f"{helpers}df = pd.read_csv('load.csv')\n{body}{padding}") == [code]
    assert codes(project, f"{helpers}def prepare(df):\n{indent(body, '    ')}{padding}") == [code]


@pytest.mark.parametrize(("depth", "code"), [(20, 1), (40, 2)])
def test_a_flag_passed_down_many_calls_is_never_dropped(project, depth, code):
    first = "def f0(both):\n    return nn.GRU(1, 8, bidirectional=both)\n"
    calls = "".join(f"def f{n + 1}(both):\n    return f{n}(both)\n" for n in range(depth))
    project({"a.py": f"{HEAD}{first}{calls}f{depth}(True)\n"})
    assert leakguard.check().exit_code == code


@pytest.mark.parametrize("cut", ["z[:8000]", "z[: int(round(0.6 * len(z)))]", "z.loc[:'2020-01-01']"])
@pytest.mark.parametrize("trimmed", ["df", "df[500:]", "df[:'2023']"])
def test_a_split_needs_no_names_and_a_trim_is_none(project, cut, trimmed):
    project({"a.py": f"{HEAD}df = pd.read_csv('a.csv')\ndf = {trimmed}\n{SCALED}Ridge().fit({cut}, y)\n"})
    assert [finding.code for finding in leakguard.check().findings] == ["LG301"]
