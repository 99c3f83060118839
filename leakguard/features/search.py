"""The search for columns that read ahead, and for how far they read."""

from functools import cached_property

import numpy as np

from leakguard.experiment.futures import CHANGES
from leakguard.features.harmless_changes import HarmlessChanges
from leakguard.features.trials import REMOVALS, Move, Outcome, Trial, Trials

FAR = 200  # a reach beyond this many steps is not measured to the step
REACH_RUNS = 60


class Search:
    def __init__(self, trials: Trials, harmless: HarmlessChanges, has_labels: bool) -> None:
        self.trials, self.harmless, self.has_labels = trials, harmless, has_labels
        self.leaks: dict[str, Move] = {}
        self.exact: set[str] = set()  # leaks whose example row reads no further
        self.selection: Move | None = None  # a row that is kept or dropped for what follows it
        self.column_choice: tuple[str, Move] | None = None  # the same for a column
        self.unchecked: list[int] = []
        self._values_only: set[str] = set()  # columns that only changed values can test
        self._hides_edge = False  # the function drops the last rows of whatever it is given

    def examine(self, cuts: list[int]) -> None:
        for cut in cuts:
            if not self._examine(cut):
                self.unchecked.append(cut)
            if cut == self.trials.middle:
                self._try(cut, "up") or self._try(cut, "within")
                self._try(cut, "down")

    def measure_reach(self) -> None:
        budget = self.trials.runner.runs + REACH_RUNS
        for name in list(self.leaks):
            self._measure_reach(name, budget)

    def _examine(self, cut: int) -> bool:
        """Try futures until one lets every earlier cell be compared."""
        order: list[Trial] = ["prefix", "leap", "up", "within", "skip"]
        compared = False
        for trial in order[self._hides_edge :]:
            if trial == "leap" and self._values_only:
                continue
            outcome = self._try(cut, trial)
            if outcome is None:
                continue
            if trial == "prefix" and cut == self.trials.middle:
                self._hides_edge = bool(outcome.absent.size)
            if outcome.complete and not (trial in REMOVALS and self._values_only):
                return True
            compared |= trial not in REMOVALS or (outcome.complete and not self.trials.futures.free)
        return compared

    def _try(self, cut: int, trial: Trial) -> Outcome | None:
        outcome = self.trials.trial(cut, trial)
        if outcome is None:
            return None
        for name, move in outcome.moves.items():
            if name in self.unsteady or (name in self.leaks and move.distance <= self.leaks[name].distance):
                continue
            if trial not in REMOVALS:
                self.leaks[name] = move
            elif name not in self._values_only:
                self._weigh(name, move)
        may_select = trial in ("up", "down", "within") and cut >= self.trials.training
        if (outcome.absent.size or outcome.after_new.size) and may_select and not self.selection:
            self._weigh_selection(outcome, cut, trial)
        if outcome.chosen and not self.column_choice and cut >= self.trials.middle:
            self._weigh_column_choice(outcome.chosen[0], cut, trial)
        return outcome

    def _weigh_column_choice(self, name: str, cut: int, trial: Trial) -> None:
        if self._replay is not None and not self._replay.chosen:
            self.column_choice = name, Move(0, None, cut, cut, trial)

    def _weigh(self, name: str, move: Move) -> None:
        """A cell changed when later rows went. If it reads their values it leaks; if not, it may be harmless."""
        if name in self.leaks and self.leaks[name].trial in REMOVALS:
            self.leaks[name] = move
            return
        for change in CHANGES[: 1 if name in self.leaks or move.faint else None]:
            outcome = self.trials.trial(move.cut, change)
            if outcome and name in outcome.moves:
                found = [outcome.moves[name], *([self.leaks[name]] if name in self.leaks else [])]
                self.leaks[name] = max(found, key=lambda one: one.distance)
                return
        if name in self.leaks or move.faint or self.harmless.is_short(name, move):
            return
        if self.harmless.lasting(name, move):
            self._values_only.add(name)
        else:
            self.leaks[name] = move

    def _weigh_selection(self, outcome: Outcome, cut: int, trial: Trial) -> None:
        """Rows that wait for a label are also missing from a prefix, and a label may be undefined in an odd future."""
        rows, fate = (outcome.absent, "dropped") if outcome.absent.size else (outcome.after_new, "kept")
        if self.has_labels and (prefix := self.trials.trial(cut, "prefix")):
            rows = rows[self.trials.distances(rows, cut) > self._edge(prefix, cut)]
        if rows.size and self._replay is not None and not self._replay.absent.size:
            distances = self.trials.distances(rows, cut)
            self.selection = Move(int(rows[distances.argmax()]), fate, int(distances.max()), cut, trial)

    def _edge(self, prefix: Outcome, cut: int) -> int:
        """How many steps in a row, counting back from the cut, the prefix left out."""
        distances = np.unique(self.trials.distances(prefix.absent, cut))
        return int(np.sum(distances == np.arange(1, len(distances) + 1)))

    @cached_property
    def _replay(self) -> Outcome | None:
        everything = np.ones(self.trials.base.length, bool)
        return self.trials.observe(self.trials.timeline.rows, [], everything, self.trials.timeline.count, "prefix")

    @property
    def unsteady(self) -> set[str]:
        """The columns that change when nothing does. Asked only once something has changed."""
        return set(self.trials.watched if self._replay is None else [*self._replay.moves, *self._replay.chosen])

    @property
    def found_unsteady(self) -> list[str]:
        return [name for name in self.trials.watched if name in self.unsteady] if "_replay" in vars(self) else []

    def _measure_reach(self, name: str, budget: int) -> None:
        """Move the cut away from the example's row for as long as the row still changes."""
        start, last = self.leaks[name], self.trials.timeline.count - 1
        trial: Trial = "prefix" if start.trial in REMOVALS else start.trial

        def reaches(cut: int) -> bool:
            outcome = self._try(cut, trial)
            move = outcome.moves.get(name) if outcome else None
            return move is not None and bool(self.trials.steps[move.row] <= self.trials.steps[start.row])

        if start.distance > FAR or start.cut == last:
            reaches(last)
            return
        low, high, stride = start.cut, last + 1, 1
        while high - low > 1:
            if self.trials.runner.runs > budget or self.leaks[name].distance > FAR:
                return
            cut = min(low + stride, last) if high > last else (low + high) // 2
            low, high = (cut, high) if reaches(cut) else (low, cut)
            stride *= 4
        if low < last:
            self.exact.add(name)
