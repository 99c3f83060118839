"""At which input step each output is issued. A horizon forecast is issued at the window's end."""

from dataclasses import dataclass, field, replace

import numpy as np

from leakguard.auditor.arrays import Array, Batch, resized
from leakguard.auditor.data import roles
from leakguard.auditor.data.link import Link
from leakguard.auditor.exposure import Exposure
from leakguard.auditor.options import Options
from leakguard.auditor.probes.influence import influence_map, looks_ahead, on_diagonal
from leakguard.auditor.scoring import Alignment
from leakguard.auditor.subject import Subject
from leakguard.errors import LeakguardError


@dataclass(frozen=True)
class Timing:
    output: str
    axis: int
    inputs: tuple[str, ...]  # those that run on the same clock
    steps: int  # in those inputs
    issued: Array  # for each output step
    follows: bool = True  # the output's length follows the inputs'
    first: int = 0  # the first output step that counts


@dataclass
class Lengths:
    """What cutting the inputs short showed."""

    timings: dict[str, Timing] = field(default_factory=dict)
    free: bool = False  # the model takes shorter windows


@dataclass
class Reading:
    kind: str  # per-step or horizon
    reason: str
    timing: Timing | None = None  # of the forecast, if it is per-step
    assumption: str = ""
    doubt: str = ""


def issue_steps(outputs: int, steps: int, stride: int) -> Array:
    """With stride s, output j is issued at step (j + 1)s - 1; later if the output is shorter than that implies."""
    late = max(0, steps - outputs * stride)
    return np.asarray(np.minimum((np.arange(outputs) + 1) * stride - 1 + late, steps - 1))


def clocks(pool: Batch, main: str) -> list[tuple[str, ...]]:
    """The inputs that have steps, grouped by their number. The window's group comes first."""
    length = pool[main].shape[1]
    groups: dict[int, list[str]] = {}
    for name, array in pool.items():
        like_window = array.ndim == 2 and array.shape[1] > 1 and (pool[main].ndim == 2 or array.shape[1] == length)
        if name == main or array.ndim > 2 or like_window or (array.ndim == 2 and roles.is_decoder(name)):
            groups.setdefault(array.shape[1], []).append(name)
    return [tuple(names) for names in groups.values()]


def shortened(batch: Batch, inputs: tuple[str, ...], steps: int) -> Batch:
    return {name: array[:, :steps] if name in inputs else array for name, array in batch.items()}


def try_lengths(subject: Subject, pool: Batch) -> Lengths:
    batch, lengths = resized(pool, subject.small), Lengths()
    whole = subject.run(batch)
    for group in clocks(pool, subject.main):
        later = tuple(name for name in group if name != subject.main and not roles.is_past(name))
        for inputs in dict.fromkeys(filter(None, (later if subject.main in group else (), group))):
            _follow(subject, batch, whole, inputs, lengths)  # a decoder may happen to be as long as its encoder
    return lengths


def _follow(subject: Subject, batch: Batch, whole: Batch, inputs: tuple[str, ...], lengths: Lengths) -> None:
    steps, ran = batch[inputs[0]].shape[1], 0
    for cut in dict.fromkeys(n for n in (steps // 2, 48, 32, 24, 16, 12, 8, 4, 2, 1) if 0 < n <= steps // 2):
        try:
            outputs = subject.run(shortened(batch, inputs, steps - cut))
        except LeakguardError:
            continue
        lengths.free |= subject.main in inputs
        for name, output in whole.items():
            lost = np.subtract(output.shape, outputs[name].shape) if output.ndim == outputs[name].ndim else ()
            for axis in np.flatnonzero(lost)[:1] if name not in lengths.timings else ():
                issued = _from_lengths(output.shape[axis], int(lost[axis]), steps, cut)
                if issued is not None and not (len(whole) > 1 and _weighs_steps(output, axis)):
                    lengths.timings[name] = Timing(name, int(axis), inputs, steps, issued)
        ran += 1
        if ran > 1 or all(name in lengths.timings or outputs[name].shape == whole[name].shape for name in whole):
            return


def _from_lengths(outputs: int, lost: int, steps: int, cut: int) -> Array | None:
    if lost > 1.5 * cut:
        return np.arange(outputs) * steps // outputs if outputs % steps == 0 else None
    stride = round(cut / lost) if lost > 0 else 0
    if lost == cut or (stride > 1 and abs(outputs * stride - steps) <= steps / 2 and (outputs - 1) * stride <= steps):
        return issue_steps(outputs, steps, stride)
    stride = round(steps / outputs)  # a cut that is no multiple of a long stride
    return issue_steps(outputs, steps, stride) if stride > 1 and abs(cut - lost * stride) < stride else None


def _weighs_steps(output: Array, axis: int) -> bool:
    """Attention weights over the window sum to one along it, and are no forecast."""
    return bool(output.min() >= 0 and np.allclose(output.sum(axis=axis, dtype=np.float64), 1, atol=1e-3))


def by_shape(subject: Subject, pool: Batch, name: str, output: Array) -> list[Timing]:
    """The timings that an output of fixed length could have, likeliest first."""
    found = []
    axes = range(1, output.ndim)
    for inputs in clocks(pool, subject.main):
        steps = pool[inputs[0]].shape[1]
        for axis in reversed(axes) if subject.layout == "BFT" else axes:
            count = output.shape[axis]
            if (
                steps > 1
                and (count == steps or 4 <= count <= steps + 8)
                and not (len(subject.axes) > 1 and _weighs_steps(output, axis))
            ):
                issued = issue_steps(count, steps, max(1, round(steps / count)) if 2 * count <= steps + 1 else 1)
                found.append(Timing(name, axis, inputs, steps, issued, follows=False))
            elif steps > 3 and count % steps == 0 and count <= 16 * steps:  # several values for each step, flattened
                for issued in (np.arange(count) * steps // count, np.arange(count) % steps):
                    found.append(Timing(name, axis, inputs, steps, issued, follows=False))
    return sorted(found, key=lambda timing: len(timing.issued) != timing.steps)


class Reader:
    """Per-step or horizon: the user's word first, then the data, then the output's length, then its influence."""

    def __init__(self, subject: Subject, exposure: Exposure, pool: Batch, lengths: Lengths, options: Options) -> None:
        self.subject, self.exposure, self.pool, self.lengths, self.options = subject, exposure, pool, lengths, options
        self.outputs = subject.run(resized(pool, subject.small))

    def read(self, name: str, alignment: Alignment | None = None, link: Link | None = None) -> Reading:
        reading = self._decide(name, alignment, link)
        scored = self.options.scored_steps or (alignment.steps if alignment and alignment.axis else None)
        if reading.timing and scored:
            reading.timing = replace(reading.timing, first=max(0, len(reading.timing.issued) - scored))
        if reading.timing and link and link.pace and self.subject.main in reading.timing.inputs:
            reading.timing = self._before_targets(reading.timing, link.start, link.pace)
        if reading.timing and reading.timing.issued[reading.timing.first] >= reading.timing.steps - 1:
            return Reading("horizon", "only the last step is scored")
        return reading

    def _before_targets(self, timing: Timing, start: int, pace: int) -> Timing:
        """A model may crop or shift its output itself. If it does not see its targets, it is issued before them."""
        due = start + pace * (np.arange(len(timing.issued)) - timing.first)
        earlier = replace(timing, issued=np.clip(due - 1, -1, timing.issued))
        return earlier if (due <= timing.issued)[timing.first :].any() and self._causal(earlier) else timing

    def has_steps(self, name: str) -> bool:
        """Could this output be per-step? A recurrent state or a backcast is not."""
        if name in self.lengths.timings:
            return True
        candidates = [] if self.lengths.free else by_shape(self.subject, self.pool, name, self.outputs[name])
        return self._diagonal([timing for timing in candidates if len(timing.issued) == timing.steps]) is not None

    def _decide(self, name: str, alignment: Alignment | None, link: Link | None) -> Reading:
        if self.options.outputs == "horizon":
            return Reading("horizon", "as --outputs says")
        timing, main = self.lengths.timings.get(name), self.subject.main
        if timing and len(timing.issued) >= 2 * timing.steps:
            timing = (
                self._diagonal([replace(timing, issued=np.arange(len(timing.issued)) % timing.steps, follows=False)])
                or timing
            )
        candidates = [timing] if timing else by_shape(self.subject, self.pool, name, self.outputs[name])
        if self.options.outputs == "per-step":
            return Reading(
                "per-step", "as --outputs says", timing or self._diagonal(candidates) or self._last_steps(name)
            )
        if alignment and alignment.steps == 1 and (timing or alignment.output_shape[0] > 1):
            return Reading("horizon", "y has no step axis, so only the last step is scored")
        if link and alignment and not link.doubtful:
            if reading := self._by_data(name, timing, alignment, link):
                return reading
            candidates = [candidate for candidate in candidates if main not in candidate.inputs]
            if not candidates:
                where = "after" if link.start >= self.pool[main].shape[1] else "at the end of"
                return Reading("horizon", f"the targets lie {where} their window")
        if timing:
            whose = "the input's" if main in timing.inputs else f"that of '{timing.inputs[0]}'"
            return Reading("per-step", f"the output's length follows {whose}", timing)
        return self._by_influence(candidates)

    def _by_data(self, name: str, timing: Timing | None, alignment: Alignment, link: Link) -> Reading | None:
        steps = self.pool[self.subject.main].shape[1]
        if link.start >= steps or alignment.steps == 1 or (timing and self.subject.main not in timing.inputs):
            return None
        reason = "the targets are later steps of the same window"
        if not timing:
            count, pace = alignment.output_shape[0], link.pace or 1
            axis = next(
                (a for a in _axes(self.outputs[name], alignment.swapped) if self.outputs[name].shape[a] == count), None
            )
            if axis is None:
                return None
            timing = Timing(
                name, axis, clocks(self.pool, self.subject.main)[0], steps, issue_steps(count, steps, pace), False
            )
            if link.start - timing.issued[count - alignment.steps] > alignment.steps * pace // 2:
                return None
        elif link.start == steps - 1 and alignment.steps > 2 and not self._causal(timing):
            return None  # a horizon that starts one step early
        return Reading("per-step", reason, timing)

    def _by_influence(self, candidates: list[Timing]) -> Reading:
        equal = [timing for timing in candidates if len(timing.issued) == timing.steps]
        on_window = [timing for timing in equal if self.subject.main in timing.inputs]
        if timing := self._diagonal(equal if self.lengths.free else candidates):
            assumption = (
                "" if self._causal(timing) else "each output is issued at its own step (else pass --outputs horizon)"
            )
            return Reading("per-step", "influence lies along the diagonal", timing, assumption)
        if timing := next((timing for timing in equal if self._causal(timing)), None):
            return Reading("per-step", "it has as many outputs as steps", timing)
        if on_window and not self.lengths.free:
            doubt = (
                f"The model makes as many outputs as it has steps ({on_window[0].steps}), and nothing tells whether "
                "they are one for each step (a leak) or a horizon after the window (none). "
                "Pass --outputs per-step or --outputs horizon, or --data with overlapping windows and their targets."
            )
            return Reading("horizon", "undecided", doubt=doubt)
        return Reading(
            "horizon",
            "the output's length does not follow the input's"
            if self.lengths.free
            else "the output has no step for each input step",
        )

    def _diagonal(self, candidates: list[Timing]) -> Timing | None:
        for candidate in candidates:
            alone = [(name,) for name in candidate.inputs if name != self.subject.main and roles.is_decoder(name)]
            for timing in (
                *(replace(candidate, inputs=inputs) for inputs in alone if inputs != candidate.inputs),
                candidate,
            ):
                influence = influence_map(
                    self.subject, self.exposure, self.pool, timing.inputs, timing.output, timing.axis
                )
                if on_diagonal(influence, timing.issued, int(timing.issued[0])):
                    return timing
        return None

    def _causal(self, timing: Timing) -> bool:
        influence = influence_map(self.subject, self.exposure, self.pool, timing.inputs, timing.output, timing.axis)
        ahead = influence.change[looks_ahead(influence, timing.issued)]
        return bool(ahead.max(initial=0) < 1e-4 * influence.change.max())

    def _last_steps(self, name: str) -> Timing | None:
        """On the user's word, a fixed output has an axis of steps, and they are the window's last."""
        output, inputs = self.outputs[name], clocks(self.pool, self.subject.main)[0]
        steps = self.pool[self.subject.main].shape[1]
        axes = [axis for axis in _axes(output, self.subject.layout == "BFT") if 1 < output.shape[axis] <= steps]
        if not axes:
            raise LeakguardError(
                f"--outputs per-step: the output, of shape {output.shape[1:]} for each window, has no axis of steps"
            )
        axis = next((axis for axis in axes if output.shape[axis] == steps), axes[0])
        return Timing(name, axis, inputs, steps, issue_steps(output.shape[axis], steps, 1), follows=False)


def _axes(output: Array, backwards: bool) -> list[int]:
    return list(range(1, output.ndim))[:: -1 if backwards else 1]
