"""The window probe: can a target be read, or rebuilt, from what the model is given?"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leakguard.auditor.arrays import Array, Batch, spread
from leakguard.auditor.data.copies import Cells, Copy, repeats
from leakguard.auditor.data.link import Link
from leakguard.auditor.data.runs import run_hashes, step_hashes
from leakguard.auditor.exposure import Exposure
from leakguard.auditor.result import Finding
from leakguard.auditor.timing import Timing, clocks

LEAST_FITTED = 60  # windows
_EXACT = 0.02  # a fit is exact when its error is below this share of the honest one
_MOST_COLUMNS = 600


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

    def run(self) -> Finding | None:
        last = self.y.shape[1] - 1
        steps = dict.fromkeys((last, last // 2, 0) if self.timing else (0, last))
        for step in steps:
            for channel in spread(self.y.shape[2], 16):
                if finding := self._copied(step, int(channel)):
                    return finding
        if finding := self._shifted():
            return finding
        fits = [(step, int(c)) for step in list(steps)[: 2 if self.timing else 1] for c in spread(self.y.shape[2], 3)]
        findings = [finding for fit in fits if (finding := self._rebuilt(*fit))]
        return min(findings, key=lambda finding: finding.severity, default=None)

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
            last = int(np.flatnonzero(visible.any(axis=1))[-1])
            for copy in cells.copies(self.y[:, step, channel], last, visible):
                if (copy.step == last and copy.rising) or not self._periodic(name, copy):
                    return self._copy_finding(name, copy, step, last)
        return None

    def _periodic(self, name: str, copy: Copy) -> bool:
        link, cells = self.link, self._cells[name]
        again_later = link and name == self.main and copy.channel in link.channels and link.start >= cells.steps
        return bool(again_later) or repeats(cells.values[..., copy.channel])

    def _copy_finding(self, name: str, copy: Copy, step: int, last: int) -> Finding:
        words, option = self._name(name, copy.channel)
        target = "the target" if self.y.shape[1] == 1 else f"target step {step}"
        place = f"step {copy.step} of {words}" if self._cells[name].steps > 1 else words
        own = self._cells[name].channels == 1 or (
            name == self.main and self.link and copy.channel in self.link.channels
        )
        help_ = f"Drop that feature or lag it. If it truly is known ahead, pass --known-future {option}."
        if own:
            help_ = "Cut the windows so that each target comes after the last step that its forecast sees."
            help_ += f" If this input truly is known ahead, pass --known-future {option}." * (
                name != self.main or self._cells[name].channels > 1
            )
        return Finding("target-in-window", f"{target} is a copy of {place}", help_, lookahead=last - copy.step + 1)

    def _shifted(self) -> Finding | None:
        """Does another channel hold later values of the target's channel?"""
        if not self.link or self.link.doubtful or self.main not in self._cells:
            return None
        cells, own = self._cells[self.main], self.link.channels[0]
        earlier = np.tile(self.exposure.open[self.main], (cells.steps, 1))
        earlier[-1 - self.allowed :] = earlier[:, self.link.channels] = False
        if self.link.start < cells.steps and not self.timing:
            return None
        for copy in cells.copies(cells.values[:, -1, own], cells.steps, earlier):
            if not repeats(cells.values[..., copy.channel]):
                words, option = self._name(self.main, copy.channel)
                ahead = cells.steps - 1 - copy.step
                message = f"{words} holds the target from {ahead} step{'s' * (ahead > 1)} later"
                help_ = f"Drop that feature or lag it. If it truly is known ahead, pass --known-future {option}."
                return Finding("target-in-window", message, help_, lookahead=ahead)
        return None

    def _rebuilt(self, step: int, channel: int) -> Finding | None:
        """Least squares on the target's own past, then with each other channel beside it, then with all."""
        series = {
            (name, int(c)): cells.values[:, visible[:, c], c]
            for name, cells in self._cells.items()
            for visible in [self._visible(name, step)]
            for c in np.flatnonzero(visible.any(axis=0))
        }
        fit = _Fit(self.y[:, step, channel], self._cells.get(self.main))
        if len(fit.rows) < LEAST_FITTED or not fit.spread or not series:
            return None
        stretch = max(2, min(len(fit.rows) // 6, _MOST_COLUMNS // 2, max(24, 6000 // len(series))))
        linked = (self.main, self.link.channels[channel]) if self.link and channel < len(self.link.channels) else None
        own = linked if linked in series else min(series, key=lambda key: fit.error([series[key]], min(stretch, 32)))
        honest = fit.error([series[own]], stretch)
        if _recalled(series[own], self.y[:, step, channel]) or honest < max(
            _EXACT * fit.error([series[own]], 1), 1e-5 * fit.spread
        ):
            message = f"the past of {self._name(*own)[0]} predicts the target almost exactly"
            help_ = (
                "A synthetic series does that. In a real one, look for smoothing from both sides, "
                "or a target made from the window."
            )
            return Finding("too-predictable", message, help_) if _lively(series[own]) else None
        others = [key for key in series if key != own]
        errors = {key: fit.error([series[own], series[key]], stretch) for key in others}
        blamed = [min(errors, key=errors.__getitem__)] if errors else []
        error = errors[blamed[0]] if blamed else honest
        if error >= _EXACT * honest and len(others) > 1:
            most = min(len(fit.rows) // 3, _MOST_COLUMNS)
            chosen = sorted(others, key=errors.__getitem__)[: most - 1]
            error = fit.error([series[key] for key in (own, *chosen)], max(1, most // (len(chosen) + 1)))
            blamed = [
                key for key, weight in zip(chosen, fit.weights[1:], strict=True) if weight > 0.02 * max(fit.weights[1:])
            ]
        if error >= _EXACT * honest:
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


def _lively(past: Array) -> bool:
    """A series that hardly ever changes is easy to predict for that reason alone."""
    return past.shape[1] < 2 or bool(np.mean(np.diff(past) != 0) > 0.1)


def _recalled(past: Array, column: Array) -> bool:
    """Do most windows recur, each time with the same target? Then the series is periodic, beyond any fit's reach."""
    unit = 1e-5 * float(past.std()) or 1
    runs = run_hashes(step_hashes(np.round(past / unit)), past.shape[1])[:, 0]
    _, first, groups, counts = np.unique(runs, return_index=True, return_inverse=True, return_counts=True)
    same = np.abs(column - column[first][groups].astype(np.float64)) <= 1e-4 * column.std()
    return bool((counts > 1).mean() > 0.5 and len(first) > 8 and past.shape[1] >= 8 and same.mean() > 0.97)


class _Fit:
    """Held-out errors of linear fits to one column. A few rows may be wrong, as those at a series' ends are."""

    def __init__(self, column: Array, window: Cells | None) -> None:
        tail = window.values[:, -8:].reshape(len(column), -1)[:, -64:] if window else column[:, None]
        distinct = np.unique(np.c_[tail, column], axis=0, return_index=True)[1]  # a repeated window would be recalled
        self.rows = np.random.default_rng(0).permutation(distinct if len(distinct) >= LEAST_FITTED else len(column))
        self.column = column[self.rows].astype(np.float64)
        self.spread = float(self.column.std())
        self.weights: list[float] = []

    def error(self, series: list[Array], stretch: int) -> float:
        parts = [part[self.rows, -stretch:] for part in series]
        table = np.concatenate([*parts, np.zeros((len(self.rows), 0))], axis=1, dtype=np.float64)
        table -= table.mean(axis=0)
        table /= np.where((deviation := table.std(axis=0)) > 0, deviation, 1)
        table = np.c_[table, np.ones(len(table))]
        split = 3 * len(table) // 4
        learn, answers = table[:split], self.column[:split] - self.column.mean()
        gram, moments = learn.T @ learn + 1e-13 * split * np.eye(table.shape[1]), learn.T @ answers
        weights = np.linalg.solve(gram, moments)
        worst = np.argsort(np.abs(learn @ weights - answers))[-1 - split // 50 :]
        weights = np.linalg.solve(
            gram - learn[worst].T @ learn[worst] + 1e-12 * split * np.eye(len(gram)),
            moments - learn[worst].T @ answers[worst],
        )
        ends = np.cumsum([part.shape[1] for part in parts], dtype=int)
        self.weights = [float(np.abs(part).max()) for part in np.split(weights, ends)[:-1]]
        misses = np.sort(np.abs(table[split:] @ weights - self.column[split:] + self.column.mean()))
        return float(np.sqrt(np.mean(misses[: -1 - len(misses) // 50] ** 2)))
