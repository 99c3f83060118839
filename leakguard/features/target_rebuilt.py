"""Features that never touch the target's column and still give it: its parts, its factors, a rescaled copy."""

import numpy as np

from leakguard.core.arrays import Array, spread
from leakguard.experiment.copies import Cells
from leakguard.experiment.rebuild import MOST_COLUMNS, LinearFit, Rebuild, find_rebuild, rows_needed
from leakguard.features import findings
from leakguard.features.report import FeatureReport
from leakguard.features.trials import Trials
from leakguard.timeline.cells import Columns, is_number

_LAGS = (0, 1, 2, 3, 7, 12, 24, 48, 168)  # of the target, that are sought inside the horizon
_MOST_ROWS = 5000


def check_rebuilds(report: FeatureReport, trials: Trials, target: str, horizon: int) -> None:
    is_input = target in trials.timeline.columns
    values = trials.timeline.columns[target] if is_input else trials.base.fields.get(target)
    if values is None or not is_number(values):
        report.not_checked.append(f"Whether features rebuild '{target}', which is not a column of numbers.")
        return
    features = _candidates(trials, {target, *(finding.column for finding in report.findings)})
    suspects = features.keys() - _honest(trials, target)
    if not suspects:
        return
    past = _lagged(trials, values, horizon, is_input)
    for lag in (lag for lag in _LAGS if lag < (horizon if is_input else 1)):
        goal = _lagged(trials, values, lag, is_input)
        rows = np.flatnonzero(np.isfinite([goal, past, *features.values()]).all(axis=0))
        rows = rows[np.lexsort((trials.steps[rows], trials.timeline.series[trials.alignment.rows[rows]]))]
        if len(rows) < (needed := rows_needed(len(features) + 1)) or len(features) >= MOST_COLUMNS:
            way = f"give {needed:,} complete rows" if len(rows) < needed else f"return under {MOST_COLUMNS:,} features"
            report.undecided.append(f"too few rows to tell whether features rebuild '{target}'; {way}")
            return
        while rebuild := _rebuild(features, suspects, goal, past, rows):
            report.findings += findings.rebuilds_target(rebuild, target, lag, horizon)
            features = {name: column for name, column in features.items() if name not in rebuild.keys}
    report.checked.append(f"Sums, products and rescaled copies that rebuild '{target}'.")


def _candidates(trials: Trials, settled: set[str | None]) -> Columns:
    columns = {name: trials.base.columns[name] for name in trials.watched if name not in settled}
    numbers = {name: column.astype("float64") for name, column in columns.items() if is_number(column)}
    return {name: column for name, column in numbers.items() if np.isfinite(column).mean() > 0.5}


def _honest(trials: Trials, target: str) -> set[str]:
    """The features that no measurement other than the target moves: its lags, the calendar, what is known ahead."""
    others = [name for name in trials.futures.free if name != target]
    edits = trials.futures.edits("up", np.ones(len(trials.timeline.rows), bool), others)
    result = trials.runner.run(trials.timeline.rows, edits) if edits else trials.base
    return set(trials.watched) - (trials.responsive if result is None else trials.responding(result))


def _lagged(trials: Trials, values: Array, lag: int, is_input: bool) -> Array:
    """For each row of the result, the target of so many rows earlier in its series."""
    timeline, rows = trials.timeline, trials.alignment.rows
    if not is_input:
        if not lag:
            return values.astype("float64")
        made, values = values, np.full(len(timeline.rows), np.nan)
        values[rows[rows >= 0]] = made[rows >= 0]
    earlier = np.empty(len(values))
    earlier[timeline.order] = np.roll(values[timeline.order], lag)
    return np.where((rows >= 0) & (timeline.position[rows] >= lag), earlier[rows], np.nan)


def _rebuild(features: Columns, suspects: set[str], goal: Array, past: Array, rows: Array) -> Rebuild[str] | None:
    """`rows` are in time order, so that a copy can be told from its neighbours."""
    names, places = list(features), spread(len(rows) - 2, _MOST_ROWS) + 1
    if not suspects & features.keys():
        return None
    around = rows[places[:, None] + [-1, 0, 1]]
    windows, rows = np.stack([column[around] for column in features.values()], axis=2), rows[places]
    own_row = np.tile([[False], [True], [False]], len(names))
    copies = [names[copy.channel] for copy in Cells(windows).copies(goal[rows], 1, own_row) if copy.step == 1]
    if copies and suspects.issuperset(copies):
        return Rebuild(copies, 0, "copy")
    parts = {name: column[rows, None] for name, column in features.items()}
    honest = [past[rows, None], *(part for name, part in parts.items() if name not in suspects)]
    return find_rebuild(LinearFit(goal[rows]), honest, {name: parts[name] for name in names if name in suspects}, 1)
