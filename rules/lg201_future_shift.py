"""A value from a later row among the features.

`shift(-1)` is how a label is made, and is then no leak. The same value as a feature hands the model its answer. So do
a negative `diff`, `pct_change` or `roll`, a forward-looking window, and a label column that is left among the features.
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

from leakguard.lint.flow.values import Value, reach
from leakguard.lint.model.arithmetic import add, least, linear, sign, steps
from leakguard.lint.model.destinations import feature_destination, is_reversed, newest_first
from leakguard.lint.model.keys import parts_of
from leakguard.lint.model.lineage import sources
from leakguard.lint.model.program import Program
from leakguard.lint.rule import Hit, Rule, Sign

SHIFTS = ("shift", "diff", "pct_change", "roll")
RUNNING = ("rolling", "expanding", "ewm", "cumsum", "cummax", "cummin", "cumprod")
HELP = "features may use only the present and earlier rows; if this is the label, drop it from the features"
TRIGGERS = [
    [Sign(" ".join(SHIFTS), r"(?<!torch\.roll)(?<!np\.diff)\((?!\s*(?:\w+=)?\d*\s*\))")],
    [Sign(" ".join(RUNNING), near=r"::\s*-1|FixedForward")],
    [Sign("loc at", r"\[\s*\w+\s*\+\s*\d")],
]
RULE = Rule("LG201", "future-shift", "error", HELP, TRIGGERS)


def check(program: Program) -> Iterator[Hit]:
    found = [call for call in program.calls(*SHIFTS) if _reads_ahead(call) and not _shifted_back(call)]
    found += [call for call in program.calls(*RUNNING) if call.subject and is_reversed(call.subject)]
    found += [
        call
        for call in program.calls("rolling")
        if (size := call.arg(0, "window")) and size.is_call("FixedForwardWindowIndexer")
    ]
    found += [read for value in program.values if value.op == "store" for read in _later_rows(value)]
    for call in found:
        if not newest_first(call) and (where := feature_destination(program, call)):
            yield Hit(call, "this takes values from later rows, and they end up among the features", [where])


def _amount(call: Value) -> Value | None:
    return call.option(0, "periods", "shift", "n")


def _reads_ahead(call: Value) -> bool:
    along_rows = call.name != "roll" or call.lib == "numpy"
    return along_rows and sign(_amount(call)) == -1 and call.lib != "torch" and not _is_across(call)


def _is_across(call: Value) -> bool:
    axis = call.kwargs.get("axis")
    return axis is not None and axis.data not in (0, "index")


def _shifted_back(call: Value) -> bool:
    """Whether every use of the value first moves it back at least as far."""

    def undoes(user: Value) -> bool:
        total = (
            add(linear(_amount(user) or user), linear(_amount(call) or call))
            if _amount(user)
            else add({1: 1}, linear(_amount(call) or call))
        )
        return user.is_call("shift") and (least(total) is not None and (least(total) or 0) >= 0)

    chain = list(reach((call,), lambda v: () if undoes(v) or len(v.users) != 1 else v.users))
    return undoes(chain[-1])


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
