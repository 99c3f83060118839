"""The window probe: can a target be read, or rebuilt, from what the model is given?"""

from dataclasses import replace

import numpy as np

from leakguard.auditor.options import AuditOptions
from leakguard.auditor.probes.target_copies import CopySearch
from leakguard.auditor.probes.target_rebuilt import RebuildSearch
from leakguard.auditor.probes.visible_inputs import VisibleInputs
from leakguard.auditor.report import AuditReport
from leakguard.auditor.setup.prepare import Setup
from leakguard.core.arrays import spread
from leakguard.core.finding import Finding
from leakguard.experiment.copies import LEAST_ROWS
from leakguard.experiment.rebuild import FEWEST_ROWS, MOST_COLUMNS

_COPIED, _FITTED = 16, 3  # target channels that are searched in each way
_SERIES = 32  # that are also searched one by one
_FEATURES = (
    "Features that see the future without giving the target away exactly, such as a centred median or a same-day "
    "mean; `leakguard features` checks the pipeline that makes them."
)


def check_window(setup: Setup, options: AuditOptions, report: AuditReport) -> None:
    sample, windows = setup.sample, setup.windows
    if not sample or not windows:
        needs = "targets (y)" if windows else "--data"
        report.not_checked.append(f"Whether the target is in the windows, and the score; that needs {needs}.")
        if options.configured and not setup.kind.timing:
            report.undecided.append(
                "A horizon model can leak only through its windows: give this audit data with targets."
            )
    elif len(sample.targets) < LEAST_ROWS:
        report.undecided.append(
            f"{len(sample.targets)} windows are too few to tell whether they hold their targets; "
            f"pass at least {LEAST_ROWS}."
        )
    elif sample.targets.min() == sample.targets.max():
        report.undecided.append(
            "The targets are constant, so a leak in the windows could not show. Pass --data in which they vary."
        )
    else:
        seen = VisibleInputs(setup, windows, sample)
        fits = RebuildSearch(seen)
        finding = _search(seen, CopySearch(seen, options.allow_lookahead), fits)
        finding = finding or _in_one_series(setup, seen)
        report.findings += filter(None, [finding])
        report.undecided += filter(None, [seen.doubt])
        if not seen.doubt and (not finding or finding.severity == "warning"):
            _state_coverage(seen, fits, report)
        report.not_checked.append(_FEATURES)


def _search(seen: VisibleInputs, copies: CopySearch, fits: RebuildSearch) -> Finding | None:
    last, channels = seen.y.shape[1] - 1, seen.target_channels
    steps = list(dict.fromkeys((last, last // 2, 0) if seen.timing else (0, last)))
    for step in steps:
        for channel in channels[spread(len(channels), _COPIED)]:
            if finding := copies.copied(step, int(channel)):
                return finding
    if finding := copies.indirect():
        return finding
    fitted = channels[spread(len(channels), _FITTED)]
    findings = [fits.rebuilt(step, int(channel)) for step in steps[: 2 if seen.timing else 1] for channel in fitted]
    return min(filter(None, findings), key=lambda finding: finding.severity, default=None)


def _in_one_series(setup: Setup, seen: VisibleInputs) -> Finding | None:
    """A column that is scaled for each series, or leaks in some only, is a copy within a series alone."""
    windows, series = seen.windows, seen.windows.series
    labels = np.unique(series) if series is not None and len(windows.columns) > 1 else np.zeros(0)
    for label in labels[spread(len(labels), _SERIES)] if len(labels) > 1 else ():
        rows = np.flatnonzero(series == label)[: windows.affordable(256)]
        targets = setup.alignment.targets(windows.targets(rows))
        alone = VisibleInputs(setup, windows, replace(seen.sample, inputs=windows.take(rows), targets=targets))
        step = targets.shape[1] - 1 if seen.timing else 0
        if len(rows) >= FEWEST_ROWS and (finding := CopySearch(alone, 0).copied(step, 0)):
            return finding._replace(message=f"in at least one series, {finding.message}")
    return None


def _state_coverage(seen: VisibleInputs, fits: RebuildSearch, report: AuditReport) -> None:
    has_others, cut_here = fits.channels > 1, seen.windows.cut_here
    report.windows_checked = has_others or not cut_here
    if report.windows_checked:
        rebuilt = ", and no other input rebuilds it" * (has_others and fits.is_complete)
        what = "other column" if cut_here else "input"
        report.checked.append(f"Window: in {len(seen.y):,} windows, no {what} copies the target{rebuilt}.")
    if has_others and not fits.is_complete:
        way = f"pass at least {fits.needed:,}" if fits.channels <= MOST_COLUMNS else f"keep to {MOST_COLUMNS:,}"
        report.undecided.append(
            f"{len(seen.windows):,} windows cannot tell whether {fits.channels:,} channels together give the target "
            f"away; {way}, or declare what is known ahead with --known-future."
        )
    if cut_here:
        report.not_checked.append(
            "How your own code cuts windows and targets: leakguard cut these. An .npz of yours would check that."
        )
    if (count := len(seen.target_channels)) > _FITTED:
        report.not_checked.append(
            f"Of {count:,} target channels, copies were sought for {min(count, _COPIED)} and fits for {_FITTED}."
        )
