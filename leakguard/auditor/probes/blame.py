"""The first layer at which a change shows where it must not.

Two traced runs differ only in the future (or only in the other samples). A tensor is tainted when its part for the past
differs between them. Taint is followed from layer to layer, since a layer may also undo it, as a shift does.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from leakguard.auditor.adapters.base import Call
from leakguard.auditor.arrays import Batch
from leakguard.auditor.harness.evidence import nudged
from leakguard.auditor.harness.runner import Runner
from leakguard.core.arrays import Array
from leakguard.experiment.rounding import distance


class State(Enum):
    SAME = auto()
    CLEAN = auto()
    UNSURE = auto()  # padded or cropped, so clean by one alignment and tainted by another
    MIRRORED = auto()  # clean, but backwards
    TAINTED = auto()


class Tensor(NamedTuple):
    """How one tensor differs from run to run."""

    change: Array
    floor: Array
    lively: Array  # under a change to everything

    def holds(self, axis: int, part: slice) -> bool:
        """Does this part stay as it was, although it can change? A dead unit says nothing."""
        change, floor, lively = (array[(slice(None),) * axis + (part,)].max(initial=0) for array in self)
        return bool(change <= 16 * floor and (lively > change or not self.lively.any()))


Judge = Callable[[Tensor], State]


class Culprit(NamedTuple):
    path: str  # empty for the model's own code
    kind: str
    whole: bool = False  # its output is as long as the window
    mirrored: bool = False  # it was fed the window backwards
    shown_at: str = ""  # the first layer after code that leaks


def in_time(steps: int, kept: int) -> Judge:
    """The first `kept` of `steps` steps must not change."""

    def judge(tensor: Tensor) -> State:
        shape = tensor.change.shape
        exact = [axis for axis, length in enumerate(shape) if length == steps]
        if any(tensor.holds(axis, slice(kept)) for axis in exact):
            return State.CLEAN
        if any(tensor.holds(axis, slice(-kept, None)) for axis in exact):
            return State.MIRRORED
        others = [(axis, _past(length, steps, kept)) for axis, length in enumerate(shape) if length != steps]
        others = [(axis, past) for axis, past in others if past > 0 and (not exact or 2 * shape[axis] > steps)]
        return State.UNSURE if any(tensor.holds(axis, slice(past)) for axis, past in others) else State.TAINTED

    return judge


def in_batch(rows: int, row: int) -> Judge:
    """One row of the batch must not change."""

    def judge(tensor: Tensor) -> State:
        for axis, length in enumerate(tensor.change.shape):
            share, rest = divmod(length, rows)
            parts = () if rest else (slice(row * share, (row + 1) * share), slice(row, None, rows))
            if any(tensor.holds(axis, part) for part in parts):
                return State.CLEAN
        return State.TAINTED

    return judge


def _past(length: int, steps: int, kept: int) -> int:
    """How much of an axis of this length surely belongs to the past: padded, cropped, strided or stretched."""
    if length >= 2 * steps:
        return kept * (length // steps) if length % steps == 0 else kept
    if 2 * length > steps + 1:
        return kept - max(0, steps - length)
    stride = round(steps / length)
    return (kept - max(0, steps - length * stride)) // stride


def blame(runner: Runner, before: Batch, after: Batch, other: Batch, output: str, judge: Judge) -> Culprit | None:
    """`other` holds quite different windows. None where the model cannot be opened."""
    near = nudged(after, before, runner.model.epsilon)
    runs = [runner.trace(batch) for batch in (after, before, near, other)]
    if not all(runs):
        return None
    trail = _Trail(judge, runner.model.epsilon, after[runner.main].shape[1])
    for calls in _matched(runs):
        trail.step(calls)
    return trail.origin(runner.run(after)[output], runs[0][-1])


def _matched(runs: list[list[Call]]) -> list[list[Call]]:
    """The calls that every run made; a model that routes its inputs makes different ones."""
    numbered: list[dict[tuple[str, int], Call]] = []
    for run in runs:
        seen: dict[str, int] = {}
        numbered.append({})
        for call in run:
            seen[call.path] = seen.get(call.path, 0) + 1
            numbered[-1][call.path, seen[call.path]] = call
    return [[run[key] for run in numbered] for key in numbered[0] if all(key in run for run in numbered)]


@dataclass
class _Trail:
    judge: Judge
    epsilon: float
    steps: int
    culprits: list[Culprit] = field(default_factory=list)
    origins: dict[bytes, int] = field(default_factory=dict)  # for a tainted tensor, its culprit
    sightings: list[tuple[int, str]] = field(default_factory=list)  # a culprit, and a layer that passed its taint on
    undone: set[int] = field(default_factory=set)  # culprits whose taint some layer undid
    mirror: Culprit | None = None

    def step(self, calls: list[Call]) -> None:
        call = calls[0]
        made = self._judged([each.outputs for each in calls])
        if all(state is State.SAME for _, state in made):
            return
        given = self._judged([each.inputs for each in calls])
        sources = {self.origins[key] for key, _ in given if key in self.origins}
        lead = next(state for _, state in made if state is not State.SAME)
        self._note_untainted(call, lead, sources)
        inherits = bool(sources) or self._latest(call.path) is not None
        inherits |= self._latest("") is not None and any(state is State.TAINTED for _, state in given)
        tainted = [key for key, state in made if state is State.TAINTED or (state is State.UNSURE and inherits)]
        if not tainted:
            return
        index = self._source(call, {state for _, state in given}, tainted, sources)
        for key in tainted:
            self.origins.setdefault(key, index)
        if lead in (State.TAINTED, State.UNSURE):  # else a state beside an honest sequence, which is usually dropped
            self.sightings.append((index, call.path))

    def _note_untainted(self, call: Call, state: State, sources: set[int]) -> None:
        """A layer may reverse the window, or undo the taint that it was given."""
        if state is State.MIRRORED and not self.mirror:
            self.mirror = Culprit(call.path, call.kind, mirrored=True)
        if state is State.CLEAN:
            self.undone |= sources
            self.sightings = [(index, path) for index, path in self.sightings if not _within(path, call.path)]

    def _latest(self, inside: str) -> int | None:
        """The culprit whose taint was last seen inside a layer; one that nothing undid, if there is any."""
        seen = [index for index, path in reversed(self.sightings) if _within(path, inside)]
        return min(seen, key=lambda index: index in self.undone, default=None)

    def _source(self, call: Call, given: set[State], made: list[bytes], sources: set[int]) -> int:
        known = [self.origins[key] for key in made if key in self.origins]
        for index in (*known, *sorted(sources), self._latest("" if State.TAINTED in given else call.path)):
            if index is not None:
                return index
        if State.TAINTED in given:
            parent = call.path[: max(0, call.path.rfind("/" if "/" in call.path else "."))]
            self.culprits.append(Culprit(parent, "", shown_at=call.path))
        else:
            whole = any(self.steps in output.shape for output in call.outputs[:1])
            self.culprits.append(Culprit(call.path, call.kind, whole, State.MIRRORED in given))
        return len(self.culprits) - 1

    def _judged(self, runs: list[list[Array]]) -> list[tuple[bytes, State]]:
        judged = []
        for after, before, near, other in zip(*runs, strict=False):
            state = State.SAME
            if after.shape == before.shape == near.shape == other.shape and (change := distance(after, before)).any():
                rounding = self.epsilon * distance(after, np.zeros((), after.dtype))
                state = self.judge(Tensor(change, np.maximum(distance(after, near), rounding), distance(after, other)))
            judged.append((_key(after) if state in (State.TAINTED, State.UNSURE) else b"", state))
        return judged

    def origin(self, output: Array, last: Call) -> Culprit | None:
        index = self.origins.get(_key(output), self._latest(""))
        return (self.mirror or Culprit("", last.kind)) if index is None else self.culprits[index]


def _within(path: str, parent: str) -> bool:
    return not parent or path.startswith((f"{parent}.", f"{parent}/"))


def _key(tensor: Array) -> bytes:
    """The same for a tensor however it is reshaped, transposed or flipped."""
    return blake2b(np.sort(tensor, axis=None).tobytes(), digest_size=12).digest()
