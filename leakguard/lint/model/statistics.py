"""Scalers and hand-written statistics: what they are fitted on, and where they are applied."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from leakguard.lint.flow.values import Value, constant, members, reach
from leakguard.lint.model.estimators import TRANSFORMER_WORDS, is_transformer
from leakguard.lint.model.keys import parts_of
from leakguard.lint.model.lineage import STATISTICS, TAKE_AN_AXIS, is_statistic, sources
from leakguard.lint.model.program import Program
from leakguard.lint.model.words import says
from leakguard.lint.rule import Hit, Sign
from leakguard.lint.tables import listed

_SCALING = listed(
    "scale minmax_scale robust_scale maxabs_scale zscore quantile_transform power_transform winsorize qcut"
)
_SUMMARIES = ("describe", "agg", "aggregate")
_TURNS = ("T", "transpose", "loc")
_FITTING = listed("fit fit_transform adapt")
_NOT_OF_TWO_NUMBERS = r"(?<![^.]m(?:in|ax))\(|\((?!(?:[^(),]|\([^()]*+\))*+,)"  # as the built-in max(a, 0) is
_NUMERIC = Sign("np numpy pd pl torch tf df X mean std median fit fit_transform *series* *price*", common=True)
TRIGGERS = (
    (Sign(" ".join(STATISTICS), _NOT_OF_TWO_NUMBERS), _NUMERIC),
    (Sign("transform", r"\(\s*['\"]"), Sign("groupby")),
    (Sign(" ".join((*_SCALING, *_SUMMARIES, "rank")), r"\("),),
    (Sign(" ".join(_FITTING), r"\("), Sign(TRANSFORMER_WORDS)),
)
_MOMENTS = frozenset(listed("date datetime timestamp ts ds time floor normalize grouper"))
_MOVING = listed("rolling expanding ewm resample")
_APPLIES = listed("fillna fill_null fill_nan clip sub div divide subtract nan_to_num")


class Fitted(NamedTuple):
    at: Value
    data: Value  # what it is computed from
    applied: list[Value]  # the data, once scaled or filled with it
    what: str


def fitted(program: Program) -> Iterator[Fitted]:
    for call in program.calls(*_FITTING):
        if (data := call.arg(0, "X", "data", "series")) is not None and is_transformer(call.base):
            yield Fitted(call, data, _transformed(call), "this preprocessor is fitted")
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
    return [fit] * (fit.name == "fit_transform") + [c for c in calls if c.is_call("transform") or c.op == "apply"]


def _made_by(value: Value, *names: str) -> Value | None:
    chain = reach((value,), lambda each: sources(each)[:1] if each.op != "call" else ())
    return next((each for each in chain if each.is_call(*names)), None)


def _grouped_across_time(value: Value) -> bool:
    """Groups such as a store or a weekday span the series; one timestamp or day does not."""
    if (group := _made_by(value, "groupby")) is None:
        return False
    return not any(says((str(constant(key, key.name)),), _MOMENTS) for key in members(group.arg(0, "by")))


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


def axis_of(call: Value) -> object:
    named = call.kwargs.get("axis") or call.kwargs.get("dim")
    return constant(named or (call.option(0) if call.name in TAKE_AN_AXIS else None))
