"""The window probe: can a target be read, or rebuilt, from what the model is given?"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from leakguard.auditor.arrays import Array, Batch, spread
from leakguard.auditor.data.copies import Cells, Copy, repeats
from leakguard.auditor.data.link import Link
from leakguard.auditor.exposure import Exposure
from leakguard.auditor.probes.predictable import LEAST_FITTED, LinearFit, lively, recalled
from leakguard.auditor.result import Finding
from leakguard.auditor.timing import Timing, clocks

_EXACT = 0.02  # a fit is exact when its error is below this share of the honest one
_REBUILT = 0.05  # the same for a fit on other inputs, which may have been rounded
_MOST_COLUMNS = 600
_DROP = "Drop that feature or lag it. If it truly is known ahead, pass --known-future {}."


@dataclass
class WindowProbe:
    inputs: Batch
    y: Array  # windows, steps, channels
    main: str
    exposure: Exposure
    timing: Timing | None
    link: Link | None
    columns: tuple[str, ...]
    allowed: int = 0
    stride: int | None = None  # of windows that are in order
    doubt: str = field(default="", init=False)

    def run(self) -> Finding | None:
        last = self.y.shape[1] - 1
        steps = list(dict.fromkeys((last, last // 2, 0) if self.timing else (0, last)))
        unknown = np.array([channel for channel in range(self.y.shape[2]) if not self._known_ahead(channel)], int)
        for step in steps:
            for channel in unknown[spread(len(unknown), 16)]:
                if finding := self._copied(step, int(channel)):
                    return finding
        if finding := self._shifted() or self._derived() or self._scaled_with_targets() or self._centred():
            return finding
        fitted = unknown[spread(len(unknown), 3)]
        fits = [self._rebuilt(step, int(channel)) for step in steps[: 2 if self.timing else 1] for channel in fitted]
        return min(filter(None, fits), key=lambda finding: finding.severity, default=None)

    @cached_property
    def _sources(self) -> list[int]:
        """For each of several target channels, the window's channel that it continues; empty unless all are known."""
        complete = self.link and len(self.link.channels) == self.y.shape[2] > 1
        return self.link.channels if self.link and complete else []

    def _known_ahead(self, channel: int) -> bool:
        return bool(self._sources) and not self.exposure.open[self.main][self._sources[channel]]

    def _may_be_lagged(self, channel: int, givers: list[tuple[str, int]]) -> bool:
        """Notes a doubt if the channels that give this target away are forecast too, and stand before its own.

        A lag of one column and a lead of the other are the same numbers. A made column usually follows its source.
        """
        own = self._sources[channel] if self._sources else 0
        if not all(name == self.main and giver < own and giver in self._sources for name, giver in givers) or not own:
            return False
        (words, option), others = self._name(self.main, own), " and ".join(self._name(*key)[0] for key in givers[:4])
        self.doubt = self.doubt or (
            f"The next value of {words} is a target, and follows from {others}. If it is made from their past, as a "
            f"lag is, pass --known-future {option}. If they are made from its future, that is a leak."
        )
        return True

    @cached_property
    def _cells(self) -> dict[str, Cells]:
        stepped = {name for group in clocks(self.inputs, self.main) for name in group}
        return {
            name: Cells(array if name in stepped else array.reshape(len(array), 1, -1))
            for name, array in self.inputs.items()
            if self.exposure.open[name].any()
        }

    def _visible(self, name: str, step: int) -> Array:
        """The cells of an input that are not known ahead, and that the model has when it issues this target step."""
        cells = self._cells[name]
        visible = np.tile(np.resize(self.exposure.open[name], cells.channels), (cells.steps, 1))
        if self.timing and name in self.timing.inputs:
            visible[self.timing.issued[step - self.y.shape[1]] + 1 :] = False
        return visible

    def _name(self, name: str, channel: int) -> tuple[str, str]:
        """A channel in words, and as --known-future takes it."""
        if name == self.main and channel < len(self.columns):
            return f"column '{self.columns[channel]}'", self.columns[channel]
        if self._cells[name].channels == 1:
            return f"'{name}'", name
        return f"channel {channel} of '{name}'", str(channel) if name == self.main else f"{name}:{channel}"

    def _copied(self, step: int, channel: int) -> Finding | None:
        for name, cells in self._cells.items():
            visible = self._visible(name, step)
            if not visible.any():
                continue
            last = int(np.flatnonzero(visible.any(axis=1))[-1])
            for copy in cells.copies(self.y[:, step, channel], last, visible):
                latest = copy.step == last and copy.rising and (self.timing or not step)
                if latest or not self._periodic(name, copy):
                    lagged = self._may_be_lagged(channel, [(name, copy.channel)])
                    return None if lagged else self._copy_finding(name, copy, step, channel, last)
        return None

    def _periodic(self, name: str, copy: Copy) -> bool:
        link, cells = self.link, self._cells[name]
        again_later = link and name == self.main and copy.channel in link.channels and link.start >= cells.steps
        return bool(again_later) or repeats(cells.values[..., copy.channel])

    def _copy_finding(self, name: str, copy: Copy, step: int, channel: int, last: int) -> Finding:
        words, option = self._name(name, copy.channel)
        target = "the target" if self.y.shape[1] == 1 else f"target step {step}"
        target = f"channel {channel} of {target}" if self.y.shape[2] > 1 else target
        place = f"step {copy.step} of {words}" if self._cells[name].steps > 1 else words
        own = self._cells[name].channels == 1 or (
            name == self.main and self.link and copy.channel in self.link.channels
        )
        help_ = _DROP.format(option)
        if self._sources and name == self.main and copy.channel != self._sources[channel]:
            lagged, option = self._name(name, self._sources[channel])
            help_ = f"Drop that feature or lag it. If instead {lagged} is a lag of it, pass --known-future {option}."
        elif own:
            help_ = "Cut the windows so that each target comes after the last step that its forecast sees."
            help_ += f" If this input truly is known ahead, pass --known-future {option}." * (
                name != self.main or self._cells[name].channels > 1
            )
        return Finding("target-in-window", f"{target} is a copy of {place}", help_, lookahead=last - copy.step + 1)

    def _shifted(self) -> Finding | None:
        """Does another channel hold later values of the target's channel?"""
        if not self.link or self.link.doubtful or self.main not in self._cells:
            return None
        whole, own = self._cells[self.main], self.link.channels[0]
        if self.link.start < whole.steps and not self.timing:
            return None
        others = np.tile(self.exposure.open[self.main], (whole.steps, 1))
        others[:, self.link.channels] = False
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
        words, option = self._name(self.main, channel)
        return Finding("target-in-window", f"{words} holds {holds}", _DROP.format(option), lookahead=ahead)

    def _derived(self) -> Finding | None:
        """Is a channel the target's next return, or the target the window's last move?"""
        step, cells = self.y.shape[1] - 1 if self.timing else 0, self._cells.get(self.main)
        if not cells or (seen := int((visible := self._visible(self.main, step)).any(axis=1).sum())) < 3:
            return None
        column, link = self.y[:, step, 0].astype(np.float64), self.link
        if link and not link.doubtful and (last := link.series(cells.values[:, seen - 1 : seen])[:, 0, 0]).min() > 0:
            visible[:, link.channels] = False
            for copy in cells.copies(column / last, seen, visible):
                if not repeats(cells.values[..., copy.channel]):
                    return self._feature_finding(copy.channel, "the target's next return", 1)
        moves = np.diff(cells.values[:, seen - 3 : seen].astype(np.float64), axis=1)
        for copy in () if link else Cells(moves).copies(column, 1, visible[seen - 1] & np.array([[False], [True]])):
            if not repeats(cells.values[..., copy.channel]):
                message = f"the target is the last move of {self._name(self.main, copy.channel)[0]}, inside the window"
                return Finding("target-in-window", message, "Make the target from the step after the window.")
        return None

    def _scaled_with_targets(self) -> Finding | None:
        """A window that was centred together with its targets sums to minus their sum."""
        cells = self._cells.get(self.main)
        if not cells or self.timing or cells.steps < 4:
            return None
        sums, targets = cells.values.sum(axis=1, dtype=np.float64), self.y[..., 0].sum(axis=1, dtype=np.float64)
        for channel in np.flatnonzero(np.abs(sums + targets[:, None]).max(axis=0) < 1e-3 * targets.std()):
            if self.exposure.open[self.main][channel] and not repeats(cells.values[..., channel]):
                message = "each window was scaled together with its targets, so its sum gives them away"
                return Finding("target-in-window", message, "Scale each window by statistics of its inputs alone.")
        return None

    def _centred(self) -> Finding | None:
        """A window less its own mean sums to zero, so its early steps tell of the later ones: the per-step targets."""
        cells = self._cells.get(self.main)
        if not cells or not self.timing or self.y.shape[1] < 2 or min(cells.steps, cells.rows) < 8:
            return None
        means = np.abs(cells.values.mean(axis=1, dtype=np.float64)).max(axis=0)
        for channel in np.flatnonzero(means < 1e-4 * cells.values.std(axis=(0, 1))):
            if self.exposure.open[self.main][channel] and not repeats(cells.values[..., channel]):
                words = self._name(self.main, int(channel))[0]
                message = f"{words} was centred on each window's own mean, which includes the later steps"
                return Finding("target-in-window", message, "Scale by statistics of the training period.")
        return None

    def _rebuilt(self, step: int, channel: int) -> Finding | None:
        """Least squares on the target's own past, then with each other channel beside it, then with all."""
        series = {
            (name, int(c)): cells.values[:, visible[:, c], c]
            for name, cells in self._cells.items()
            for visible in [self._visible(name, step)]
            for c in np.flatnonzero(visible.any(axis=0))
        }
        fit = LinearFit(self.y[:, step, channel], self._cells.get(self.main))
        if len(fit.rows) < LEAST_FITTED or not fit.spread or not series:
            return None
        stretch = max(2, min(len(fit.rows) // 6, _MOST_COLUMNS // 2, max(24, 6000 // len(series))))
        placed = self._sources or (self.link.channels[:1] if self.link else [])
        linked = (self.main, placed[channel]) if channel < len(placed) else None
        own = linked if linked in series else min(series, key=lambda key: fit.error([series[key]], min(stretch, 32)))
        honest = fit.error([series[own]], stretch)
        if recalled(series[own], self.y[:, step, channel]) or honest < max(
            _EXACT * fit.error([series[own]], 1), 1e-5 * fit.spread
        ):
            message = f"the past of {self._name(*own)[0]} predicts the target almost exactly"
            help_ = (
                "A synthetic series does that. In a real one, look for smoothing from both sides, "
                "or a target made from the window."
            )
            return Finding("too-predictable", message, help_) if lively(series[own]) else None
        others = [key for key in series if key != own]
        now = series[own][:, -1:].astype(np.float64)  # a return gives the target only when multiplied by this
        errors = {key: fit.error([series[own], series[key], now * series[key][:, -1:]], stretch) for key in others}
        blamed = [min(errors, key=errors.__getitem__)] if errors else []
        error = errors[blamed[0]] if blamed else honest
        if error >= _REBUILT * honest and len(others) > 1:
            most = min(len(fit.rows) // 3, _MOST_COLUMNS)
            chosen = sorted(others, key=errors.__getitem__)[: most - 1]
            error = fit.error([series[key] for key in (own, *chosen)], max(1, most // (len(chosen) + 1)))
            blamed = [
                key for key, weight in zip(chosen, fit.weights[1:], strict=True) if weight > 0.02 * max(fit.weights[1:])
            ]
        if error >= _REBUILT * honest or self._may_be_lagged(channel, blamed):
            return None
        names = [self._name(*key) for key in blamed[:4]]
        message = (
            f"with {' and '.join(words for words, _ in names)}, a linear fit rebuilds the target "
            f"(its error is {error / honest:.1g} of that on the target's own past)"
        )
        help_ = (
            "Such a feature is made from later values, as a centred mean, a two-sided filter or a gradient is; "
            f"make it from the past alone. If it truly is known ahead, pass --known-future {names[0][1]}."
        )
        return Finding("target-in-window", message, help_)
