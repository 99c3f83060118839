"""The search for columns that read ahead, and for how far they read."""

from functools import cached_property

import numpy as np

from leakguard.features.bench import REMOVALS, Bench, Move, Outcome, Trial
from leakguard.features.excuses import Excuses
from leakguard.features.futures import CHANGES

FAR = 200  # a reach beyond this many steps is not measured to the step
REACH_RUNS = 60


class Search:
    def __init__(self, bench: Bench, excuses: Excuses, has_labels: bool) -> None:
        self.bench, self.excuses, self.has_labels = bench, excuses, has_labels
        self.leaks: dict[str, Move] = {}
        self.exact: set[str] = set()  # leaks whose example row reads no further
        self.selection: Move | None = None  # a row that is kept or dropped for what follows it
        self.unchecked: list[int] = []
        self._excused: set[str] = set()  # columns that only changed values can test
        self._hides_edge = False  # the function drops the last rows of whatever it is given

    def run(self, cuts: list[int]) -> None:
        for cut in cuts:
            if not self._examine(cut):
                self.unchecked.append(cut)
            if cut == self.bench.middle:
                self._try(cut, "up") or self._try(cut, "within")
                self._try(cut, "down")
        budget = self.bench.runner.runs + REACH_RUNS
        for name in list(self.leaks):
            self._measure_reach(name, budget)

    def _examine(self, cut: int) -> bool:
        """Try futures until one lets every earlier cell be compared."""
        trials: list[Trial] = ["prefix", "leap", "up", "within", "skip"]
        compared = False
        for trial in trials[self._hides_edge :]:
            if trial == "leap" and self._excused:
                continue
            outcome = self._try(cut, trial)
            if outcome is None:
                continue
            if trial == "prefix" and cut == self.bench.middle:
                self._hides_edge = bool(outcome.absent.size)
            if outcome.complete and not (trial in REMOVALS and self._excused):
                return True
            compared |= trial not in REMOVALS or (outcome.complete and not self.bench.futures.free)
        return compared

    def _try(self, cut: int, trial: Trial) -> Outcome | None:
        outcome = self.bench.trial(cut, trial)
        if outcome is None:
            return None
        for name, move in outcome.moves.items():
            if name in self.unsteady or (name in self.leaks and move.distance <= self.leaks[name].distance):
                continue
            if trial not in REMOVALS:
                self.leaks[name] = move
            elif name not in self._excused:
                self._weigh(name, move)
        if outcome.absent.size and trial in ("up", "down", "within") and not self.selection:
            self._weigh_selection(outcome, cut, trial)
        return outcome

    def _weigh(self, name: str, move: Move) -> None:
        """A cell changed when later rows went. If it reads their values it leaks; if not, it needs an excuse."""
        if name in self.leaks and self.leaks[name].trial in REMOVALS:
            self.leaks[name] = move
            return
        for change in CHANGES[: 1 if name in self.leaks or move.faint else None]:
            outcome = self.bench.trial(move.cut, change)
            if outcome and name in outcome.moves:
                found = [outcome.moves[name], *([self.leaks[name]] if name in self.leaks else [])]
                self.leaks[name] = max(found, key=lambda one: one.distance)
                return
        if name in self.leaks or move.faint or self.excuses.is_short(name, move):
            return
        if self.excuses.lasting(name, move):
            self._excused.add(name)
        else:
            self.leaks[name] = move

    def _weigh_selection(self, outcome: Outcome, cut: int, trial: Trial) -> None:
        """Rows that wait for a label are also missing from a prefix, and a label may be undefined in an odd future."""
        rows = outcome.absent
        if self.has_labels and (prefix := self.bench.trial(cut, "prefix")):
            rows = rows[self.bench.distances(rows, cut) > self._edge(prefix, cut)]
        if rows.size and self._replay is not None and not self._replay.absent.size:
            distances = self.bench.distances(rows, cut)
            self.selection = Move(int(rows[distances.argmax()]), None, int(distances.max()), cut, trial)

    def _edge(self, prefix: Outcome, cut: int) -> int:
        """How many steps in a row, counting back from the cut, the prefix left out."""
        distances = np.unique(self.bench.distances(prefix.absent, cut))
        return int(np.sum(distances == np.arange(1, len(distances) + 1)))

    @cached_property
    def _replay(self) -> Outcome | None:
        everything = np.ones(self.bench.base.length, bool)
        return self.bench.observe(self.bench.history.rows, [], everything, self.bench.history.count, "prefix")

    @property
    def unsteady(self) -> set[str]:
        """The columns that change when nothing does. Asked only once something has changed."""
        return set(self.bench.watched if self._replay is None else self._replay.moves)

    @property
    def found_unsteady(self) -> list[str]:
        return [name for name in self.bench.watched if name in self.unsteady] if "_replay" in vars(self) else []

    def _measure_reach(self, name: str, budget: int) -> None:
        """Move the cut away from the example's row for as long as the row still changes."""
        start, last = self.leaks[name], self.bench.history.count - 1
        trial: Trial = "prefix" if start.trial in REMOVALS else start.trial

        def reaches(cut: int) -> bool:
            outcome = self._try(cut, trial)
            move = outcome.moves.get(name) if outcome else None
            return move is not None and bool(self.bench.steps[move.row] <= self.bench.steps[start.row])

        if start.distance > FAR or start.cut == last:
            reaches(last)
            return
        low, high, stride = start.cut, last + 1, 1
        while high - low > 1:
            if self.bench.runner.runs > budget or self.leaks[name].distance > FAR:
                return
            cut = min(low + stride, last) if high > last else (low + high) // 2
            low, high = (cut, high) if reaches(cut) else (low, cut)
            stride *= 4
        if low < last:
            self.exact.add(name)
