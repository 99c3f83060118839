"""Forecasts that need no model, made from the same window and scored on the same targets."""

from dataclasses import dataclass

import numpy as np

from leakguard.auditor.data.target_position import TargetPosition
from leakguard.core.arrays import Array


@dataclass(frozen=True)
class Baselines:
    position: TargetPosition
    seen: int  # the last step that a forecast sees
    due: Array  # the steps of its targets
    season: int | None
    steps: Array  # of the targets, that are forecast

    def forecasts(self, window: Array) -> dict[str, Array]:
        series = self.position.series(window)
        made = {"persistence": series[:, np.full(len(self.due), self.seen)]}
        if self.season:
            seasons = -((self.seen - self.due) // self.season)
            made[f"seasonal naive ({self.season} steps)"] = series[:, self.due - seasons * self.season]
        return made


def baselines(
    position: TargetPosition | None, window: Array, targets: Array, seen: int, steps: Array
) -> Baselines | None:
    """For these steps of the targets. None unless the targets are later values of the window's channels."""
    if not position or not position.pace or len(position.channels) < targets.shape[2]:
        return None
    due = position.start + position.pace * steps
    if due[0] <= seen:
        return None
    past = position.series(window)[:, seen::-1, 0]
    errors = np.abs(past - targets[:, steps[:1], 0]).mean(axis=0)  # of each earlier step as the first target's forecast
    lead = int(due[0] - seen)
    for lag in range(lead, min(seen // 2, 512)):  # within the window there are more pairs to go by
        errors[lag - lead] = np.abs(past[::8, lag:] - past[::8, :-lag]).mean()
    dips = np.flatnonzero(errors < 0.8 * np.maximum.accumulate(errors))
    lags = lead + dips
    dips, lags = dips[lags <= seen + 1], lags[lags <= seen + 1]
    season = int(lags[errors[dips] <= 1.02 * errors[dips].min()][0]) if dips.size else None
    cut_short = season == seen + 1 < window.shape[1]  # still falling where the past ends
    return Baselines(position, seen, due, None if cut_short else season, steps)
