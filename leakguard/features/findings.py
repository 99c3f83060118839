"""The findings of a feature audit, in words."""

from leakguard.core.finding import Finding
from leakguard.core.text import counted, listed
from leakguard.experiment.rebuild import Rebuild
from leakguard.experiment.report import found
from leakguard.features.report import Cell, Example
from leakguard.features.search import FAR
from leakguard.features.trials import REMOVALS, Move, Trials
from leakguard.timeline.cells import shown

_DECLARE = "If it is the label, or is really known ahead, declare it with --label or --known-future."


def _finding(
    column: str | None, lookahead: int, kind: str, message: str, advice: str, example: Example | None = None
) -> Finding:
    return found("reads-future", message, advice, column=column, lookahead=lookahead, kind=kind, example=example)


def reads_ahead(trials: Trials, name: str, move: Move, is_exact: bool) -> Finding:
    example = _example(trials, name, move, _future_change(trials, move))
    reach = _steps(move.distance)
    if move.trial in REMOVALS:
        message = f"'{name}' depends on which rows follow, up to {reach} ahead"
        advice = (
            "Use nothing that depends on where the table ends: its length, its last time, the time to the next row."
        )
        return _finding(name, move.distance, "later-rows", message, f"{advice} {_DECLARE}", example)
    if move.distance > min(FAR, trials.timeline.count / 3) and not is_exact:
        advice = (
            "Take statistics from earlier rows only (expanding or rolling), or fit them on the training period "
            "and say where it ends with --fitted-until."
        )
    else:
        advice = "Use earlier rows only: a positive shift, a trailing window, a forward fill, a one-sided filter."
    if trials.timeline.newest_first or not trials.timeline.in_order:
        advice = f"The file is not in time order, so sort it first. {advice}"
    message = f"'{name}' reads {'' if is_exact else 'at least '}{reach} ahead"
    return _finding(name, move.distance, "later-values", message, f"{advice} {_DECLARE}", example)


def selects_rows(trials: Trials, move: Move) -> Finding:
    row, where = _place(trials, move.row)
    fates = (where, "kept", "dropped") if move.value == "dropped" else (f"a row before {where}", "dropped", "kept")
    example = Example(row, *fates, _future_change(trials, move))
    message = f"which rows are kept depends on later rows, at least {_steps(move.distance)} ahead"
    advice = "Filter by limits that were fixed beforehand, or that come from earlier rows."
    return _finding(None, move.distance, "row-selection", message, advice, example)


def selects_columns(trials: Trials, name: str, move: Move) -> Finding:
    states = ("returned", "left out") if name in trials.base.columns else ("left out", "returned")
    example = Example(None, f"column '{name}'", *states, _future_change(trials, move))
    advice = "Choose columns beforehand, or on the training period and say where it ends with --fitted-until."
    return _finding(
        None, move.distance, "column-selection", "which columns come out depends on later rows", advice, example
    )


def uses_target(trials: Trials, name: str, move: Move, target: str, horizon: int) -> Finding:
    message = f"'{name}' uses the target '{target}' {_age(-move.distance, horizon)}"
    change = f"'{target}' is changed from {trials.timeline.describe_step(move.cut)} on"
    advice = f"Shift the target by at least {_steps(horizon)} before making features of it."
    return _finding(name, 0, "target", message, advice, _example(trials, name, move, change))


def rebuilds_target(rebuild: Rebuild[str], target: str, lag: int, horizon: int) -> list[Finding]:
    advice = f"Drop it, or shift it by {_steps(horizon)}. If it is really known ahead, declare it with --known-future."
    how = {"copy": "as a copy, perhaps rescaled", "sum": "as a weighted sum", "product": "as a product"}[rebuild.how]
    findings = []
    for name in rebuild.keys:
        others = [other for other in rebuild.keys if other != name and rebuild.how != "copy"]
        subject = f"'{name}', with {listed(others)}," if others else f"'{name}'"
        message = f"{subject} gives the target '{target}' {_age(lag, horizon)}, {how}"
        findings.append(_finding(name, 0, "rebuilds-target", message, advice))
    return findings


def _age(lag: int, horizon: int) -> str:
    return f"from {_steps(lag)} back, inside the horizon of {horizon}" if lag > 0 else "of its own row"


def _future_change(trials: Trials, move: Move) -> str:
    step = trials.timeline.describe_step(move.cut)
    if move.trial == "prefix":
        return f"the table ends before {step}"
    if move.trial in REMOVALS:
        return f"{step} is left out"
    return f"the values from {step} on are {'missing' if move.trial == 'empty' else 'changed'}"


def _example(trials: Trials, name: str, move: Move, change: str) -> Example:
    value: Cell = shown(trials.base.columns[name][move.row])
    return Example(*_place(trials, move.row), value, shown(move.value), change)


def _place(trials: Trials, result_row: int) -> tuple[int | None, str]:
    row = int(trials.alignment.rows[result_row])
    if row < 0:
        return None, f"row {result_row + 1} of the result"
    return row + 1, trials.timeline.describe(row)


def _steps(count: int) -> str:
    return counted(count, "step")
