"""Groups of rows in time: one moment, one period, or rows from all along the series."""

from itertools import islice

from leakguard.lint.analysis.columns import as_last_set
from leakguard.lint.analysis.keys import picked_columns
from leakguard.lint.analysis.lineage import lineage, sources
from leakguard.lint.analysis.words import says
from leakguard.lint.interpreter.values import Value, constant, members, reach
from leakguard.lint.tables import listed

_MOMENTS = frozenset(listed("date datetime timestamp ts ds time floor normalize grouper"))
_ROUNDS_TIME = ("date", "floor", "normalize", "to_period", "truncate")


def grouping(call: Value) -> Value | None:
    """The `groupby` or `resample` that a call works on."""
    chain = reach(sources(call)[:1], lambda each: sources(each)[:1] if each.op != "call" else ())
    return next((each for each in chain if each.is_call("groupby", "group_by", "resample")), None)


def is_period(group: Value) -> bool:
    """Whether each group is a day, week or month of finer rows."""
    keys = [_as_made(group, key) for key in members(group.arg(0, "by"))]
    return group.name == "resample" or any(
        key.name in _ROUNDS_TIME or (key.is_call("Grouper") and "freq" in key.kwargs) for key in keys
    )


def is_one_moment(group: Value) -> bool:
    keys = members(group.arg(0, "by"))
    return not is_period(group) and any(says((str(constant(key, key.name)),), _MOMENTS) for key in keys)


def spans_the_series(group: Value) -> bool:
    """As a store or a weekday does."""
    return not is_period(group) and not is_one_moment(group)


def _as_made(group: Value, key: Value) -> Value:
    """The expression that a key's column was last set to."""
    if key.op == "index" and (store := as_last_set(key)) is not None and store.op == "store":
        return store.args[1]
    if isinstance(name := constant(key), str):
        for each in reach(sources(group)[:1], lambda value: sources(value)[:1]):
            if each.op == "store" and (found := picked_columns(each)[1]) and name in found.names:
                return each.args[1]
    return key


def joined_back(summary: Value, group: Value) -> list[Value]:
    """The joins that bring a statistic of each group, unshifted, to the rows that it was taken from."""

    def onward(value: Value) -> list[Value]:
        return [u for u in value.users if u.base is value and not u.is_call("shift", "merge", "join", "plot")]

    rows = set(lineage(group))
    joins = []
    for held in islice(reach((summary,), onward), 40):
        for user in (user for user in held.users if user.is_call("merge", "join", "map")):
            other = user.subject if user.subject is not held else user.option(0, "right", "other")
            above = list(reach(filter(None, (other,)), lambda each: sources(each)[:1]))
            if not rows.isdisjoint(above) and not any(each.is_call("groupby") for each in above if each not in rows):
                joins.append(user)
    return joins
