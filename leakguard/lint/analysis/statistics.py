"""Scalers and hand-written statistics: what they are fitted on, and where they are applied."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from leakguard.lint.analysis.estimators import is_transformer
from leakguard.lint.analysis.keys import parts_of
from leakguard.lint.analysis.lineage import STATISTICS, TAKE_AN_AXIS, is_statistic, sources
from leakguard.lint.analysis.periods import grouping, joined_back, spans_the_series
from leakguard.lint.analysis.program import Program
from leakguard.lint.analysis.splits import split_at
from leakguard.lint.interpreter.arithmetic import COMPARISONS
from leakguard.lint.interpreter.values import Value, constant, members, reach
from leakguard.lint.rule import Hit
from leakguard.lint.tables import listed

_SCALING = listed(
    "scale minmax_scale robust_scale maxabs_scale zscore quantile_transform power_transform winsorize qcut"
)
_SUMMARIES = ("describe", "agg", "aggregate")
_TURNS = ("T", "transpose", "loc")
_FITTING = listed("fit fit_transform adapt")
_MOVING = listed("rolling expanding ewm resample")
_MASKS = listed("BitAnd BitOr Invert any all tuple astype")
_APPLIES = listed("fillna fill_null fill_nan clip sub div divide subtract nan_to_num")


class Fitted(NamedTuple):
    at: Value
    data: Value  # what it is computed from
    applied: list[Value]  # the data, once scaled or filled with it
    what: str


def fitted(program: Program) -> Iterator[Fitted]:
    for call in program.calls(*_FITTING):
        if (data := call.arg(0, "X", "data", "series")) is not None and is_transformer(call.base):
            chosen = [data] * any(user.name == "get_support" for each in call.users for user in (each, *each.users))
            yield Fitted(call, data, _transformed(call) + chosen, "this preprocessor is fitted")
    for call in program.calls(*_SCALING):
        if call.lib in ("sklearn", "scipy", "pandas") and call.subject is not None:
            yield Fitted(call, call.subject, [call], f"`{call.name}` takes its statistics")
    for call in program.calls("transform"):
        if constant(call.arg(0)) in STATISTICS and call.base is not None and _grouped_across_time(call.base):
            yield Fitted(call, call.base, [call], f"this group {call.args[0].data} is taken")
    for call in program.calls("rank"):
        data = call.base and _data_of(call)
        if data and (not _made_by(data, "groupby") or _grouped_across_time(data)):
            yield Fitted(call, data, [call], "this rank is taken")
    for call in program.calls(*_SUMMARIES):
        if call.base is not None and _data_of(call) and (applied := _summary_applied(call)):
            yield Fitted(call, call.base, applied, "these statistics are taken")
    for call in program.calls(*STATISTICS):
        if (data := _data_of(call)) is not None and (applied := list(_applications(call))):
            yield Fitted(call, data, applied, f"this {call.name} is taken")
    yield from _of_groups(program)


def _of_groups(program: Program) -> Iterator[Fitted]:
    """A statistic of each store or weekday that is merged back onto the rows."""
    for call in program.calls(*STATISTICS, *_SUMMARIES, "sum"):
        if (group := grouping(call)) and spans_the_series(group) and (joins := joined_back(call, group)):
            yield Fitted(call, call.subject or group, joins, "these statistics of each group are taken")
    for call in program.calls("over"):
        if call.base is not None and call.base.is_call(*STATISTICS) and spans_the_series(call):
            yield Fitted(call, call.base.subject or call, [call], "these statistics of each group are taken")


def together(hits: Iterable[tuple[Fitted, Hit]]) -> Iterator[Hit]:
    """One hit for statistics that are applied in one line: a mean and its deviation are one mistake."""
    groups: dict[object, list[Hit]] = {}
    for found, hit in hits:
        applied = found.applied[0] if found.at.name in STATISTICS else None
        groups.setdefault((applied.frame, applied.node.lineno) if applied else found.at, []).append(hit)
    for group in groups.values():
        first, *others = sorted(group, key=lambda hit: hit.at.place)
        more = [(hit.at, f"and this {hit.at.name}") for hit in others if hit.at.place[:2] != first.at.place[:2]]
        yield first._replace(related=[*first.related, *more])


def _transformed(fit: Value) -> list[Value]:
    holders = reach(
        (fit,), lambda v: (u for u in v.users if u.op in ("fitted", "phi", "list", "dict", "item", "index"))
    )
    calls = (user for each in holders for user in each.users if user.base is each)
    again = [c for each in fit.users for c in each.users if c.is_call("fit_transform") and c.args[:1] == fit.args[:1]]
    return (
        [fit] * (fit.name == "fit_transform") + again + [c for c in calls if c.is_call("transform") or c.op == "apply"]
    )


def _made_by(value: Value, *names: str) -> Value | None:
    chain = reach((value,), lambda each: sources(each)[:1] if each.op != "call" else ())
    return next((each for each in chain if each.is_call(*names)), None)


def _grouped_across_time(value: Value) -> bool:
    return (group := _made_by(value, "groupby")) is not None and spans_the_series(group)


def _data_of(call: Value) -> Value | None:
    """What a statistic summarises, unless it moves with the rows or only compares a few numbers."""
    data = call.subject
    if data is None or data.op == "const" or _made_by(data, *_MOVING):
        return None
    if call.lib == "builtins" and len(call.args) > 1:
        return call if all(each.is_call(*STATISTICS) for each in call.args) else None
    numbers = data.op == "list" and not data.data and not all(each.is_call(*STATISTICS) for each in members(data))
    return None if numbers else data


def _summary_applied(summary: Value) -> list[Value]:
    """Where a row of `describe()` or `agg([...])` is applied."""
    if _made_by(summary.subject or summary, "groupby"):
        return []
    parts = reach((summary,), lambda v: (u for u in v.users if u.base is v and (u.op == "index" or u.name in _TURNS)))
    picked = (part for part in parts if part.op == "index" and constant(parts_of(part.args[0])[0]) in STATISTICS)
    return [user for part in picked for user in _applications(part)]


def _applications(statistic: Value) -> Iterator[Value]:
    """Where data is shifted, scaled, filled or clipped by the statistic."""

    def holders(value: Value) -> Iterator[Value]:
        return (u for u in value.users if u.op == "phi" or (is_statistic(u) and not u.is_call(*STATISTICS)))

    held = dict.fromkeys(reach((statistic,), holders))
    for value in held:
        for user in value.users:
            scales = user.op == "binop" and user.name in ("Sub", "Div") and user.args[1] is value
            encodes = user.is_call("map") and user.base is not value
            if user not in held and (scales or encodes or (user.is_call(*_APPLIES) and user.subject is not value)):
                yield user
            elif user not in held and (user.name in COMPARISONS or user.is_call("between")):
                yield from _filtered(user)


def _filtered(test: Value) -> Iterator[Value]:
    """Where a comparison with the statistic decides which rows of a table stay, or sets a column."""
    for mask in reach((test,), lambda value: (u for u in value.users if u.name in _MASKS)):
        for user in mask.users:
            keeps = user.op == "index" and user.base is not mask and set(user.names) & set((user.subject or user).names)
            if (
                (keeps and not split_at(user))
                or (user.op == "store" and user.base is not mask)
                or user.is_call("where", "mask")
            ):
                yield user


def axis_of(call: Value) -> object:
    named = call.kwargs.get("axis") or call.kwargs.get("dim")
    return constant(named or (call.option(0) if call.name in TAKE_AN_AXIS else None))
