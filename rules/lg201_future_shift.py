"""A value from a later row among the features.

`shift(-1)` is how a label is made, and is then no leak. The same value as a feature hands the model its answer. So do
a negative `diff`, `pct_change` or `roll`, a forward-looking window, a window over reversed rows or across the end of a
series, and a label column that is left among the features. Leads and lags add up: a lead that is lagged back is fine.
Rows sorted newest first, and calendar columns, which are known ahead, are not reported.

Bad:

```python
import pandas as pd
from sklearn.linear_model import Ridge

load = pd.read_csv("load.csv")
load["target"] = load["mw"].shift(-1)
load["change"] = load["mw"].diff(-1)
forecaster = Ridge().fit(load[["mw", "change"]], load["target"])
```

Good:

```python
import pandas as pd
from sklearn.linear_model import Ridge

load = pd.read_csv("load.csv")
load["target"] = load["mw"].shift(-1)
load["change"] = load["mw"].diff(1)
forecaster = Ridge().fit(load[["mw", "change"]], load["target"])
```
"""

from collections.abc import Iterator

from leakguard.lint.analysis.ahead import lookaheads
from leakguard.lint.analysis.destinations import feature_destination
from leakguard.lint.analysis.keys import parts_of
from leakguard.lint.analysis.lineage import sources
from leakguard.lint.analysis.order import newest_first
from leakguard.lint.analysis.program import Program
from leakguard.lint.interpreter.arithmetic import add, linear, steps
from leakguard.lint.interpreter.values import Value, reach
from leakguard.lint.rule import Hit, Rule

AHEAD = "this takes values from later rows, and they end up among the features"
CROSSES = "this window runs on from one series into the next, whose first rows get the last rows of the one before"
HELP = "features may use only the present and earlier rows; if this is the label, drop it from the features"
RULE = Rule("LG201", "future-shift", "error", HELP)


def check(program: Program) -> Iterator[Hit]:
    for call, effect, where in lookaheads(program, "shift"):
        yield Hit(call, CROSSES if effect.name else AHEAD, [where])
    for read in (read for value in program.values if value.op == "store" for read in _later_rows(value)):
        if not newest_first(read) and (end := feature_destination(program, read)):
            yield Hit(read, AHEAD, [end])


def _later_rows(store: Value) -> Iterator[Value]:
    """`table[i] = ... series[i + 1] ...`, in a loop."""
    position = linear(parts_of(store.args[0])[0])
    if not steps(position):
        return
    for value in reach(store.args[1:], lambda v: sources(v) if v.op == "binop" and not v.names else ()):
        if value.op == "index":
            lead = add(linear(parts_of(value.args[0])[0]), position, -1)
            if set(lead) == {1} and lead[1] > 0 and _fills_a_column(store):
                yield value


def _fills_a_column(store: Value) -> bool:
    column = parts_of(store.args[0])[1]
    return column is not None and isinstance(column.data, str)
