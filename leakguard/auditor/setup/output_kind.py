"""Whether the outputs are per-step or a horizon: by --outputs, else the targets, their length, or their influence."""

from dataclasses import dataclass, replace

import numpy as np

from leakguard.auditor.arrays import Batch
from leakguard.auditor.data import input_roles
from leakguard.auditor.data.target_position import TargetPosition, continues
from leakguard.auditor.harness.influence import influence_map, looks_ahead, on_diagonal, reads_just_ahead, slides
from leakguard.auditor.harness.runner import Runner
from leakguard.auditor.harness.scoring import Alignment
from leakguard.auditor.harness.timing import Lengths, Timing, by_shape, clocks, issue_steps
from leakguard.auditor.harness.unknown_inputs import UnknownInputs
from leakguard.auditor.options import AuditOptions
from leakguard.auditor.report import Influence
from leakguard.auditor.setup import layer_evidence
from leakguard.auditor.setup.window_sample import WindowSample
from leakguard.core.arrays import Array
from leakguard.core.errors import LeakguardError
from leakguard.experiment.copies import Cells

_WHICH = (
    "nothing tells whether they are one for each step (a leak) or a horizon after the window (none). "
    "Pass --outputs per-step or --outputs horizon, or --data with overlapping windows and their targets."
)


@dataclass(frozen=True)
class OutputKind:
    reason: str
    timing: Timing | None = None  # of the forecast, if it is per-step
    assumption: str = ""
    doubt: str = ""

    @property
    def name(self) -> str:
        return "per-step" if self.timing else "horizon"


class OutputClassifier:
    def __init__(
        self, runner: Runner, unknowns: UnknownInputs, pool: Batch, lengths: Lengths, options: AuditOptions
    ) -> None:
        self.runner, self.unknowns, self.pool, self.lengths, self.options = runner, unknowns, pool, lengths, options
        self.main, self.steps = runner.main, pool[runner.main].shape[1]
        self.outputs = runner.sample(pool)

    def forecast(self, alignment: Alignment, sample: WindowSample | None) -> OutputKind:
        kind = self._read(alignment.output, alignment if sample else None, sample)
        if kind.timing and self.main not in kind.timing.inputs:
            return self._without_covariates(kind, alignment, sample)
        return kind

    def others(self, forecast: str, kind: OutputKind) -> tuple[list[Timing], str]:
        """Further outputs to probe, and any doubt. What an encoder makes of a finished past is no forecast."""
        names = [name for name in self.outputs if name != forecast and self._has_steps(name)]
        timings = [timing for name in names if (timing := self._read(name).timing)]
        if kind.timing:
            return [timing for timing in timings if timing.inputs == kind.timing.inputs], ""
        timings = [
            timing for timing in timings if self.main in timing.inputs and not input_roles.is_inner(timing.output)
        ]
        return self._without_hidden(timings, forecast)

    def _without_hidden(self, timings: list[Timing], forecast: str) -> tuple[list[Timing], str]:
        """A wide output that feeds a further layer is a hidden sequence."""
        wide = {
            t.output: t.axis
            for t in timings
            if layer_evidence.wide(self.outputs[t.output], t.axis, self.pool[self.main])
        }
        if not wide or self.runner.trace(self.pool):
            hidden = layer_evidence.hidden_sequences(self.runner, self.pool, self.outputs, wide)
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

    def _read(self, name: str, alignment: Alignment | None = None, sample: WindowSample | None = None) -> OutputKind:
        kind, position = self._decide(name, alignment, sample), sample.position if sample else None
        if not (timing := kind.timing):
            return kind
        if scored := self.options.scored_steps or (alignment.steps if alignment and alignment.axis else None):
            timing = replace(timing, first=max(0, len(timing.issued) - scored))
        if position and position.pace and self.main in timing.inputs:
            timing = self._before_targets(timing, position.start, position.pace)
        if timing.issued[timing.first] >= timing.steps - 1:
            return OutputKind("only the last step is scored")
        return self._in_patches(replace(kind, timing=timing), timing, position)

    def _before_targets(self, timing: Timing, start: int, pace: int) -> Timing:
        """A model may crop or shift its output itself. If it does not see its targets, it is issued before them."""
        due = start + pace * (np.arange(len(timing.issued)) - timing.first)
        earlier = replace(timing, issued=np.clip(due - 1, -1, timing.issued))
        return earlier if (due <= timing.issued)[timing.first :].any() and self._causal(earlier) else timing

    def _in_patches(self, kind: OutputKind, timing: Timing, position: TargetPosition | None) -> OutputKind:
        """A patch model issues a whole patch of outputs at once, at the end of the patch that it has just read."""
        if self.main not in timing.inputs or self.options.allow_lookahead or self._causal(timing):
            return kind
        lead = position.start - int(timing.issued[timing.first]) if position and not position.doubtful else None
        for size in dict.fromkeys((*layer_evidence.patch_sizes(self.runner, self.pool, timing), lead or 0)):
            for offset in dict.fromkeys((0, -timing.steps % size)) if 2 <= size <= timing.steps // 2 else ():
                ends = ((timing.issued + offset) // size + 1) * size - 1 - offset
                patched = replace(timing, issued=np.minimum(ends, timing.steps - 1))
                if not self._causal(patched):
                    continue
                if lead is not None:
                    reason = f"each patch of {size} steps forecasts a later one"
                    return OutputKind(reason, patched) if lead >= size else kind
                doubt = (
                    f"Each output reads to the end of its patch of {size} steps, and nothing tells whether its target "
                    "lies in that patch (a leak) or after it (none). Pass --data with overlapping windows and their "
                    f"targets, or --outputs per-step for the first and --allow-lookahead {size - 1} for the second."
                )
                return kind if self.options.outputs else replace(kind, timing=patched, doubt=doubt)
        return kind

    def _decide(self, name: str, alignment: Alignment | None, sample: WindowSample | None) -> OutputKind:
        if self.options.outputs == "horizon":
            return OutputKind("as --outputs says")
        timing = self._by_length(name)
        position = sample.sure_position if sample else None
        candidates = [timing] if timing else self._by_shape(name)
        if self.options.outputs == "per-step":
            return OutputKind("as --outputs says", timing or self._diagonal(candidates) or self._on_request(name))
        if alignment and alignment.steps == 1 and (timing or alignment.output_shape[0] > 1):
            return OutputKind("y has no step axis, so only the last step is scored")
        if position and alignment:
            if by_data := self._by_data(name, timing, alignment, position):
                return OutputKind("the targets are later steps of the same window", by_data)
            candidates = [candidate for candidate in candidates if self.main not in candidate.inputs]
            if not candidates:
                return OutputKind(
                    f"the targets lie {'after' if position.start >= self.steps else 'at the end of'} their window"
                )
        return self._by_model(name, timing, candidates, sample)

    def _by_length(self, name: str) -> Timing | None:
        timing = self.lengths.timings.get(name)
        if timing and len(timing.issued) >= 2 * timing.steps:  # flattened: perhaps one channel after another
            by_channel = replace(timing, issued=np.arange(len(timing.issued)) % timing.steps, follows=False)
            return self._diagonal([by_channel]) or timing
        return timing

    def _by_model(
        self, name: str, timing: Timing | None, candidates: list[Timing], sample: WindowSample | None
    ) -> OutputKind:
        """Where neither the user nor the targets tell."""
        if timing:
            whose = "the input's" if self.main in timing.inputs else f"that of '{timing.inputs[0]}'"
            return OutputKind(f"the output's length follows {whose}", timing)
        if kind := self._by_influence(candidates):
            return kind
        placed = sample and sample.sure_position
        if not placed and self.options.scored_steps != 1 and (doubt := self._doubt_about_last_steps(name, sample)):
            return OutputKind("undecided", doubt=doubt)
        if self.lengths.free:
            return OutputKind("the output's length does not follow the input's")
        return OutputKind("the output has no step for each input step")

    def _by_data(
        self, name: str, timing: Timing | None, alignment: Alignment, position: TargetPosition
    ) -> Timing | None:
        """The timing, if the targets are later steps of the same window."""
        if position.start >= self.steps or alignment.steps == 1 or (timing and self.main not in timing.inputs):
            return None
        if timing:
            one_early = position.start == self.steps - 1 and alignment.steps > 2 and not self._causal(timing)
            return None if one_early else timing  # which is a horizon that starts in the window
        count, pace, output = alignment.output_shape[0], position.pace or 1, self.outputs[name]
        axis = next((axis for axis in _axes(output, alignment.swapped) if output.shape[axis] == count), None)
        if axis is None:
            return None
        timing = self._on_window(name, axis, pace)
        return None if position.start - timing.issued[count - alignment.steps] > alignment.steps * pace // 2 else timing

    def _by_influence(self, candidates: list[Timing]) -> OutputKind | None:
        equal = [timing for timing in candidates if len(timing.issued) == timing.steps]
        if timing := self._diagonal(equal if self.lengths.free else candidates):
            if self._causal(timing):
                return OutputKind("influence lies along the diagonal", timing)
            if not _short(timing) and not self._learned(timing):
                assumption = "each output is issued at its own step (else pass --outputs horizon)"
                return OutputKind("influence lies along the diagonal", timing, assumption)
        if timing := next(filter(self._causal, equal), None):
            return OutputKind("it has as many outputs as steps", timing)
        if not self.lengths.free and any(self.main in timing.inputs for timing in equal):
            doubt = f"The model makes as many outputs as it has steps ({self.steps}), and {_WHICH}"
            return OutputKind("undecided", doubt=doubt)
        return None

    def _doubt_about_last_steps(self, name: str, sample: WindowSample | None) -> str:
        """A sequence cut to its last steps is a horizon or a per-step forecast, whichever it was trained to be."""
        output = self.outputs[name]
        for axis in _axes(output, self.runner.layout == "BFT"):
            if not 2 <= (count := output.shape[axis]) <= self.steps:
                continue
            timing = self._on_window(name, axis)
            if self._follows_last_steps(timing) and not (
                sample and continues(sample.inputs[self.main], sample.targets, self.steps - count)
            ):
                return f"The model's {count} outputs follow the window's last {count} steps, and {_WHICH}"
        return ""

    def _follows_last_steps(self, timing: Timing) -> bool:
        """And reads ahead in them, by what its layers show or else by how its outputs move."""
        if len(timing.issued) < self.steps and layer_evidence.is_tail_of_sequence(self.runner, self.pool, timing):
            return not self._causal(timing)
        if len(timing.issued) == 2 and self.runner.trace(self.pool):
            return False  # two outputs may slide by chance, and the layers would have shown it
        return (
            slides(self.runner, self.pool, timing.inputs, timing.output, timing.axis)
            and not self._causal(timing)
            and reads_just_ahead(self._influence(timing), timing.issued)
            and not layer_evidence.has_head(self.runner, self.pool, timing)
            and not self._learned(timing)
        )

    def _without_covariates(self, kind: OutputKind, alignment: Alignment, sample: WindowSample | None) -> OutputKind:
        """Inputs that cover the horizon may be read in any order, unless they hold the targets, as a decoder's do."""
        assert kind.timing

        def holds_targets(name: str) -> bool:
            if sample and len(sample.targets) >= 20:
                if any(Cells(sample.inputs[name]).copies(sample.targets[:, (alignment.steps - 1) // 2, 0], 0)):
                    return True
                if sample.sure_position:
                    return False
            if input_roles.is_decoder(name) != input_roles.is_covariate(name):
                return input_roles.is_decoder(name)
            like_targets = self.pool[name].dtype.kind != "f" or self.pool[name][0, 0].size == alignment.y_shape[1]
            return like_targets and not input_roles.is_covariate(name)

        unknown = [name for name in kind.timing.inputs if self.unknowns.open[name].any()]
        decoded = tuple(filter(holds_targets, unknown))
        assumed = [f"'{name}' is known ahead" for name in unknown if name not in decoded]
        assumed += [
            f"'{name}' holds earlier targets" for name in decoded if not input_roles.is_decoder(name) and not sample
        ]
        if not decoded:
            return OutputKind("the outputs follow covariates that cover the horizon", None, " and ".join(assumed))
        self.unknowns.assumed.update(set(unknown) - set(decoded))
        return replace(kind, assumption=" and ".join(filter(None, (kind.assumption, *assumed))))

    def _diagonal(self, candidates: list[Timing]) -> Timing | None:
        for candidate in candidates:
            decoders = [(name,) for name in candidate.inputs if name != self.main and input_roles.is_decoder(name)]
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
        return self.main in timing.inputs and layer_evidence.learned_diagonal(
            self.runner, self.unknowns, self.pool, timing
        )

    def _influence(self, timing: Timing) -> Influence:
        where = (timing.inputs, timing.output, timing.axis)
        return influence_map(self.runner, self.unknowns, self.pool, *where, steady=not timing.follows)

    def _by_shape(self, name: str) -> list[Timing]:
        return by_shape(self.runner, self.pool, name, self.outputs[name])

    def _on_window(self, name: str, axis: int, stride: int = 1) -> Timing:
        """An output of fixed length, as the window's last steps."""
        issued = issue_steps(self.outputs[name].shape[axis], self.steps, stride)
        return Timing(name, axis, clocks(self.pool, self.main)[0], self.steps, issued, follows=False)

    def _on_request(self, name: str) -> Timing:
        """On the user's word, an output of fixed length has an axis of steps."""
        output = self.outputs[name]
        axes = [axis for axis in _axes(output, self.runner.layout == "BFT") if 1 < output.shape[axis] <= self.steps]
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
