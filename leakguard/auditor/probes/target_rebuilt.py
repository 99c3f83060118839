"""Inputs that together give the target, as a centred mean does with the target's own past."""

import numpy as np

from leakguard.auditor.arrays import Batch
from leakguard.auditor.data.periodic import lively, recalled
from leakguard.auditor.probes.visible_inputs import Channel, VisibleInputs
from leakguard.core.arrays import Array, spread
from leakguard.core.finding import Finding
from leakguard.experiment.rebuild import (
    FEWEST_ROWS,
    MOST_COLUMNS,
    REBUILT,
    LinearFit,
    Rebuild,
    find_rebuild,
    rows_needed,
)
from leakguard.experiment.report import found

_EXACT = 0.02  # the target's own past is exact when its error is below this share of the last value's
_LONGEST = 300  # steps of one channel in a fit


class RebuildSearch:
    def __init__(self, seen: VisibleInputs) -> None:
        self.seen = seen
        self.channels = sum(int(seen.visible(name, seen.y.shape[1] - 1).any(axis=0).sum()) for name in seen.cells)
        self.needed = rows_needed(self.channels)  # windows, to fit all channels together
        self.is_complete = len(seen.windows) >= self.needed and self.channels <= MOST_COLUMNS

    def rebuilt(self, step: int, channel: int) -> Finding | None:
        series, column = self._columns(step, channel)
        tails = [part[:, -8:] for part in list(series.values())[:8]]
        distinct = np.unique(np.column_stack([*tails, column]), axis=0, return_index=True)[1]
        fit = LinearFit(column, distinct if len(distinct) >= self.needed else None)  # a repeated window is recalled
        if len(fit.rows) < FEWEST_ROWS or not fit.spread or not series:
            return None
        stretch = max(2, min(len(fit.rows) // 6, _LONGEST, max(24, 6000 // len(series))))
        own = self._own(series, channel, fit, stretch)
        past = series.pop(own)
        honest = fit.error([past], stretch)
        is_foretold = recalled(past, column) or honest < _EXACT * fit.error([past], 1) or fit.is_exact(honest)
        if is_foretold and lively(past):
            advice = (
                "A synthetic series does that. In a real one, look for smoothing from both sides, "
                "or a target made from the window."
            )
            message = f"the past of {self.seen.name(*own)[0]} predicts the target almost exactly"
            return found("too-predictable", message, advice)
        if not (rebuild := find_rebuild(fit, [past], series, stretch)):
            return None
        without_own = fit.error([series[key] for key in rebuild.keys], max(1, stretch // len(rebuild.keys)))
        if without_own < REBUILT * honest and self.seen.may_be_lagged(channel, rebuild.keys):
            return None
        return self._finding(rebuild)

    def _columns(self, step: int, channel: int) -> tuple[dict[Channel, Array], Array]:
        """Each visible channel's steps, and the target. Of very wide windows, more are read, and their ends kept."""
        seen, windows = self.seen, self.seen.windows
        if len(seen.y) >= self.needed or not self.is_complete:
            return self._series(seen.sample.inputs, step, _LONGEST), seen.y[:, step, channel]
        rows = spread(len(windows), 3 * self.needed // 2)
        chunks = np.array_split(rows, -(-len(rows) // len(seen.y)))
        parts = [{key: part.copy() for key, part in self._series(windows.take(c), step, 4).items()} for c in chunks]
        targets = [seen.alignment.targets(windows.targets(chunk))[:, step, channel] for chunk in chunks]
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}, np.concatenate(targets)

    def _series(self, batch: Batch, step: int, depth: int) -> dict[Channel, Array]:
        return {
            (name, int(c)): values[:, np.flatnonzero(visible[:, c])[-depth:], c]
            for name, values in self.seen.stepped(batch).items()
            for visible in [self.seen.visible(name, step)]
            for c in np.flatnonzero(visible.any(axis=0))
        }

    def _own(self, series: dict[Channel, Array], channel: int, fit: LinearFit, stretch: int) -> Channel:
        """The channel that the target continues, or else the one that predicts it best."""
        position = self.seen.sample.position
        placed = self.seen.sources or (position.channels[:1] if position else [])
        if channel < len(placed) and (key := (self.seen.main, placed[channel])) in series:
            return key
        return min(series, key=lambda key: fit.error([series[key]], min(stretch, 32)))

    def _finding(self, rebuild: Rebuild[Channel]) -> Finding:
        names = [self.seen.name(*key) for key in rebuild.keys[:4]]
        how = "a product" if rebuild.how == "product" else "a linear fit"
        message = (
            f"with {' and '.join(words for words, _ in names)}, {how} rebuilds the target "
            f"(its error is {rebuild.share:.1g} of that on the target's own past)"
        )
        advice = (
            "Such a feature is made from later values, as a centred mean, a two-sided filter or a gradient is; "
            f"make it from the past alone. If it truly is known ahead, pass --known-future {names[0][1]}."
        )
        return found("target-in-window", message, advice)
