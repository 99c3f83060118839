"""Features that depend on a value of the target that is not yet known when the forecast is issued."""

import numpy as np

from leakguard.core.arrays import Array
from leakguard.experiment.futures import Change
from leakguard.experiment.table_cuts import gap_ends, late_starts
from leakguard.features import findings
from leakguard.features.report import FeatureReport
from leakguard.features.search import Search
from leakguard.features.trials import Move, Trials
from leakguard.timeline.cells import varies
from leakguard.timeline.timeline import Timeline

EXTRA_CUTS = 8


def check_target_use(report: FeatureReport, search: Search, target: str, horizon: int) -> None:
    trials = search.trials
    if target not in trials.futures.variables:
        return
    probe = TargetProbe(trials, target, horizon)
    probe.run(report.cuts)
    for name, move in probe.leaks.items():
        if name not in search.leaks and name not in search.unsteady:
            report.findings.append(findings.uses_target(trials, name, move, target, horizon))
    if probe.compared and varies(trials.timeline.columns[target]):
        report.checked.append(f"Use of '{target}' inside the horizon of {horizon}.")
    else:
        report.undecided.append(f"'{target}' could not be varied; give data in which the target changes")


class TargetProbe:
    """Change the target from a step on. The features of that step, and of the next `horizon - 1`, must not move."""

    def __init__(self, trials: Trials, target: str, horizon: int) -> None:
        self.trials, self.timeline, self.target, self.horizon = trials, trials.timeline, target, horizon
        self.leaks: dict[str, Move] = {}
        self.compared = False
        self._unbroken = _unbroken_stretches(self.timeline, horizon)

    def run(self, cuts: list[int]) -> None:
        """Besides one ordinary step, try those where a missing lag tends to be filled from the row itself."""
        timeline = self.timeline
        later = self._unbroken[self._unbroken >= self.trials.middle]
        ordinary = int(later[0] if later.size else self._unbroken[-1] if self._unbroken.size else self.trials.middle)
        self._try(ordinary, "up") or self._try(ordinary, "within")
        self._try(ordinary, "down")
        ends, lengths = gap_ends(timeline, timeline.columns[self.target])
        after_gaps = ends[np.argsort(lengths)[[0, -1]]] if ends.size else ends
        clues = [0, *after_gaps, *late_starts(timeline)[:1], *(cut - 1 for cut in cuts[1:])]
        for cut in list(dict.fromkeys(int(clue) for clue in clues if clue < timeline.count))[:EXTRA_CUTS]:
            self._try(cut, "up")
        if timeline.groups and self.horizon > 1:
            self._try(ordinary, "up", int(timeline.series[(timeline.steps == ordinary).argmax()]))

    def _try(self, cut: int, change: Change, series: int | None = None) -> bool:
        """With `series`, only that one changes and the horizon counts its own steps."""
        timeline, trials = self.timeline, self.trials
        where, watched = timeline.steps >= cut, trials.steps < cut + self.horizon
        rows = trials.alignment.rows
        if series is not None:
            where = where & (timeline.series == series)
            near = trials.distances(np.arange(len(rows)), cut) > -self.horizon
            watched = (rows >= 0) & (timeline.series[rows] == series) & near
        watched &= (rows >= 0) | (trials.steps < cut)  # a row that the function added lies after its step
        if self._unbroken.size and timeline.ticks is not None and self.horizon > 1:
            watched &= timeline.ticks[rows] - timeline.ticks[where].min() < self.horizon - 0.5  # a lag by the clock
        edits = trials.futures.edits(change, where, [self.target])
        outcome = trials.observe(timeline.rows, edits, watched, cut, change) if edits else None
        if outcome is None:
            return False
        self.compared = True
        for name, move in outcome.moves.items():
            if name != self.target and (name not in self.leaks or move.distance > self.leaks[name].distance):
                self.leaks[name] = move
        return True


def _unbroken_stretches(timeline: Timeline, horizon: int) -> Array:
    """The steps from which the clock runs a whole horizon without a gap."""
    if timeline.ticks is None or horizon >= timeline.count:
        return np.zeros(0, np.intp)
    ticks = np.zeros(timeline.count)
    ticks[timeline.steps] = timeline.ticks
    return np.flatnonzero(np.abs(ticks[horizon:] - ticks[:-horizon] - horizon) < 0.5)
