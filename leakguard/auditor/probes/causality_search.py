"""The search for a cut at which a changed future moves an earlier output, and for its smallest example."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from leakguard.auditor.arrays import Batch, by_channel, pick, size
from leakguard.auditor.harness.evidence import is_real, weigh
from leakguard.auditor.harness.influence import by_step, changes
from leakguard.auditor.harness.runner import Runner
from leakguard.auditor.harness.timing import Timing
from leakguard.auditor.harness.unknown_inputs import CHANGES, UnknownInputs, replacements
from leakguard.auditor.probes.rare_windows import RareCuts
from leakguard.auditor.report import Example
from leakguard.core.arrays import Array, spread
from leakguard.core.errors import LeakguardError
from leakguard.core.progress import tracked
from leakguard.experiment.futures import Change
from leakguard.experiment.rounding import MARGIN, Evidence, distance

_EVERY_CUT = 2048  # steps, up to which the first round tries every cut
_EFFORT = 1e11  # multiplications, within which the further rounds do too


class Round(NamedTuple):
    """One window, one other future for it, and what each cut did."""

    base: Batch
    other: Batch
    cuts: Array  # the last step that is kept
    change: Array  # (cuts, output steps); zero where the output may depend on what was replaced


class Leak(NamedTuple):
    timing: Timing
    runner: Runner  # in float64 where it took that to see the leak
    lookahead: int
    example: Example
    before: Batch  # a window, and the same with all that the example's output may not see replaced
    after: Batch


@dataclass
class Causality:
    leak: Leak | None = None
    cuts: int = 0
    possible: int = 0
    rare: int = 0  # further cuts, at rare values
    rounding: float = 0.0  # the largest change that was shown to be rounding
    unclear: float = 0.0  # the largest that was not, yet is too small to call a leak
    in_float64: bool = False


@dataclass
class CausalityProbe:
    runner: Runner
    unknowns: UnknownInputs
    timing: Timing
    allowed: int  # steps of look-ahead
    pools: list[Batch]
    seed: int
    rare: list[RareCuts]
    result: Causality = field(default_factory=Causality)

    def run(self) -> Causality:
        rounds = self._sweep()
        rounds += [round_ for rare in self.rare if self.result.possible for round_ in self._sweep_rare(rare)]
        weighed = [(round_, self._weigh(round_, *self._strongest(round_))) for round_ in rounds if round_.change.any()]
        if not weighed:
            return self.result
        largest = max(evidence.change for _, evidence in weighed)
        real = [round_ for round_, evidence in weighed if evidence.certain and evidence.floor]
        if not real and (twin := self.runner.precise(self.pools[0])):
            precise = replace(self, runner=twin, result=Causality()).run()
            precise.rounding, precise.in_float64 = largest, True
            return precise
        if real := real or [round_ for round_, evidence in weighed if self._is_leak(evidence)]:
            self.result.leak = self._shrunk(real[0], self._reach(rounds, real[0]))
        else:
            self.result.rounding = largest
            self.result.unclear = max(self._unexplained(*pair) for pair in weighed)
        return self.result

    @property
    def _in_float64(self) -> bool:
        """Then a few rounding steps are no leak by any measure."""
        return self.runner.model.epsilon < 1e-12

    def _is_leak(self, evidence: Evidence) -> bool:
        return evidence.certain or (evidence.measurable and not self._in_float64)

    def _unexplained(self, round_: Round, evidence: Evidence) -> float:
        """The round's change, unless it was shown to be rounding."""
        if (strongest := float(round_.change.max())) > max(0.05 * evidence.scale, MARGIN * evidence.change):
            return strongest
        return evidence.change * (evidence.suspect and (not self._in_float64 or evidence.change > 1000 * evidence.ulp))

    @property
    def _sees(self) -> Array:
        """The last step that each output may depend on."""
        sees = self.timing.issued + self.allowed
        sees[: self.timing.first] = self.timing.steps
        return sees

    def _sweep(self) -> list[Round]:
        rng, steps = np.random.default_rng(self.seed), self.timing.steps
        every = np.unique(self._sees[self._sees < steps - 1])
        self.result.possible = len(every)
        rounds: list[Round] = []
        plan = [(pool, change) for pool in self.pools for change in CHANGES] if every.size else []
        plan = plan if len(plan) > 3 else plan * 2
        tried: set[int] = set()
        for index, (pool, change) in enumerate(tracked(plan, "replacing the future")):
            most = int(_EFFORT / len(plan) / self.runner.cost(steps))
            most = 16 if self.runner.mixes else max(most, 8 if index else max(64, _EVERY_CUT**2 // steps))
            cuts = (
                every if most >= len(every) else np.unique([*every[[0, -1]], *rng.choice(every, most, replace=False)])
            )
            row = index * 5 % size(pool)
            for careful in (False, True):
                other = replacements(pool, row, change, rng, careful=careful)
                try:
                    rounds.append(self._round(pick(pool, [row]), other, cuts))
                except LeakguardError:
                    if not index:  # later rounds use values that the model may refuse
                        raise
                    continue
                tried.update(cuts)
                break
        self.result.cuts = len(tried)
        return rounds

    def _sweep_rare(self, rare: RareCuts) -> list[Round]:
        """Each window rides the batch with its own cut. The one that moves most is then tried at the cuts around."""
        rounds, tried = [], False
        changes: tuple[Change, ...] = ("within", "up")
        for change in changes:
            other = replacements(rare.windows, 0, change, np.random.default_rng(0), careful=True)
            with suppress(LeakguardError):  # values that the model refuses
                parts = [(chunk, self._moved(rare, other, chunk)) for chunk in self.runner.chunks(len(rare.rows))]
                chunk, moved = max(parts, key=lambda part: part[1].max())
                if moved.any():
                    place = int(moved.argmax())
                    base, cut = pick(rare.windows, rare.rows[chunk[[place]]]), int(rare.cuts[chunk[place]])
                    around = np.arange(max(0, cut - 8), min(cut + 9, self.timing.steps - 1))
                    rounds.append(self._round(base, pick(other, [place % size(other)]), around))
                tried = True
        self.result.rare += len(rare.rows) * tried
        return rounds

    def _moved(self, rare: RareCuts, other: Batch, chunk: Array) -> Array:
        timing, base, cuts = self.timing, pick(rare.windows, rare.rows[chunk]), rare.cuts[chunk, None]
        after = self.unknowns.splice(base, other, np.arange(timing.steps) > cuts, timing.inputs)
        change = by_step(distance(*(self.runner.run(batch)[timing.output] for batch in (base, after))), timing.axis)
        return np.asarray(np.where(self._sees <= cuts, change, 0).max(axis=1))

    def _round(self, base: Batch, other: Batch, cuts: Array) -> Round:
        change = self._changes(base, other, np.arange(self.timing.steps) > cuts[:, None])
        return Round(base, other, cuts, np.where(self._sees <= cuts[:, None], change, 0))

    def _changes(self, base: Batch, other: Batch, steps: Array) -> Array:
        timing = self.timing
        return changes(self.runner, self.unknowns, base, other, steps, timing.inputs, timing.output, timing.axis)

    def _strongest(self, round_: Round, least: int = 0) -> tuple[int, int]:
        """A cut and an output step at least this far before it, with a large change; mid-window if it can."""
        change = np.where(round_.cuts[:, None] - self._sees >= least, round_.change, 0)
        cuts, outputs = np.nonzero(change >= change.max() / 2)
        best = np.lexsort((-change[cuts, outputs], np.abs(round_.cuts[cuts] - 2 * self.timing.steps // 3)))[0]
        return int(round_.cuts[cuts[best]]), int(outputs[best])

    def _pair(self, round_: Round, steps: Array, unknowns: UnknownInputs | None = None) -> tuple[Batch, Batch]:
        rows = self.runner.small
        after = (unknowns or self.unknowns).splice(
            round_.base, round_.other, np.tile(steps, (rows, 1)), self.timing.inputs
        )
        return pick(round_.base, [0] * rows), after

    def _view(self, steps: Array) -> Callable[[Array], Array]:
        return lambda output: output.take(steps, axis=self.timing.axis)

    def _weigh(self, round_: Round, cut: int, output: int) -> Evidence:
        """For the outputs up to this one, under the very replacement that the sweep gave this cut."""
        before, after = self._pair(self._as_swept(round_, cut), np.arange(self.timing.steps) > cut)
        view = self._view(np.flatnonzero(self._sees <= self._sees[output]))
        return weigh(self.runner, before, after, self.timing.output, view)

    def _as_swept(self, round_: Round, cut: int) -> Round:
        """The round, with its other futures turned so that this cut's comes first."""
        rows = 1 if self.runner.mixes else len(next(self.runner.chunks(len(round_.cuts))))
        first = int(np.searchsorted(round_.cuts, cut)) % rows
        return round_._replace(other=pick(round_.other, (first + np.arange(size(round_.other))) % size(round_.other)))

    def _reach(self, rounds: list[Round], found: Round) -> int:
        """The farthest that a real change reaches back from its cut, by bisection."""
        cut, output = self._strongest(found)
        gaps = [(r.cuts[:, None] - self._sees)[r.change > 0] for r in rounds]
        low, high = cut - int(self._sees[output]), max(int(gap.max(initial=0)) for gap in gaps)
        middle = high
        while low < high:
            far = [(r.change[r.cuts[:, None] - self._sees >= middle].max(initial=0), i) for i, r in enumerate(rounds)]
            round_ = rounds[max(far)[1]]
            evidence = self._weigh(round_, *self._strongest(round_, middle))
            low, high = (middle, high) if evidence.grows and evidence.change > 2 * evidence.ulp else (low, middle - 1)
            middle = (low + high + 1) // 2
        return low + 1 + self.allowed

    def _shrunk(self, round_: Round, reach: int) -> Leak:
        """Narrow the change to one step, then one input, then one channel, for as long as it still moves the output."""
        cut, output = self._strongest(round_)
        round_, every = self._as_swept(round_, cut), np.arange(self.timing.steps)
        view, name = self._view(np.array([output])), self.timing.output
        steps, unknowns = every > cut, self.unknowns

        def still_moves(steps: Array, unknowns: UnknownInputs) -> bool:
            return is_real(self.runner, *self._pair(round_, steps, unknowns), name, view)

        singles = cut + 1 + spread(self.timing.steps - cut - 1, 16 if self.runner.cost(len(every)) > 1e9 else 2048)
        moved = self._changes(round_.base, pick(round_.other, [0]), every == singles[:, None])[:, output]
        if still_moves(single := every == singles[moved.argmax()], unknowns):
            steps = single
        narrowed, (input_, channel) = self._narrowed(round_, steps, view)
        if not still_moves(steps, narrowed):
            narrowed, channel = unknowns, None
        before, after = self._pair(round_, steps, narrowed)
        example = self._example(before, after, input_, channel, np.flatnonzero(steps), output)
        whole = self._pair(round_, every > self._sees[output])
        return Leak(self.timing, self.runner, max(reach, example.input_step - example.issued_at), example, *whole)

    def _narrowed(
        self, round_: Round, steps: Array, view: Callable[[Array], Array]
    ) -> tuple[UnknownInputs, tuple[str, int | None]]:
        """Halve the open channels, keeping the half that moves the output more."""
        channels = [(name, int(c)) for name in self.timing.inputs for c in np.flatnonzero(self.unknowns.open[name])]
        channels = [(name, channel) for name, channel in channels if name not in self.unknowns.assumed]
        first = view(self.runner.run(self._pair(round_, steps)[0])[self.timing.output])

        def only(chosen: list[tuple[str, int]]) -> UnknownInputs:
            open_ = {name: np.zeros_like(mask) for name, mask in self.unknowns.open.items()}
            for name, channel in chosen:
                open_[name][channel] = True
            return UnknownInputs(open_)

        def moved(chosen: list[tuple[str, int]]) -> float:
            after = self._pair(round_, steps, only(chosen))[1]
            return float(distance(first, view(self.runner.run(after)[self.timing.output])).max())

        while len(channels) > 1:
            channels = max(channels[: len(channels) // 2], channels[len(channels) // 2 :], key=moved)
        return only(channels), channels[0]

    def _example(
        self, before: Batch, after: Batch, name: str, channel: int | None, steps: Array, output: int
    ) -> Example:
        view = self._view(np.array([output]))
        first, second = (view(self.runner.run(batch)[self.timing.output]) for batch in (before, after))
        cell = np.unravel_index(distance(first, second).argmax(), first.shape)
        values = [float(by_channel(batch[name])[cell[0], steps[0], channel or 0]) for batch in (before, after)]
        channel = channel if len(self.unknowns.open[name]) > 1 else None
        issued = int(self.timing.issued[output])
        return Example(
            name, int(steps[0]), int(steps[-1]), channel, values[0], values[1],
            self.timing.output, output, issued, float(first[cell]), float(second[cell]),
        )  # fmt: skip
