"""Per-step or horizon: the user's word first, then the data, then the output's length, then its influence."""

from dataclasses import dataclass, replace

import numpy as np

from leakguard.auditor.arrays import Array, Batch
from leakguard.auditor.data import roles
from leakguard.auditor.data.copies import Cells
from leakguard.auditor.data.link import Link, continues
from leakguard.auditor.data.study import Study
from leakguard.auditor.exposure import Exposure
from leakguard.auditor.options import Options
from leakguard.auditor.probes import anatomy
from leakguard.auditor.probes.influence import influence_map, looks_ahead, on_diagonal, reads_just_ahead, slides
from leakguard.auditor.result import Influence
from leakguard.auditor.scoring import Alignment
from leakguard.auditor.subject import Subject
from leakguard.auditor.timing import Lengths, Timing, by_shape, clocks, issue_steps
from leakguard.errors import LeakguardError

_WHICH = (
    "nothing tells whether they are one for each step (a leak) or a horizon after the window (none). "
    "Pass --outputs per-step or --outputs horizon, or --data with overlapping windows and their targets."
)


@dataclass(frozen=True)
class Reading:
    reason: str
    timing: Timing | None = None  # of the forecast, if it is per-step
    assumption: str = ""
    doubt: str = ""

    @property
    def kind(self) -> str:
        return "per-step" if self.timing else "horizon"


class Reader:
    def __init__(self, subject: Subject, exposure: Exposure, pool: Batch, lengths: Lengths, options: Options) -> None:
        self.subject, self.exposure, self.pool, self.lengths, self.options = subject, exposure, pool, lengths, options
        self.main, self.steps = subject.main, pool[subject.main].shape[1]
        self.outputs = subject.sample(pool)

    def forecast(self, alignment: Alignment, study: Study | None) -> Reading:
        reading = self._read(alignment.output, alignment if study else None, study)
        if reading.timing and self.main not in reading.timing.inputs:
            return self._without_covariates(reading, alignment, study)
        return reading

    def others(self, forecast: str, reading: Reading) -> tuple[list[Timing], str]:
        """Further outputs to probe, and any doubt. What an encoder makes of a finished past is no forecast."""
        names = [name for name in self.outputs if name != forecast and self._has_steps(name)]
        timings = [timing for name in names if (timing := self._read(name).timing)]
        if reading.timing:
            return [timing for timing in timings if timing.inputs == reading.timing.inputs], ""
        timings = [timing for timing in timings if self.main in timing.inputs and not roles.is_inner(timing.output)]
        wide = {t.output: t.axis for t in timings if anatomy.wide(self.outputs[t.output], t.axis, self.pool[self.main])}
        if not wide or self.subject.trace(self.pool):
            hidden = anatomy.hidden_sequences(self.subject, self.pool, self.outputs, wide)
            return [timing for timing in timings if timing.output not in hidden], ""
        unsure = [timing.output for timing in timings if timing.output in wide and not self._causal(timing)]
        doubts = [
            f"Output '{name}' reads later steps, and nothing tells whether it is a forecast (a leak) or a hidden "
            f"sequence (none). Pass --output-key {forecast} or --output-key {name}."
            for name in unsure
        ]
        return [timing for timing in timings if timing.output not in unsure], next(iter(doubts), "")

    def _has_steps(self, name: str) -> bool:
        """Could this output be per-step? A recurrent state or a backcast is not."""
        if name in self.lengths.timings:
            return True
        candidates = [] if self.lengths.free else self._by_shape(name)
        return self._diagonal([timing for timing in candidates if len(timing.issued) == timing.steps]) is not None

    def _read(self, name: str, alignment: Alignment | None = None, study: Study | None = None) -> Reading:
        reading, link = self._decide(name, alignment, study), study.link if study else None
        if not (timing := reading.timing):
            return reading
        if scored := self.options.scored_steps or (alignment.steps if alignment and alignment.axis else None):
            timing = replace(timing, first=max(0, len(timing.issued) - scored))
        if link and link.pace and self.main in timing.inputs:
            timing = self._before_targets(timing, link.start, link.pace)
        if timing.issued[timing.first] >= timing.steps - 1:
            return Reading("only the last step is scored")
        return self._in_patches(replace(reading, timing=timing), timing, link)

    def _before_targets(self, timing: Timing, start: int, pace: int) -> Timing:
        """A model may crop or shift its output itself. If it does not see its targets, it is issued before them."""
        due = start + pace * (np.arange(len(timing.issued)) - timing.first)
        earlier = replace(timing, issued=np.clip(due - 1, -1, timing.issued))
        return earlier if (due <= timing.issued)[timing.first :].any() and self._causal(earlier) else timing

    def _in_patches(self, reading: Reading, timing: Timing, link: Link | None) -> Reading:
        """A patch model issues a whole patch of outputs at once, at the end of the patch that it has just read."""
        if self.main not in timing.inputs or self.options.allow_lookahead or self._causal(timing):
            return reading
        lead = link.start - int(timing.issued[timing.first]) if link and not link.doubtful else None
        for size in dict.fromkeys((*anatomy.patch_sizes(self.subject, self.pool, timing), lead or 0)):
            for offset in dict.fromkeys((0, -timing.steps % size)) if 2 <= size <= timing.steps // 2 else ():
                ends = ((timing.issued + offset) // size + 1) * size - 1 - offset
                patched = replace(timing, issued=np.minimum(ends, timing.steps - 1))
                if not self._causal(patched):
                    continue
                if lead is not None:
                    reason = f"each patch of {size} steps forecasts a later one"
                    return Reading(reason, patched) if lead >= size else reading
                doubt = (
                    f"Each output reads to the end of its patch of {size} steps, and nothing tells whether its target "
                    "lies in that patch (a leak) or after it (none). Pass --data with overlapping windows and their "
                    f"targets, or --outputs per-step for the first and --allow-lookahead {size - 1} for the second."
                )
                return reading if self.options.outputs else replace(reading, timing=patched, doubt=doubt)
        return reading

    def _decide(self, name: str, alignment: Alignment | None, study: Study | None) -> Reading:
        if self.options.outputs == "horizon":
            return Reading("as --outputs says")
        timing = self.lengths.timings.get(name)
        link = study.link if study and study.link and not study.link.doubtful else None
        if timing and len(timing.issued) >= 2 * timing.steps:  # flattened: perhaps one channel after another
            by_channel = replace(timing, issued=np.arange(len(timing.issued)) % timing.steps, follows=False)
            timing = self._diagonal([by_channel]) or timing
        candidates = [timing] if timing else self._by_shape(name)
        if self.options.outputs == "per-step":
            return Reading("as --outputs says", timing or self._diagonal(candidates) or self._on_request(name))
        if alignment and alignment.steps == 1 and (timing or alignment.output_shape[0] > 1):
            return Reading("y has no step axis, so only the last step is scored")
        if link and alignment:
            if by_data := self._by_data(name, timing, alignment, link):
                return Reading("the targets are later steps of the same window", by_data)
            candidates = [candidate for candidate in candidates if self.main not in candidate.inputs]
            if not candidates:
                return Reading(
                    f"the targets lie {'after' if link.start >= self.steps else 'at the end of'} their window"
                )
        if timing:
            whose = "the input's" if self.main in timing.inputs else f"that of '{timing.inputs[0]}'"
            return Reading(f"the output's length follows {whose}", timing)
        if reading := self._by_influence(candidates):
            return reading
        if not link and self.options.scored_steps != 1 and (doubt := self._doubt_about_last_steps(name, study)):
            return Reading("undecided", doubt=doubt)
        if self.lengths.free:
            return Reading("the output's length does not follow the input's")
        return Reading("the output has no step for each input step")

    def _by_data(self, name: str, timing: Timing | None, alignment: Alignment, link: Link) -> Timing | None:
        """The timing, if the targets are later steps of the same window."""
        if link.start >= self.steps or alignment.steps == 1 or (timing and self.main not in timing.inputs):
            return None
        if timing:
            one_early = link.start == self.steps - 1 and alignment.steps > 2 and not self._causal(timing)
            return None if one_early else timing  # which is a horizon that starts in the window
        count, pace, output = alignment.output_shape[0], link.pace or 1, self.outputs[name]
        axis = next((axis for axis in _axes(output, alignment.swapped) if output.shape[axis] == count), None)
        if axis is None:
            return None
        timing = self._on_window(name, axis, pace)
        return None if link.start - timing.issued[count - alignment.steps] > alignment.steps * pace // 2 else timing

    def _by_influence(self, candidates: list[Timing]) -> Reading | None:
        equal = [timing for timing in candidates if len(timing.issued) == timing.steps]
        if timing := self._diagonal(equal if self.lengths.free else candidates):
            if self._causal(timing):
                return Reading("influence lies along the diagonal", timing)
            if not _short(timing) and not self._learned(timing):
                assumption = "each output is issued at its own step (else pass --outputs horizon)"
                return Reading("influence lies along the diagonal", timing, assumption)
        if timing := next(filter(self._causal, equal), None):
            return Reading("it has as many outputs as steps", timing)
        if not self.lengths.free and any(self.main in timing.inputs for timing in equal):
            doubt = f"The model makes as many outputs as it has steps ({self.steps}), and {_WHICH}"
            return Reading("undecided", doubt=doubt)
        return None

    def _doubt_about_last_steps(self, name: str, study: Study | None) -> str:
        """A sequence cut to its last steps is a horizon or a per-step forecast, whichever it was trained to be."""
        output = self.outputs[name]
        for axis in _axes(output, self.subject.layout == "BFT"):
            if not 3 <= (count := output.shape[axis]) <= self.steps:
                continue
            timing = self._on_window(name, axis)
            if not slides(self.subject, self.pool, timing.inputs, name, axis):
                continue
            if self._causal(timing) or not reads_just_ahead(self._influence(timing), timing.issued):
                continue
            if study and continues(study.inputs[self.main], study.targets, self.steps - count):
                continue
            if not anatomy.has_head(self.subject, self.pool, timing) and not self._learned(timing):
                return f"The model's {count} outputs follow the window's last {count} steps, and {_WHICH}"
        return ""

    def _without_covariates(self, reading: Reading, alignment: Alignment, study: Study | None) -> Reading:
        """Inputs that cover the horizon may be read in any order, unless they hold the targets, as a decoder's do."""
        assert reading.timing

        def holds_targets(name: str) -> bool:
            if study and len(study.targets) >= 20:
                if any(Cells(study.inputs[name]).copies(study.targets[:, (alignment.steps - 1) // 2, 0], 0)):
                    return True
                if study.link and not study.link.doubtful:
                    return False
            if roles.is_decoder(name) != roles.is_covariate(name):
                return roles.is_decoder(name)
            like_targets = self.pool[name].dtype.kind != "f" or self.pool[name][0, 0].size == alignment.y_shape[1]
            return like_targets and not roles.is_covariate(name)

        unknown = [name for name in reading.timing.inputs if self.exposure.open[name].any()]
        decoded = tuple(filter(holds_targets, unknown))
        assumed = [f"'{name}' is known ahead" for name in unknown if name not in decoded]
        assumed += [f"'{name}' holds earlier targets" for name in decoded if not roles.is_decoder(name) and not study]
        if not decoded:
            return Reading("the outputs follow covariates that cover the horizon", None, " and ".join(assumed))
        self.exposure.assumed.update(set(unknown) - set(decoded))
        return replace(reading, assumption=" and ".join(filter(None, (reading.assumption, *assumed))))

    def _diagonal(self, candidates: list[Timing]) -> Timing | None:
        for candidate in candidates:
            decoders = [(name,) for name in candidate.inputs if name != self.main and roles.is_decoder(name)]
            for inputs in dict.fromkeys((*decoders, candidate.inputs)):
                timing = replace(candidate, inputs=inputs)
                if on_diagonal(self._influence(timing), timing.issued):
                    return timing
        return None

    def _causal(self, timing: Timing) -> bool:
        influence = self._influence(timing)
        ahead = influence.change[looks_ahead(influence, timing.issued)]
        return bool(ahead.max(initial=0) < 1e-4 * influence.change.max())

    def _learned(self, timing: Timing) -> bool:
        return self.main in timing.inputs and anatomy.learned_diagonal(self.subject, self.exposure, self.pool, timing)

    def _influence(self, timing: Timing) -> Influence:
        where = (timing.inputs, timing.output, timing.axis)
        return influence_map(self.subject, self.exposure, self.pool, *where, steady=not timing.follows)

    def _by_shape(self, name: str) -> list[Timing]:
        return by_shape(self.subject, self.pool, name, self.outputs[name])

    def _on_window(self, name: str, axis: int, stride: int = 1) -> Timing:
        """An output of fixed length, as the window's last steps."""
        issued = issue_steps(self.outputs[name].shape[axis], self.steps, stride)
        return Timing(name, axis, clocks(self.pool, self.main)[0], self.steps, issued, follows=False)

    def _on_request(self, name: str) -> Timing:
        """On the user's word, an output of fixed length has an axis of steps."""
        output = self.outputs[name]
        axes = [axis for axis in _axes(output, self.subject.layout == "BFT") if 1 < output.shape[axis] <= self.steps]
        if not axes:
            raise LeakguardError(
                f"--outputs per-step: the output, of shape {output.shape[1:]} for each window, has no axis of steps"
            )
        return self._on_window(name, next((axis for axis in axes if output.shape[axis] == self.steps), axes[0]))


def _short(timing: Timing) -> bool:
    """Do the outputs leave out more of the window's start than a warm-up would?"""
    return bool(timing.issued[1] == timing.issued[0] + 1 and timing.issued[0] >= timing.steps / 4)


def _axes(output: Array, backwards: bool) -> list[int]:
    return list(range(1, output.ndim))[:: -1 if backwards else 1]
