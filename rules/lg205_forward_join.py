"""A join that brings later rows to earlier ones.

A forward or nearest `merge_asof` does it outright. So does a coarse bar joined by its opening time: `resample("1D")`
labels each day by its start, so every hour of the day gets a figure that is complete only at midnight. A statistic of
the row's own day, through `groupby(date).transform`, is the same leak.

Bad:

```python
import pandas as pd
from sklearn.linear_model import Ridge

load = pd.read_csv("load.csv", index_col=0, parse_dates=True)
daily = load["mw"].resample("1D").max()
load["peak"] = daily.reindex(load.index, method="ffill")
forecaster = Ridge().fit(load[["peak"]], load["mw"].shift(-1))
```

Good:

```python
import pandas as pd
from sklearn.linear_model import Ridge

load = pd.read_csv("load.csv", index_col=0, parse_dates=True)
daily = load["mw"].resample("1D").max().shift(1)
load["peak"] = daily.reindex(load.index, method="ffill")
forecaster = Ridge().fit(load[["peak"]], load["mw"].shift(-1))
```
"""

import re
from collections.abc import Iterator
from functools import partial

from leakguard.lint.analysis.destinations import Destination, destination, feature_destination, is_known_ahead
from leakguard.lint.analysis.lineage import columns_read, sources
from leakguard.lint.analysis.periods import grouping, is_period, joined_back
from leakguard.lint.analysis.program import Program
from leakguard.lint.analysis.words import AHEAD, LABELS, says
from leakguard.lint.interpreter.values import Value, constant, constants, reach
from leakguard.lint.rule import Hit, Rule

ASOF = {"merge_asof": "direction", "join_asof": "strategy"}
SUMMARIES = ("mean", "sum", "max", "min", "last", "median", "std", "ohlc", "agg", "aggregate")
HELP = "join backward, and shift a coarse bar by one so that it is used only once it has closed"
WHOLE_PERIOD = "this gives each row a statistic of its whole period, later rows included"
RULE = Rule("LG205", "forward-join", "error", HELP)


def check(program: Program) -> Iterator[Hit]:
    for call in program.calls(*ASOF):
        ahead = {"forward", "nearest"} & set(constants(call.kwargs.get(ASOF[call.name])))
        if ahead and (where := _destination(program, call, call.option(0, "right", "other"))):
            yield Hit(call, "this join takes the match from a later row", [where])
    for join in program.calls(*ASOF, "reindex", "merge", "join"):
        coarse = join.base if join.name == "reindex" else join.option(0, "right", "other")
        if (
            (bars := _bars_by_opening_time(coarse))
            and _is_finer(join, bars)
            and (where := _destination(program, join, coarse))
        ):
            story = [(bars, "each bar is labelled by its start here"), where]
            yield Hit(join, "this joins each bar to rows from before the bar closed", story)
    for call in program.calls("transform", "mapped", *SUMMARIES):
        ends = feature_destination if call.name in ("transform", "mapped") else partial(_destination, brought=call)
        if _spreads_a_period(call) and (where := ends(program, call)):
            yield Hit(call, WHOLE_PERIOD, [where])
    for call in program.calls("over"):
        if _over_a_period(call) and (where := feature_destination(program, call)):
            yield Hit(call, WHOLE_PERIOD, [where])


def _destination(program: Program, join: Value, brought: Value | None) -> Destination | None:
    """A label may be joined from ahead."""
    if brought is not None and says((*brought.names[:1], *columns_read(brought)), LABELS | AHEAD):
        return None
    if brought is not None and is_known_ahead(program, brought):
        return None
    return feature_destination(program, join) if join.name == "reindex" else destination(program, join)


def _before(value: Value) -> list[Value]:
    moved = value.is_call("shift", "tshift") or value.op == "binop" or value.is_call("resample")
    return (
        []
        if moved or (value.op == "store" and value.args[1].op == "binop" and "elta" in repr(value.args[1].args))
        else sources(value)[:1]
    )


def _bars_by_opening_time(table: Value | None) -> Value | None:
    chain = list(reach(filter(None, (table,)), _before))
    bars = chain[-1] if chain else None
    if (
        bars is None
        or not bars.is_call("resample")
        or not any(each.is_call(*SUMMARIES) and not _is_opening_value(each) for each in chain)
    ):
        return None
    by_its_end = re.fullmatch(r"\d*(W(-\w+)?|B?[MQYA]E?)", str(constant(bars.arg(0, "rule"))))
    return None if constant(bars.kwargs.get("label"), "right" if by_its_end else "left") == "right" else bars


def _is_finer(join: Value, bars: Value) -> bool:
    """Whether the other side still has the rows that the bars were made from."""
    other = join.arg(0, "index", "labels") if join.name == "reindex" else join.subject
    rows = list(reach(filter(None, (other,)), lambda v: [v.base] if v.base and v.name == "index" else sources(v)[:1]))
    same_table = bool(rows) and rows[-1] in set(reach((bars,), lambda v: sources(v)[:1]))
    return same_table and not any(each.is_call("resample", "groupby", "date_range") for each in rows)


def _spreads_a_period(call: Value) -> bool:
    """By `transform`, or by merging or mapping the statistic back onto the rows."""
    if call.name == "mapped":
        call = call.subject if call.subject is not None and call.subject.is_call(*SUMMARIES) else call
        if call.base is None or call.base.name != "transform":
            return False
    if (group := grouping(call)) is None or not is_period(group) or _is_opening_value(call):
        return False
    if call.name == "transform" or (call.base is not None and call.base.name == "transform"):
        return call.name != "transform" or constant(call.arg(0)) in SUMMARIES
    return group.name != "resample" and bool(joined_back(call, group))


def _over_a_period(call: Value) -> bool:
    return call.base is not None and call.base.is_call(*SUMMARIES) and is_period(call)


def _is_opening_value(summary: Value) -> bool:
    return "first" in constants(summary.arg(0))
