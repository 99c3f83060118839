"""Everything that `--target` adds to an audit."""

import numpy as np

from leakguard.features import findings
from leakguard.features.bench import Bench
from leakguard.features.cells import Array, is_number, varies
from leakguard.features.rebuild import TooFewRowsError, find_rebuild
from leakguard.features.report import FeatureReport
from leakguard.features.search import Search
from leakguard.features.target import TargetProbe

_SEASONS = (7, 12, 24, 48, 168)


def check_target(report: FeatureReport, search: Search, target: str, horizon: int) -> None:
    bench = search.bench
    blamed = set(search.leaks)
    if target in bench.futures.variables:
        probe = TargetProbe(bench, target, horizon)
        probe.run(report.cuts)
        for name, move in probe.leaks.items():
            if name not in blamed and name not in search.unsteady:
                report.findings.append(findings.uses_target(bench, name, move, target, horizon))
                blamed.add(name)
        if probe.compared and varies(bench.history.columns[target]):
            report.checked.append(f"Use of '{target}' inside the horizon of {horizon}.")
        else:
            report.undecided.append(f"'{target}' could not be varied; give data in which the target changes")
    suspects = [name for name in bench.watched if name not in blamed and name != target]
    _check_rebuilds(report, bench, suspects, _honest(bench, target), target, horizon)


def _honest(bench: Bench, target: str) -> set[str]:
    """The features that no measurement other than the target moves: its lags, the calendar, what is known ahead."""
    others = [name for name in bench.futures.free if name != target]
    edits = bench.futures.edits("up", np.ones(len(bench.history.rows), bool), others)
    sheet = bench.runner.run(bench.history.rows, edits) if edits else bench.base
    return set(bench.watched) - (bench.responsive if sheet is None else bench.responding(sheet))


def _check_rebuilds(
    report: FeatureReport, bench: Bench, names: list[str], honest: set[str], target: str, horizon: int
) -> None:
    is_input = target in bench.history.columns
    values = bench.history.columns[target] if is_input else bench.base.fields.get(target)
    if values is None or not is_number(values):
        report.not_checked.append(f"Whether features rebuild '{target}', which is not a column of numbers.")
        return
    features = {name: bench.base.columns[name] for name in names}
    lags = [lag for lag in (0, 1, 2, 3, *_SEASONS) if lag < (horizon if is_input else 1)]
    try:
        for lag in lags:
            goal = _lagged(bench, values, lag) if is_input else values.astype("float64")
            while rebuild := find_rebuild(features, honest, goal):
                report.findings += findings.rebuilds_target(rebuild, target, lag, horizon)
                features = {name: column for name, column in features.items() if name not in rebuild.columns}
    except TooFewRowsError:
        report.undecided.append(f"too few complete rows to tell whether features rebuild '{target}'; give more data")
    else:
        report.checked.append(f"Sums, products and rescaled copies that rebuild '{target}'.")


def _lagged(bench: Bench, values: Array, lag: int) -> Array:
    """For each row of the result, the target of so many rows earlier in its series."""
    history, rows = bench.history, bench.alignment.rows
    earlier = np.empty(len(values))
    earlier[history.order] = np.roll(values[history.order], lag)
    return np.where((rows >= 0) & (history.position[rows] >= lag), earlier[rows], np.nan)
