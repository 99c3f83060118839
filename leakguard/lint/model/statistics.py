"""Scalers and hand-written statistics: what they are fitted on, and where they are applied."""

from collections.abc import Iterator
from typing import NamedTuple

from leakguard.lint.flow.values import Value, constant, reach
from leakguard.lint.model.columns import is_transformer, sources
from leakguard.lint.model.program import Program

STATISTICS = ("mean", "std", "min", "max", "median", "var", "quantile", "percentile", "ptp", "amin", "amax", "average")
STATISTICS += ("nanmean", "nanstd", "nanmin", "nanmax", "nanmedian", "nanpercentile", "nanquantile")
SCALING_FUNCTIONS = (
    "scale",
    "minmax_scale",
    "robust_scale",
    "maxabs_scale",
    "zscore",
    "quantile_transform",
    "power_transform",
    "winsorize",
    "qcut",
)
FITTING = ("fit", "fit_transform", "adapt")
WORDS = " ".join((*STATISTICS, *SCALING_FUNCTIONS, *FITTING))
_MOVING = ("rolling", "expanding", "ewm", "resample", "cummax", "cummin")
_APPLIES = ("fillna", "fill_null", "fill_nan", "clip", "sub", "div", "divide", "subtract", "nan_to_num")
_KEEPS_A_STATISTIC = (
    "float",
    "int",
    "abs",
    "sqrt",
    "max",
    "array",
    "item",
    "astype",
    "reshape",
    "values",
    "to_numpy",
    "tensor",
    "where",
    "replace",
    "maximum",
    "round",
    "asarray",
    "clamp",
    "unsqueeze",
)


class Fitted(NamedTuple):
    at: Value
    data: Value  # what it is computed from
    applied: list[Value]  # the data, once scaled or filled with it
    what: str


def fitted(program: Program) -> Iterator[Fitted]:
    for call in program.calls(*FITTING):
        if (data := call.arg(0, "X", "data", "series")) is not None and is_transformer(call.base):
            holders = reach(
                (call,), lambda v: (u for u in v.users if u.op in ("fitted", "phi", "list", "dict", "item", "index"))
            )
            later = [
                user
                for each in holders
                for user in each.users
                if user.base is each and (user.is_call("transform") or user.op == "apply")
            ]
            yield Fitted(call, data, [call] * (call.name == "fit_transform") + later, "this transformer is fitted")
    for call in program.calls(*SCALING_FUNCTIONS):
        if call.lib in ("sklearn", "scipy", "pandas") and call.subject is not None:
            yield Fitted(call, call.subject, [call], f"`{call.name}` takes its statistics")
    for call in program.calls("transform"):
        grouped = any(
            each.is_call("groupby") for each in reach((call,), lambda v: () if v.is_call("groupby") else sources(v)[:1])
        )
        if grouped and constant(call.arg(0)) in STATISTICS and call.base is not None:
            yield Fitted(call, call.base, [call], f"this group {call.args[0].data} is taken")
    for call in program.calls(*STATISTICS):
        data = call.subject
        if (
            data is None
            or data.op in ("const", "list")
            and (data.op == "const" or not data.data)
            or (call.lib == "builtins" and len(call.args) != 1)
        ):
            continue
        moving = any(
            each.is_call(*_MOVING)
            for each in reach((data,), lambda v: sources(v)[:1] if v.op in ("index", "attr") else ())
        )
        if not moving and (applied := list(_applications(call))):
            yield Fitted(call, data, applied, f"this {call.name} is taken")


def _is_statistic(value: Value, depth: int = 0) -> bool:
    """Whether the value is made of statistics and constants only."""
    if value.op == "const" or value.is_call(*STATISTICS):
        return True
    parts = (
        value.args
        if value.op in ("binop", "phi", "list")
        else [*value.kwargs.values(), *value.args]
        if value.op == "dict"
        else [value.subject]
    )
    passes = value.op in ("binop", "phi", "index", "list", "dict", "store", "item") or value.name in _KEEPS_A_STATISTIC
    if value.op == "store":
        return _is_statistic(value.args[1], depth + 1)
    return (
        passes
        and depth < 12
        and bool(parts)
        and all(part is not None and _is_statistic(part, depth + 1) for part in parts)
    )


def _applications(statistic: Value) -> Iterator[Value]:
    """Where data is shifted, scaled, filled or clipped by the statistic."""
    held = list(
        reach(
            (statistic,),
            lambda v: (u for u in v.users if u.op == "phi" or (_is_statistic(u) and not u.is_call(*STATISTICS[:2]))),
        )
    )
    for value in held:
        for user in value.users:
            if user in held:
                continue
            if user.op == "binop" and user.name in ("Sub", "Div") and user.args[1] is value:
                yield user
            elif user.is_call(*_APPLIES) and user.subject is not value:
                yield user


def axis_of(call: Value) -> object:
    return constant(
        call.kwargs.get("axis") or call.kwargs.get("dim") or (call.option(0) if call.name in STATISTICS[:6] else None)
    )
