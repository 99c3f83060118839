"""Lining an output up with the targets, and the metrics."""

import math
from dataclasses import dataclass, replace

import numpy as np

from leakguard.core.arrays import Array

Plane = tuple[int, int]  # steps and channels


@dataclass(frozen=True)
class Alignment:
    """Brings an output and the targets to one shape: windows, steps, channels."""

    output: str
    axis: int | None  # the output's step axis, if it has one
    output_shape: tuple[int, int]
    y_shape: tuple[int, int]
    steps: int  # only the last so many are scored
    swapped: bool = False  # the output has its channels before its steps
    y_swapped: bool = False
    classes: bool = False  # the output holds a score for each class
    column: int | None = None  # of several quantiles or channels, the one to score

    @property
    def exact(self) -> bool:
        return self.output_shape == self.y_shape or (self.classes and self.output_shape[0] == self.y_shape[0])

    @property
    def choices(self) -> int:
        return 1 if self.classes else self.output_shape[1] // self.y_shape[1]

    def forecasts(self, output: Array) -> Array:
        """Every step of the output, scored or not; a cut window gives fewer."""
        if self.axis:
            output = np.moveaxis(output, self.axis, 1)
        output = output.swapaxes(1, 2) if self.swapped and output.ndim > 2 else output
        output = output.reshape(len(output), -1, self.output_shape[1])
        if self.classes:
            return np.asarray(output.argmax(axis=2, keepdims=True))
        return output if self.column is None else output[..., self.column :: self.choices]

    def targets(self, y: Array) -> Array:
        y = y.swapaxes(1, 2) if self.y_swapped else y
        return y.reshape(len(y), *self.y_shape)[:, -self.steps :]


def alone(name: str, output: Array, axis: int | None, scored: int | None) -> Alignment:
    """For an output without targets."""
    shape = _plane(output.shape[1:]) if axis is None else (output.shape[axis], output[0].size // output.shape[axis])
    return Alignment(name, axis, shape, shape, min(shape[0], scored or shape[0]))


def align(name: str, output: Array, axis: int | None, y: Array, window: int, scored: int | None) -> Alignment | None:
    """None if the output cannot be a forecast of these targets. `window` is the number of steps in a window."""
    ours = alone(name, output, axis, None).output_shape
    theirs, swapped, y_swapped = _plane(y.shape[1:]), False, False
    if axis is None:
        ours, theirs, swapped = _paired_without_axis(ours, theirs, window)
    else:
        theirs, y_swapped = _paired_by_steps(ours, theirs, y.ndim)
    whole = y.min() >= 0 and np.array_equal(y, np.round(y.astype(np.float64)))
    classes = bool(whole and theirs[1] == 1 and ours[1] > max(1, y.max()))
    stepped = axis is not None or ours[0] == window
    if not scored and (ours[0] < theirs[0] or (ours[0] > theirs[0] and not stepped)):
        return None
    if ours[1] % theirs[1] or (not classes and ours[0] == 1 and ours[1] // theirs[1] > 9):
        return None
    steps = min(ours[0], theirs[0], scored or theirs[0])
    found = Alignment(name, axis, ours, theirs, steps, swapped, y_swapped, classes)
    return found if found.choices == 1 else _best_column(found, output, y)


def _paired_without_axis(ours: Plane, theirs: Plane, window: int) -> tuple[Plane, Plane, bool]:
    """The output's steps and channels, the targets', and whether the output has its channels first."""
    if ours != theirs and ours == theirs[::-1]:
        return theirs, theirs, True
    if math.prod(ours) == math.prod(theirs):
        wider = max(ours, theirs, key=lambda shape: shape[1])
        return wider, wider, False
    if theirs == (1, 1) and ours[1] == 1 and ours[0] != window:
        return ours[::-1], theirs, False
    if ours[0] != theirs[0] and ours[1] == theirs[0] > 1 and theirs[1] == 1:
        return ours[::-1], theirs, True
    return ours, theirs[::-1] if theirs[1] == 1 and theirs[0] == ours[1] > 1 else theirs, False


def _paired_by_steps(ours: Plane, theirs: Plane, axes: int) -> tuple[Plane, bool]:
    """The targets' steps and channels, and whether they have their channels first."""
    if theirs[0] != ours[0] and theirs[::-1] == ours and axes == 3:
        return ours, True
    if theirs[0] != ours[0] and theirs[1] == 1 and theirs[0] in (ours[1], math.prod(ours)):
        return (theirs[0] // ours[1], ours[1]), False
    return theirs, False


def _best_column(found: Alignment, output: Array, y: Array) -> Alignment:
    steps = found.steps
    options = [replace(found, column=column) for column in range(found.choices)]
    errors = [np.abs(o.forecasts(output)[:, -steps:].astype(np.float64) - o.targets(y)).mean() for o in options]
    return options[int(np.argmin(np.nan_to_num(errors, nan=np.inf)))]


def _plane(shape: tuple[int, ...]) -> tuple[int, int]:
    return (shape[0] if shape else 1), math.prod(shape[1:])


def losses(metric: str, forecasts: Array, targets: Array) -> Array:
    """One figure for each window, whose mean `score` turns into the metric."""
    forecasts, targets = forecasts.astype(np.float64), targets.astype(np.float64)
    with np.errstate(all="ignore"):
        error = np.abs(forecasts - targets)
        if metric == "accuracy" and targets.shape[2] > 1 and np.allclose(targets.sum(axis=2), 1):
            return np.asarray((forecasts.argmax(axis=2) == targets.argmax(axis=2)).mean(axis=1))
        if metric == "accuracy":
            binary = np.isin(targets, (0, 1)).all()
            error = np.abs((forecasts.clip(0, 1) if binary else forecasts) - targets) < 0.5
        elif metric == "smape":
            error = np.where(error == 0, 0, 200 * error / (np.abs(forecasts) + np.abs(targets)))
        elif metric != "mae":
            error = error**2
        return np.asarray(error.mean(axis=(1, 2)))


def score(metric: str, losses: Array, variance: float) -> float:
    mean = float(losses.mean())
    if metric == "r2":
        return 1 - mean / variance if variance else math.nan
    return math.sqrt(mean) if metric == "rmse" else mean


def worsening(metric: str, after: Array, before: Array) -> float | None:
    """Above 1 when the score got worse. For R2 it is the ratio of the unexplained variances."""
    top, bottom = (float(part.mean()) for part in ((before, after) if metric == "accuracy" else (after, before)))
    if not (math.isfinite(top) and math.isfinite(bottom)) or not bottom:
        return 1.0 if top == bottom == 0 else None
    return math.sqrt(top / bottom) if metric == "rmse" else top / bottom


def interval(metric: str, after: Array, before: Array, span: float, ordered: bool) -> tuple[float, float] | None:
    """95% for `worsening`, where `span` windows in a row share steps.

    Windows in order are averaged in blocks that long, and the blocks' spread gives the error. Shuffled ones are
    counted as one for each `span`, which errs on the wide side.
    """
    ratio = worsening(metric, after, before)
    if not ratio or len(after) < 10 or not (after.mean() and before.mean()):
        return None
    blocks = int(np.clip(len(after) / span, 5, len(after)))
    influence = after / after.mean() - before / before.mean()
    spread = np.std([part.mean() for part in np.array_split(influence, blocks)], ddof=1) if ordered else influence.std()
    student = 1.96 + 2.4 / (blocks - 1) + 3.4 / (blocks - 1) ** 2
    width = math.exp(student * float(spread) / math.sqrt(blocks) * (0.5 if metric == "rmse" else 1))
    return ratio / width, ratio * width
