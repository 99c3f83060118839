"""What a call does to time. Each library's file is a table from the name of a call to its effect."""

import re
from collections.abc import Callable
from math import inf
from typing import Literal, NamedTuple

from leakguard.lint.interpreter.arithmetic import estimate, sign
from leakguard.lint.interpreter.values import Value, constant, options

DURATIONS = ("Timedelta", "timedelta", "DateOffset", "to_timedelta", "duration")
Kind = Literal["shift", "window", "fill", "filter"]


class Effect(NamedTuple):
    kind: Kind
    ahead: float = inf  # the latest row that row t of the result reads, relative to t
    name: str = ""  # what to call it, if not by the name of the call
    switch: Value | None = None  # the constant that makes it read ahead


Table = dict[str, Callable[[Value], Effect | None]]


def always(kind: Kind, ahead: float = inf) -> Callable[[Value], Effect]:
    return lambda _: Effect(kind, ahead)


def rows(amount: Value | None, default: float = 1) -> float:
    """The least number of rows that an amount may be. A duration counts as one row for each of its units."""
    return min(map(_rows, options(amount)), default=default)


def _rows(amount: Value) -> float:
    if isinstance(text := constant(amount), str):
        number = re.match(r"\s*(-?)(\d*)", text)
        return int(f"{number[1]}{number[2] or 1}") if number else 1
    if amount.name in DURATIONS and amount.inputs:
        return _rows(amount.inputs[0])
    if amount.name == "USub":
        return -max(abs(rows(amount.args[0])), 1)
    if amount.op == "item" and amount.base is not None and amount.base.is_call("range") and amount.base.args:
        return rows(amount.base.args[0]) if len(amount.base.args) > 1 else 0
    return (abs(estimate(amount, 1)) or (amount.op != "const")) * (-1 if sign(amount) == -1 else 1)


def is_across(call: Value) -> bool:
    """Whether the call runs along each row, and not down the rows."""
    return constant(call.kwargs.get("axis")) in (1, "columns")
