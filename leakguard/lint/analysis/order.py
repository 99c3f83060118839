"""The order of a table's rows: by time, newest first, or by series and then time."""

from leakguard.lint.analysis.keys import parts_of
from leakguard.lint.analysis.lineage import lineage, sources
from leakguard.lint.analysis.periods import grouping
from leakguard.lint.interpreter.values import Value, constant, members, reach

_SORTS = ("sort_values", "sort_index", "sort")


def _upstream(value: Value) -> list[Value]:
    """The value and its tables, back to the last sort."""
    return list(reach((value,), lambda each: () if each.is_call(*_SORTS) else sources(each)[:1]))


def _reverses(value: Value) -> bool:
    if value.op == "index":
        return (rows := parts_of(value.args[0])[0]).op == "slice" and constant(rows.args[2]) == -1
    return value.is_call("flip", "flipud", "reverse") and value.lib != "torch"


def newest_first(value: Value) -> bool:
    """Whether the rows were last put in descending order."""
    chain = _upstream(value)
    if not (sort := chain[-1]).is_call(*_SORTS):
        return False
    down, up = (
        next(map(constant, reversed(members(sort.kwargs.get(word)))), None) for word in ("descending", "ascending")
    )
    descending = down or up is False  # of several keys, the last is the time
    return bool(descending) != bool(sum(map(_reverses, chain)) % 2)


def runs_backwards(call: Value) -> bool:
    """Whether a call works on rows that are reversed for its sake. A file that is reversed once was newest first."""
    reversals = list(filter(_reverses, _upstream(call)))
    if len(reversals) % 2 == 0 or newest_first(reversals[0].subject or call):
        return False
    if not reversals[0].names and reversals[0].frame is call.frame and call.holds(reversals[0]):
        return True
    onward = list(reach((call,), lambda each: () if each.op == "store" else each.users[:1]))[:8]
    table = onward[-1].base if onward[-1].op == "store" else None
    return any(map(_reverses, onward)) or (table is not None and reversals[0] not in set(lineage(table)))


def crosses_series(window: Value) -> bool:
    """A plain window after a grouped shift, in rows sorted by series: it starts in the series before."""
    shift = window.base
    if (
        shift is None
        or not shift.is_call("shift")
        or (group := grouping(shift)) is None
        or shift.inputs[0].op == "item"
    ):
        return False
    sort, keys = _upstream(group)[-1], list(map(constant, members(group.arg(0, "by"))))
    first = constant(next(iter(members(sort.arg(0, "by"))), None))
    size, least = (
        constant(window.arg(0, "window")),
        constant(window.arg(1, "min_periods"), "min_periods" in window.kwargs),
    )
    bridges_the_gap = window.name != "rolling" or (least and least != size)  # the shift leaves one between the series
    return sort.is_call(*_SORTS) and first is not None and first in keys and bool(bridges_the_gap)
