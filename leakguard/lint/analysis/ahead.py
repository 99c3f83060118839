"""The operations that make a row read later rows, and whether their results are used for training or testing."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from leakguard.lint.analysis.destinations import Destination, destination, feature_destination
from leakguard.lint.analysis.order import crosses_series, newest_first, runs_backwards
from leakguard.lint.analysis.program import Program
from leakguard.lint.analysis.reach import ahead_of
from leakguard.lint.interpreter.values import Value, constant, remembered
from leakguard.lint.libraries.effect import Effect, Kind
from leakguard.lint.libraries.effects import NAMES, effect_of


class Lookahead(NamedTuple):
    call: Value
    effect: Effect
    where: Destination


def lookaheads(program: Program, kind: Kind) -> Iterator[Lookahead]:
    for call, effect, ahead in _reading_ahead(program):
        if effect.kind == kind:
            may_be_label = kind in ("shift", "window")
            if where := (feature_destination if may_be_label else destination)(program, call, ahead):
                yield Lookahead(call, effect, where)


@remembered
def _reading_ahead(program: Program) -> list[tuple[Value, Effect, float]]:
    found = []
    for call in program.calls(*NAMES):
        if (effect := effect_of(call)) is None:
            continue
        if effect.ahead > 0:
            if (effect.kind in ("window", "filter") or not newest_first(call)) and (ahead := ahead_of(call)) > 0:
                found.append((call, effect, ahead))
        elif runs_backwards(call) and (effect.kind == "window" or effect.ahead < 0):
            size = constant(call.arg(0, "window")) if call.name == "rolling" else None
            found.append((call, Effect("shift"), size - 1 if isinstance(size, int) else inf))
        elif effect.kind == "window" and crosses_series(call):
            found.append((call, Effect("shift", name="crosses"), inf))
    return found
