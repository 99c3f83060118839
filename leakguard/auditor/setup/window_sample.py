"""A few thousand windows with their targets, held in memory for the probes that look at the data."""

from dataclasses import dataclass, replace

from leakguard.auditor.arrays import Batch
from leakguard.auditor.data.overlap import Overlap, overlap
from leakguard.auditor.data.target_position import TargetPosition, find_position, presumed_position
from leakguard.auditor.data.windows import Windows
from leakguard.auditor.harness.scoring import Alignment
from leakguard.auditor.harness.timing import Timing
from leakguard.core.arrays import Array

_STUDIED = 3000  # windows


@dataclass
class WindowSample:
    inputs: Batch
    targets: Array  # windows, steps, channels
    overlap: Overlap
    position: TargetPosition | None

    @property
    def sure_position(self) -> TargetPosition | None:
        return self.position if self.position and not self.position.doubtful else None


def sample_windows(windows: Windows, alignment: Alignment, timing: Timing | None) -> tuple[WindowSample, Alignment]:
    """Also corrects the alignment, where what looked like several steps are the channels of one."""
    rows = windows.stretches(_STUDIED)
    inputs, targets = windows.take(rows), alignment.targets(windows.targets(rows))
    window = inputs[windows.main]
    own_clock = timing and windows.main in timing.inputs
    expected = int(timing.issued[-alignment.steps]) + 1 if timing and own_clock else window.shape[1]
    how = overlap(window)
    position = find_position(window, targets, how, expected) or presumed_position(window, targets, expected)
    if (
        position
        and not position.pace
        and alignment.output_shape == alignment.y_shape == (alignment.steps, 1)
        and not timing
    ):
        across = find_position(window, targets.swapaxes(1, 2), how, expected)  # one step of several channels?
        if across and len(across.channels) == alignment.steps:
            row = (1, alignment.steps)
            return WindowSample(inputs, targets.swapaxes(1, 2), how, across), replace(
                alignment, output_shape=row, y_shape=row, steps=1
            )
    return WindowSample(inputs, targets, how, position), alignment
