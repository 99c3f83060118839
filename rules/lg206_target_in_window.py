"""The target among its own inputs.

The usual ways: a label index that is one short and so lies inside the input slice; one array given as both the data and
the targets of `timeseries_dataset_from_array`, which pairs each window with its own first row; and, in a table, a rolling
mean or difference of the target that was not shifted, and so includes the row being predicted.

Bad:

```python
import numpy as np

def forecast_windows(series, width):
    X, y = [], []
    for i in range(len(series) - width):
        X.append(series[i : i + width])
        y.append(series[i + width - 1])
    return np.array(X), np.array(y)
```

Good:

```python
import numpy as np

def forecast_windows(series, width):
    X, y = [], []
    for i in range(len(series) - width):
        X.append(series[i : i + width])
        y.append(series[i + width])
    return np.array(X), np.array(y)
```
"""

from collections.abc import Iterator

from leakguard.lint.flow.values import Value, reach
from leakguard.lint.model.columns import FITS, columns_read, fate, is_transformer, sources
from leakguard.lint.model.program import Program
from leakguard.lint.model.windows import GENERATORS, is_label, same_series
from leakguard.lint.rule import Hit, Rule

INCLUDES_ITS_ROW = ("rolling", "expanding", "ewm", "diff", "pct_change", "cumsum", "rolling_mean", "ewm_mean")
HELP = "take each target from after its inputs: move the label index on, or `shift(1)` before the rolling window"
WORDS = " ".join((*GENERATORS, *INCLUDES_ITS_ROW, "range", "__getitem__", "while"))
RULE = Rule("LG206", "target-in-window", "error", HELP, (WORDS, "*target* *label* y Y ys fit *_y* *y_* dataY"))


def check(program: Program) -> Iterator[Hit]:
    for window in program.windows:
        if window.kind == "inside" and is_label(window) and same_series(window):
            yield Hit(window.targets, "this target lies inside its own input window", [(window.inputs, "the inputs")])
    if not program.windows:
        for fit in program.calls(*FITS):
            if not is_transformer(fit.base) and (labels := fit.arg(1, "y")) is not None:
                yield from _unshifted(program, fit, labels)


def _unshifted(program: Program, fit: Value, labels: Value) -> Iterator[Hit]:
    """Features that summarise the target up to and including the row that they are to predict."""
    if len(target := columns_read(labels)) != 1 or _moved(labels):
        return
    for call in program.calls(*INCLUDES_ITS_ROW):
        if call.base is None or columns_read(call.base) != target or _moved(call.base) or "closed" in call.kwargs:
            continue
        found = fate(call)
        lagged = any(value.is_call("shift") and carried.columns is None for value, carried in found.reached.items())
        if (
            found.feature
            and found.feature.sure
            and found.label is None
            and not lagged
            and fit.arg(0, "X", "x") in found.reached
        ):
            message = f"this includes the row's own `{min(target)}`, which is the target"
            yield Hit(call, message, [(fit, "it is a feature here, and that column is the label")])


def _moved(value: Value) -> bool:
    """Whether the column was shifted, or the rows cut out of line, on the way to this value."""
    names = columns_read(value)

    def up(each: Value) -> list[Value]:
        if each.op == "store" and each.base is not None:
            return [each.args[1]] if each.args[0].data in names else [each.base]
        return sources(each)

    return any(each.is_call("shift", "roll") for each in reach((value,), up))
