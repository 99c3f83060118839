"""A scaler or statistic taken over the whole series, before it is split.

The test period's level and range then shape the training data: a min-max scale tells the model how high prices will
go. Hand-written forms count: `(x - x.mean()) / x.std()`, `x / x.max()`, `fillna(x.median())`. A statistic that only
feeds a metric or a plot is not reported.

Bad:

```python
import pandas as pd
from sklearn.preprocessing import MinMaxScaler

load = pd.read_csv("load_forecast.csv")[["mw"]]
scaled = MinMaxScaler().fit_transform(load)
train, test = scaled[:8000], scaled[8000:]
```

Good:

```python
import pandas as pd
from sklearn.preprocessing import MinMaxScaler

load = pd.read_csv("load_forecast.csv")[["mw"]]
scaler = MinMaxScaler().fit(load[:8000])
train, test = scaler.transform(load[:8000]), scaler.transform(load[8000:])
```
"""

from collections.abc import Iterator

from leakguard.lint.flow.values import Value
from leakguard.lint.model import statistics
from leakguard.lint.model.columns import fate, lineage
from leakguard.lint.model.destinations import inside_a_window, is_known_ahead
from leakguard.lint.model.program import Program
from leakguard.lint.model.splits import WORDS, parts_behind, split_at
from leakguard.lint.model.statistics import Fitted
from leakguard.lint.rule import Hit, Rule

HELP = "split first, fit on the training rows alone, and apply that to the rest"
RULE = Rule("LG301", "fit-before-split", "warning", HELP, (statistics.WORDS, WORDS))


def check(program: Program) -> Iterator[Hit]:
    for found in statistics.fitted(program):
        if (
            statistics.axis_of(found.at) in (1, -1, "columns")
            or inside_a_window(program, found.data)
            or is_known_ahead(found.data)
        ):
            continue
        parts = parts_behind(found.data)
        if "train" in parts and parts & {"test", "validation"}:
            if any(fate(each).feature for each in found.applied):
                yield Hit(
                    found.at, f"{found.what} over training and held-out rows together", [(found.data, "joined here")]
                )
        elif not parts and (split := _split(found)):
            yield Hit(found.at, f"{found.what} over all rows, the held-out ones included", [split])


def _split(found: Fitted) -> tuple[Value, str] | None:
    whole = set(lineage(found.data))
    for applied in found.applied:
        ends = fate(applied)
        for value in ends.reached:
            if split := split_at(value) or next(
                filter(None, (split_at(user) for user in value.users if user.op == "call")), None
            ):
                return split.at, "split here, afterwards"
        for value in lineage(applied):  # fitted on the whole, and applied to a part
            if (split := split_at(value)) and whole & set(lineage(value)):
                return split.at, "split here"
    return None
