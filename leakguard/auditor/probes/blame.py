"""The first layer at which a change shows where it must not.

Two traced runs differ only in the future (or only in the other samples). A tensor is tainted when its part for the past
differs between them. Taint is followed from layer to layer, since a layer may also undo it, as a shift does.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from leakguard.auditor.adapters.base import Call
from leakguard.auditor.arrays import Array, Batch
from leakguard.auditor.probes.evidence import distance, nudged
from leakguard.auditor.subject import Subject
from leakguard.errors import LeakguardError

SAME, CLEAN, MIRRORED, TAINTED = range(4)
Judge = Callable[[Array, Array], int]  # from a tensor's change and its floor


class Culprit(NamedTuple):
    path: str  # empty for the model's own code
    kind: str
    whole: bool = False  # its output is as long as the window
    mirrored: bool = False  # it was fed the window backwards
    shown_at: str = ""  # the first layer after code that leaks


def in_time(steps: int, kept: int) -> Judge:
    """The first `kept` of `steps` steps must not change."""

    def judge(change: Array, floor: Array) -> int:
        exact = [axis for axis, n in enumerate(change.shape) if n == steps]
        axes = [(axis, n) for axis in exact or range(change.ndim) if (n := _past(change.shape[axis], steps, kept)) > 0]
        if any(not _differs(change, floor, axis, slice(n)) for axis, n in axes):
            return CLEAN
        return MIRRORED if any(not _differs(change, floor, axis, slice(-kept, None)) for axis in exact) else TAINTED

    return judge


def in_batch(rows: int, row: int) -> Judge:
    """One row of the batch must not change."""

    def judge(change: Array, floor: Array) -> int:
        for axis, n in enumerate(change.shape):
            parts = (slice(row * n // rows, (row + 1) * n // rows), slice(row, None, rows)) if n % rows == 0 else ()
            if any(not _differs(change, floor, axis, part) for part in parts):
                return CLEAN
        return TAINTED

    return judge


def _past(length: int, steps: int, kept: int) -> int:
    """How much of an axis of this length surely belongs to the past: padded, cropped, strided or stretched."""
    if length >= 2 * steps:
        return kept * (length // steps) if length % steps == 0 else kept
    if 2 * length > steps + 1:
        return kept - max(0, steps - length)
    stride = round(steps / length)
    return (kept - max(0, steps - length * stride)) // stride


def _differs(change: Array, floor: Array, axis: int, part: slice) -> bool:
    index = (slice(None),) * axis + (part,)
    return bool(change[index].max(initial=0) > 16 * floor[index].max(initial=0))


def blame(subject: Subject, before: Batch, after: Batch, output: str, judge: Judge, steps: int) -> Culprit | None:
    """None where the model cannot be opened."""
    try:
        runs = [subject.trace(batch) for batch in (before, after, nudged(after, before, subject.model.epsilon))]
    except LeakguardError:
        return None
    paths = [[call.path for call in run] for run in runs]
    if len(runs[0]) < 2 or paths[0] != paths[1] or paths[1] != paths[2]:
        return Culprit("", runs[0][-1].kind) if len(runs[0]) == 1 else None
    trail = _Trail(judge, subject.model.epsilon, steps)
    for calls in zip(*runs, strict=True):
        trail.step(*calls)
    return trail.origin(subject.run(after)[output], runs[1][-1])


@dataclass
class _Trail:
    judge: Judge
    epsilon: float
    steps: int
    culprits: list[Culprit] = field(default_factory=list)
    origins: dict[bytes, int] = field(default_factory=dict)  # for a tainted tensor, its culprit
    live: list[tuple[int, str]] = field(default_factory=list)  # culprits whose taint is at large, and where last seen
    mirror: Culprit | None = None

    def step(self, first: Call, second: Call, near: Call) -> None:
        given = self._judged(first.inputs, second.inputs, near.inputs)
        made = self._judged(first.outputs, second.outputs, near.outputs)
        sources = {self.origins[key] for key, state in given if state == TAINTED and key in self.origins}
        tainted = [key for key, state in made if state == TAINTED]
        states = {state for _, state in made}
        inside = [index for index, path in self.live if _within(path, second.path)]
        if MIRRORED in states and not self.mirror:
            self.mirror = Culprit(second.path, second.kind, mirrored=True)
        if CLEAN in states and (not tainted or made[0][1] == CLEAN):
            self.live = [(index, path) for index, path in self.live if index not in (*sources, *inside)]
        if not tainted:
            return
        index = self._source(second, given, tainted, sources, inside)
        for key in tainted:
            self.origins.setdefault(key, index)
        if made[0][1] == TAINTED:  # else a state beside an honest sequence, which is usually dropped
            self.live.append((index, second.path))

    def _source(
        self, call: Call, given: list[tuple[bytes, int]], made: list[bytes], sources: set[int], inside: list[int]
    ) -> int:
        if known := [self.origins[key] for key in made if key in self.origins]:
            return known[0]
        if sources or inside:
            return min(sources) if sources else inside[-1]
        states = {state for _, state in given}
        if TAINTED in states and self.live:
            return self.live[-1][0]
        if TAINTED in states:
            parent = call.path[: max(0, call.path.rfind("/" if "/" in call.path else "."))]
            self.culprits.append(Culprit(parent, "", shown_at=call.path))
        else:
            whole = any(self.steps in output.shape for output in call.outputs[:1])
            self.culprits.append(Culprit(call.path, call.kind, whole, MIRRORED in states))
        return len(self.culprits) - 1

    def _judged(self, first: list[Array], second: list[Array], near: list[Array]) -> list[tuple[bytes, int]]:
        judged = []
        for a, b, c in zip(first, second, near, strict=False):
            state = SAME
            if a.shape == b.shape == c.shape and (change := distance(a, b)).any():
                rounding = self.epsilon * np.abs(np.nan_to_num(b.astype(np.float64), posinf=0, neginf=0))
                state = self.judge(change, np.maximum(distance(b, c), rounding))
            judged.append((_key(b) if state == TAINTED else b"", state))
        return judged

    def origin(self, output: Array, last: Call) -> Culprit | None:
        index = self.origins.get(_key(output), self.live[-1][0] if self.live else None)
        return (self.mirror or Culprit("", last.kind)) if index is None else self.culprits[index]


def _within(path: str, parent: str) -> bool:
    return not parent or path.startswith((f"{parent}.", f"{parent}/"))


def _key(tensor: Array) -> bytes:
    """The same for a tensor however it is reshaped, transposed or flipped."""
    return blake2b(np.sort(tensor, axis=None).tobytes(), digest_size=12).digest()
