"""Evidence put into words."""

from leakguard.features.bench import REMOVALS, Bench, Move
from leakguard.features.cells import shown
from leakguard.features.rebuild import Rebuild
from leakguard.features.report import Cell, Example, Finding
from leakguard.features.search import FAR

_DECLARE = "If it is the label, or is really known ahead, declare it with --label or --known-future."


def reads_ahead(bench: Bench, name: str, move: Move, is_exact: bool) -> Finding:
    example = _example(bench, name, move, _future_change(bench, move))
    reach = _steps(move.distance)
    if move.trial in REMOVALS:
        message = f"'{name}' depends on which rows follow, up to {reach} ahead"
        advice = (
            "Use nothing that depends on where the table ends: its length, its last time, the time to the next row."
        )
        return Finding(name, move.distance, "later-rows", message, f"{advice} {_DECLARE}", example)
    if move.distance > min(FAR, bench.history.count / 3) and not is_exact:
        advice = "Take statistics from earlier rows only (expanding or rolling), or fit them on the training period."
    else:
        advice = "Use earlier rows only: a positive shift, a trailing window, a forward fill, a one-sided filter."
    message = f"'{name}' reads {'' if is_exact else 'at least '}{reach} ahead"
    return Finding(name, move.distance, "later-values", message, f"{advice} {_DECLARE}", example)


def selects_rows(bench: Bench, move: Move) -> Finding:
    example = Example(*_place(bench, move.row), "kept", "dropped", _future_change(bench, move))
    message = f"which rows are kept depends on later rows, at least {_steps(move.distance)} ahead"
    advice = "Filter by limits that were fixed beforehand, or that come from earlier rows."
    return Finding(None, move.distance, "row-selection", message, advice, example)


def uses_target(bench: Bench, name: str, move: Move, target: str, horizon: int) -> Finding:
    message = f"'{name}' uses the target '{target}' {_age(-move.distance, horizon)}"
    change = f"'{target}' is changed from {bench.history.describe_step(move.cut)} on"
    advice = f"Shift the target by at least {_steps(horizon)} before making features of it."
    return Finding(name, 0, "target", message, advice, _example(bench, name, move, change))


def rebuilds_target(rebuild: Rebuild, target: str, lag: int, horizon: int) -> list[Finding]:
    advice = f"Drop it, or shift it by {_steps(horizon)}. If it is really known ahead, declare it with --known-future."
    findings = []
    for name in rebuild.columns:
        others = ", ".join(f"'{other}'" for other in rebuild.columns if other != name)
        is_joint = others and not rebuild.how.startswith("by")
        subject = f"'{name}', with {others}," if is_joint else f"'{name}'"
        message = f"{subject} gives the target '{target}' {_age(lag, horizon)}, {rebuild.how}"
        findings.append(Finding(name, 0, "rebuilds-target", message, advice))
    return findings


def _age(lag: int, horizon: int) -> str:
    return f"from {_steps(lag)} back, inside the horizon of {horizon}" if lag > 0 else "of its own row"


def _future_change(bench: Bench, move: Move) -> str:
    step = bench.history.describe_step(move.cut)
    if move.trial == "prefix":
        return f"the table ends before {step}"
    if move.trial in REMOVALS:
        return f"{step} is left out"
    return f"the values from {step} on are {'missing' if move.trial == 'empty' else 'changed'}"


def _example(bench: Bench, name: str, move: Move, change: str) -> Example:
    value: Cell = shown(bench.base.columns[name][move.row])
    return Example(*_place(bench, move.row), value, shown(move.value), change)


def _place(bench: Bench, result_row: int) -> tuple[int | None, str]:
    row = int(bench.alignment.rows[result_row])
    if row < 0:
        return None, f"row {result_row + 1} of the result"
    return int(bench.history.file_rows[row]) + 1, bench.history.describe(row)


def _steps(count: int) -> str:
    return f"{count:,} step{'' if count == 1 else 's'}"
