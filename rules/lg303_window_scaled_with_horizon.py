"""A sample scaled by statistics of its history and its horizon together.

Once history and horizon are normalised as one piece, the history shows where the horizon lies: if its values are all
below zero, the series is about to rise.

Bad:

```python
def forecast_sample(series, i, history, horizon):
    window = series[i : i + history + horizon]
    window = (window - window.mean()) / 2
    x, y = window[:history], window[history:]
    return x, y
```

Good:

```python
def forecast_sample(series, i, history, horizon):
    window = series[i : i + history + horizon]
    window = (window - window[:history].mean()) / 2
    x, y = window[:history], window[history:]
    return x, y
```
"""

from collections.abc import Iterator

from leakguard.lint.analysis import statistics
from leakguard.lint.analysis.keys import parts_of
from leakguard.lint.analysis.lineage import lineage, sources
from leakguard.lint.analysis.program import Program
from leakguard.lint.analysis.windows import Window, in_one_sample, is_window
from leakguard.lint.interpreter.values import Value, reach
from leakguard.lint.rule import Hit, Rule

HELP = "take the statistics from the history alone, and apply them to both parts"
RULE = Rule("LG303", "window-scaled-with-horizon", "error", HELP)


def check(program: Program) -> Iterator[Hit]:
    windows: dict[Value, list[tuple[Window, set[Value]]]] = {}  # by each value that holds both history and horizon
    for window in (window for window in program.windows if window.kind == "after"):
        inputs = set(in_one_sample(window.inputs))
        for both in inputs.intersection(in_one_sample(window.targets)):
            windows.setdefault(both, []).append((window, inputs))
    for found in statistics.fitted(program) if windows else ():
        whole = list(reach((found.data,), lambda value: () if _cuts_rows(value) else sources(value)[:1]))
        per_sample = is_window(whole[-1]) or statistics.axis_of(found.at) == 1
        for window, inputs in windows.get(whole[-1], ()) if per_sample else ():
            scales_inputs = any(each in inputs or window.inputs in lineage(each) for each in found.applied)
            cuts_steps = is_window(whole[-1]) or any(parts_of(key)[1] for key in window.inputs.args[:1])
            if scales_inputs and cuts_steps and window.inputs not in whole:
                story = [(window.inputs, "the history is cut here"), (window.targets, "and the horizon here")]
                yield Hit(found.at, f"{found.what} over the history and the horizon together", story)


def _cuts_rows(value: Value) -> bool:
    if value.op != "index":
        return value.op == "item"
    return any(
        part.op == "slice" and any(bound.data is not None or bound.op != "const" for bound in part.args[:2])
        for part in (value.args[0], *value.args[0].args[:2])
    )
