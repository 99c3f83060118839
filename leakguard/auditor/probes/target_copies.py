"""Inputs that hold the target, or its later values, as a copy up to a rescaling."""

import numpy as np

from leakguard.auditor.data.periodic import repeats
from leakguard.auditor.probes.visible_inputs import VisibleInputs
from leakguard.core.finding import Finding
from leakguard.experiment.copies import Cells, Copy
from leakguard.experiment.report import found

_DROP = "Drop that feature or lag it. If it truly is known ahead, pass --known-future {}."


class CopySearch:
    def __init__(self, seen: VisibleInputs, allowed: int) -> None:
        self.seen, self.allowed = seen, allowed
        self.y, self.main, self.timing = seen.y, seen.main, seen.timing
        self.position, self.stride = seen.sample.position, seen.sample.overlap.stride

    def indirect(self) -> Finding | None:
        """Leaks that copy no target, and still have an exact form."""
        return self._shifted() or self._derived() or self._scaled_with_targets() or self._centred()

    def copied(self, step: int, channel: int) -> Finding | None:
        for name, cells in self.seen.cells.items():
            visible = self.seen.visible(name, step)
            if not visible.any():
                continue
            last = int(np.flatnonzero(visible.any(axis=1))[-1])
            for copy in cells.copies(self.y[:, step, channel], last, visible):
                latest = copy.step == last and copy.rising and (self.timing or not step)
                if latest or not self._periodic(name, copy):
                    lagged = self.seen.may_be_lagged(channel, [(name, copy.channel)])
                    return None if lagged else self._copy_finding(name, copy, step, channel, last)
        return None

    def _periodic(self, name: str, copy: Copy) -> bool:
        position, cells = self.position, self.seen.cells[name]
        again_later = (
            position and name == self.main and copy.channel in position.channels and position.start >= cells.steps
        )
        return bool(again_later) or repeats(cells.values[..., copy.channel])

    def _copy_finding(self, name: str, copy: Copy, step: int, channel: int, last: int) -> Finding:
        words, option = self.seen.name(name, copy.channel)
        target = "the target" if self.y.shape[1] == 1 else f"target step {step}"
        target = f"channel {channel} of {target}" if self.y.shape[2] > 1 else target
        place = f"step {copy.step} of {words}" if self.seen.cells[name].steps > 1 else words
        own = self.seen.cells[name].channels == 1 or (
            name == self.main and self.position and copy.channel in self.position.channels
        )
        help_ = _DROP.format(option)
        if own:
            help_ = "Cut the windows so that each target comes after the last step that its forecast sees."
            help_ += f" If this input truly is known ahead, pass --known-future {option}." * (
                name != self.main or self.seen.cells[name].channels > 1
            )
        return found("target-in-window", f"{target} is a copy of {place}", help_, lookahead=last - copy.step + 1)

    def _shifted(self) -> Finding | None:
        """Does another channel hold later values of the target's channel?"""
        if not self.position or self.position.doubtful or self.main not in self.seen.cells:
            return None
        whole, own = self.seen.cells[self.main], self.position.channels[0]
        if self.position.start < whole.steps and not self.timing:
            return None
        others = np.tile(self.seen.unknowns.open[self.main], (whole.steps, 1))
        others[:, self.position.channels] = False
        hop = max(1, whole.steps // self.stride) if self.stride and others.any() else 0
        hops = min(16, whole.rows // (4 * hop)) if hop else 0  # windows in order also show what lies beyond their end
        cells = Cells(whole.values[: whole.rows - hops * hop]) if hops else whole
        for later in range(0, hops * hop + 1, hop or 1):
            end = whole.steps - 1 + later * (self.stride or 0)
            earlier = others & (np.arange(whole.steps) < end - self.allowed)[:, None]
            for copy in cells.copies(whole.values[later : later + cells.rows, -1, own], cells.steps, earlier):
                if not repeats(cells.values[..., copy.channel]):
                    ahead = end - copy.step
                    return self._feature_finding(
                        copy.channel, f"the target from {ahead} step{'s' * (ahead > 1)} later", ahead
                    )
        return None

    def _feature_finding(self, channel: int, holds: str, ahead: int) -> Finding:
        words, option = self.seen.name(self.main, channel)
        return found("target-in-window", f"{words} holds {holds}", _DROP.format(option), lookahead=ahead)

    def _derived(self) -> Finding | None:
        """Is a channel the target's next return, or the target the window's last move?"""
        step, cells = self.y.shape[1] - 1 if self.timing else 0, self.seen.cells.get(self.main)
        if not cells or (seen := int((visible := self.seen.visible(self.main, step)).any(axis=1).sum())) < 3:
            return None
        column, position = self.y[:, step, 0].astype(np.float64), self.position
        if (
            position
            and not position.doubtful
            and (last := position.series(cells.values[:, seen - 1 : seen])[:, 0, 0]).min() > 0
        ):
            visible[:, position.channels] = False
            for copy in cells.copies(column / last, seen, visible):
                if not repeats(cells.values[..., copy.channel]):
                    return self._feature_finding(copy.channel, "the target's next return", 1)
        ends, allowed = cells.values[:, seen - 3 : seen].astype(np.float64), visible[seen - 1] & [[False], [True]]
        returns = np.nan_to_num(ends[:, 1:] / ends[:, :-1], posinf=0, neginf=0)
        for moves in () if position else (np.diff(ends, axis=1), returns):
            for copy in Cells(moves).copies(column, 1, allowed):
                if not repeats(cells.values[..., copy.channel]):
                    words = self.seen.name(self.main, copy.channel)[0]
                    message = f"the target is the last move of {words}, inside the window"
                    return found("target-in-window", message, "Make the target from the step after the window.")
        return None

    def _scaled_with_targets(self) -> Finding | None:
        """A window that was centred together with its targets sums to minus their sum."""
        cells = self.seen.cells.get(self.main)
        if not cells or self.timing or cells.steps < 4:
            return None
        sums, targets = cells.values.sum(axis=1, dtype=np.float64), self.y[..., 0].sum(axis=1, dtype=np.float64)
        for channel in np.flatnonzero(np.abs(sums + targets[:, None]).max(axis=0) < 1e-3 * targets.std()):
            if self.seen.unknowns.open[self.main][channel] and not repeats(cells.values[..., channel]):
                message = "each window was scaled together with its targets, so its sum gives them away"
                return found("target-in-window", message, "Scale each window by statistics of its inputs alone.")
        return None

    def _centred(self) -> Finding | None:
        """A window less its own mean sums to zero, so its early steps tell of the later ones: the per-step targets."""
        cells = self.seen.cells.get(self.main)
        if not cells or not self.timing or self.y.shape[1] < 2 or min(cells.steps, cells.rows) < 8:
            return None
        means = np.abs(cells.values.mean(axis=1, dtype=np.float64)).max(axis=0)
        for channel in np.flatnonzero(means < 1e-4 * cells.values.std(axis=(0, 1))):
            if self.seen.unknowns.open[self.main][channel] and not repeats(cells.values[..., channel]):
                words = self.seen.name(self.main, int(channel))[0]
                message = f"{words} was centred on each window's own mean, which includes the later steps"
                return found("target-in-window", message, "Scale by statistics of the training period.")
        return None
