"""A few thousand windows with their targets, held in memory for the probes that look at the data."""

from dataclasses import dataclass, replace

from leakguard.auditor.arrays import Array, Batch
from leakguard.auditor.data.link import Link, find_link, presumed_link
from leakguard.auditor.data.runs import Overlap, overlap
from leakguard.auditor.data.windows import Windows
from leakguard.auditor.scoring import Alignment
from leakguard.auditor.timing import Timing

_STUDIED = 3000  # windows


@dataclass
class Study:
    inputs: Batch
    targets: Array  # windows, steps, channels
    overlap: Overlap
    link: Link | None


def study_windows(windows: Windows, alignment: Alignment, timing: Timing | None) -> tuple[Study, Alignment]:
    """Also corrects the alignment, where what looked like several steps are the channels of one."""
    rows = windows.stretches(_STUDIED)
    inputs, targets = windows.take(rows), alignment.targets(windows.targets(rows))
    window = inputs[windows.main]
    own_clock = timing and windows.main in timing.inputs
    expected = int(timing.issued[-alignment.steps]) + 1 if timing and own_clock else window.shape[1]
    how = overlap(window)
    link = find_link(window, targets, how, expected) or presumed_link(window, targets, expected)
    if link and not link.pace and alignment.output_shape == alignment.y_shape == (alignment.steps, 1) and not timing:
        across = find_link(window, targets.swapaxes(1, 2), how, expected)  # one step of several channels?
        if across and len(across.channels) == alignment.steps:
            row = (1, alignment.steps)
            return Study(inputs, targets.swapaxes(1, 2), how, across), replace(
                alignment, output_shape=row, y_shape=row, steps=1
            )
    return Study(inputs, targets, how, link), alignment
