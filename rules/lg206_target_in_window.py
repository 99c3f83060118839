"""The target among its own inputs.

The usual ways: a label index that is one short and so lies inside the input slice; one array given as both the data and
the targets of `timeseries_dataset_from_array`, which pairs each window with its own first row; and, in a table, the
target's own column, or a rolling mean or difference of it that was not shifted, and so holds the row being predicted.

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

from leakguard.lint.analysis.program import Program
from leakguard.lint.analysis.same_row import own_targets
from leakguard.lint.analysis.windows import is_label, same_series
from leakguard.lint.rule import Hit, Rule

HELP = "take each target from after its inputs: move the label index on, or `shift(1)` before the rolling window"
RULE = Rule("LG206", "target-in-window", "error", HELP)


def check(program: Program) -> Iterator[Hit]:
    for window in program.windows:
        if window.kind == "inside" and is_label(window) and same_series(window):
            yield Hit(window.targets, "this target lies inside its own input window", [(window.inputs, "the inputs")])
    yield from own_targets(program)
