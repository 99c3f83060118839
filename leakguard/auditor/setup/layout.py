"""In which layout the model was trained, where it runs in two and one of them mixes the samples."""

from typing import NamedTuple

import numpy as np

from leakguard.auditor.data.overlap import overlap
from leakguard.auditor.data.windows import Windows
from leakguard.auditor.harness.runner import Runner
from leakguard.auditor.options import AuditOptions
from leakguard.auditor.setup.feeding import Fit
from leakguard.auditor.setup.forecast_output import misfit
from leakguard.core.errors import LeakguardError


class Layout(NamedTuple):
    runner: Runner
    assumption: str = ""
    doubt: str = ""


def trained_layout(fit: Fit, windows: Windows | None, options: AuditOptions) -> Layout:
    """The layout that mixes samples is how the model was trained only if it fits clearly better, and beats a constant.

    No score rules it out. A batch of windows one step apart is its own transpose, so training on such batches without
    `batch_first` gives the very weights that training time first does. Time first thus stays an assumption.
    """
    apart, mixing = fit.runner, fit.rival
    assumption = "your code feeds it time first (else pass --layout BTF)" if mixing and apart.layout == "TBF" else ""
    if not mixing or windows is None or windows.y is None:
        return Layout(apart, assumption)
    rows = windows.stretches(256)
    try:
        in_order = misfit(mixing, windows, rows, options, warm=True)
        shuffled = misfit(mixing, windows, np.random.default_rng(0).permutation(rows), options, warm=True)
    except LeakguardError:
        return Layout(apart)
    try:
        ours = misfit(apart, windows, rows, options, warm=True)
    except LeakguardError:
        return Layout(mixing)
    if min(in_order, shuffled) < 0.9 * min(ours, 1):
        return Layout(mixing)
    own_transpose = overlap(windows.take(rows)[windows.main]).stride == 1
    if (shuffled if own_transpose else min(in_order, shuffled)) < min(1.03 * ours, 0.75):
        doubt = (
            "The model is built time first, but fits as well when it runs across the windows of a batch, as does one "
            "trained without batch_first=True. Say how your code feeds it, with --layout BTF or --layout TBF."
        )
        return Layout(apart, assumption, doubt)
    return Layout(apart, assumption)
