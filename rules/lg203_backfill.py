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

from leakguard.lint.analysis.ahead import lookaheads
from leakguard.lint.analysis.lineage import sources
from leakguard.lint.analysis.program import Program
from leakguard.lint.interpreter.values import Value, reach
from leakguard.lint.libraries.dataframes import FILLS_BACKWARD, FILLS_FORWARD, fill_methods
from leakguard.lint.rule import Hit, Rule

RULE = Rule("LG203", "backfill", "warning", "fill forward (`ffill`), or drop the rows that have no past")


def check(program: Program) -> Iterator[Hit]:
    for call, _, where in lookaheads(program, "fill"):
        if not _follows_a_forward_fill(call):
            yield Hit(call, "this fills gaps from later rows, which production will not have", [where])


def _follows_a_forward_fill(call: Value) -> bool:
    def earlier(value: Value) -> Sequence[Value]:
        return (
            value.args[1:]
            if value.op == "store"
            else sources(value)[:1]
            if value is call or value.op == "index" or value.name in (*FILLS_BACKWARD, "fillna")
            else []
        )

    fills = (each for each in reach((call,), earlier) if each is not call and each.op == "call")
    return any(
        "limit" not in each.kwargs and (each.name in FILLS_FORWARD or set(fill_methods(each)) & set(FILLS_FORWARD))
        for each in fills
    )
