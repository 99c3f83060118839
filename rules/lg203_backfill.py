"""A gap filled from a later row.

`bfill`, interpolation, and a backward or nearest `reindex` copy a value that was not yet measured into the gap before
it. In production the gap has no later row. A `bfill` straight after `ffill` touches only the first rows, and is not
reported.

Bad:

```python
import pandas as pd
from sklearn.linear_model import Ridge

load = pd.read_csv("load.csv")
load["mw"] = load["mw"].interpolate()
forecaster = Ridge().fit(load[["mw"]], load["next_hour"])
```

Good:

```python
import pandas as pd
from sklearn.linear_model import Ridge

load = pd.read_csv("load.csv")
load["mw"] = load["mw"].ffill()
forecaster = Ridge().fit(load[["mw"]], load["next_hour"])
```
"""

from collections.abc import Iterator, Sequence
from itertools import islice

from leakguard.lint.flow.values import Value, constants, reach
from leakguard.lint.model.destinations import destination, newest_first
from leakguard.lint.model.lineage import sources
from leakguard.lint.model.program import Program
from leakguard.lint.rule import Hit, Rule, Sign

BACKWARD = ("bfill", "backfill", "backward_fill")
FORWARD = ("ffill", "pad", "forward_fill", "forward")
BY_METHOD = ("fillna", "fill_null", "reindex", "asfreq", "reindex_like")
GAP_TESTS = ("isnan", "isfinite", "isna", "isnull", "notna", "notnull")
TRIGGERS = [
    [Sign("interp"), Sign(" ".join(GAP_TESTS))],
    [
        Sign(
            " ".join((*BACKWARD, "interpolate", "interpolate_by")),
            near=r"fill\(|interpolate\w*\(|(?:method|strategy)[\"']?\s*[=:]|fillna\(",
        )
    ],
    [Sign(" ".join(BY_METHOD), r"\("), Sign("backward nearest", "['\"]")],
]
RULE = Rule("LG203", "backfill", "warning", "fill forward (`ffill`), or drop the rows that have no past", TRIGGERS)


def check(program: Program) -> Iterator[Hit]:
    fills = [call for call in program.calls("interp") if call.lib == "numpy" and _fills_gaps(call)]
    for call in program.calls(*BACKWARD, *BY_METHOD, "interpolate", "interpolate_by"):
        if call.base is not None and _fills_from_later(call) and not _follows_a_forward_fill(call):
            fills.append(call)
    for call in fills:
        if not newest_first(call) and (where := destination(program, call)):
            yield Hit(call, "this fills gaps from later rows, which production will not have", [where])


def _fills_gaps(interp: Value) -> bool:
    """`np.interp` from the points that are not missing; otherwise it rescales or looks up."""
    known = reach(filter(None, (interp.arg(1, "xp"),)), lambda value: () if value.name in GAP_TESTS else value.inputs)
    return any(each.is_call(*GAP_TESTS) for each in islice(known, 20))


def _methods(call: Value) -> list[object]:
    return constants(call.arg(0 if call.name == "interpolate" else None, "method", "strategy"))


def _fills_from_later(call: Value) -> bool:
    if any(axis in (1, "columns") for axis in constants(call.kwargs.get("axis"))):
        return False
    if call.name.startswith("interpolate"):
        return not any(method in (*FORWARD, "zero") for method in _methods(call))
    return call.name in BACKWARD or any(method in (*BACKWARD, "backward", "nearest") for method in _methods(call))


def _follows_a_forward_fill(call: Value) -> bool:
    def earlier(value: Value) -> Sequence[Value]:
        return (
            value.args[1:]
            if value.op == "store"
            else sources(value)[:1]
            if value is call or value.op == "index" or value.name in (*BACKWARD, "fillna")
            else []
        )

    fills = (each for each in reach((call,), earlier) if each is not call and each.op == "call")
    return any(
        "limit" not in each.kwargs and (each.name in FORWARD or set(_methods(each)) & set(FORWARD)) for each in fills
    )
