"""The probes that need windows and targets, and what each adds to the report."""

from leakguard.auditor.data.copies import LEAST_ROWS
from leakguard.auditor.options import Options
from leakguard.auditor.probes.predictable import LEAST_FITTED
from leakguard.auditor.probes.split import probe_split
from leakguard.auditor.probes.window import WindowProbe
from leakguard.auditor.result import AuditReport
from leakguard.auditor.setting import Setting

_FEATURES = (
    "Features that see the future without giving the target away exactly, such as a centred median or a same-day "
    "mean; `leakguard features` checks the pipeline that makes them."
)


def check_window(setting: Setting, options: Options, report: AuditReport) -> None:
    study, windows, horizon = setting.study, setting.windows, not setting.reading.timing
    if not study or not windows or len(study.targets) < LEAST_ROWS:
        needs = f"at least {LEAST_ROWS} windows" if study else "targets (y)" if windows else "--data"
        report.not_checked.append(f"Whether the target is in the windows, and the score; that needs {needs}.")
        if horizon and options.configured:
            report.undecided.append(
                "A horizon model can leak only through its windows: give this audit data with targets."
            )
        return
    probe = WindowProbe(
        study.inputs, study.targets, windows.main, setting.exposure, setting.reading.timing, study.link,
        windows.columns, options.allow_lookahead, study.overlap.stride,
    )  # fmt: skip
    finding, count = probe.run(), len(study.targets)
    report.findings += filter(None, [finding])
    report.windows_checked = bool(study.targets.min() < study.targets.max())
    if not report.windows_checked:
        report.not_checked.append("Whether the target is in the windows: every target is the same.")
        if horizon:
            report.undecided.append(
                "The targets are constant, so a leak in the windows could not show. Pass --data in which they vary."
            )
    elif probe.doubt:
        report.undecided.append(probe.doubt)
    elif not finding or finding.severity == "warning":
        rebuilt = ", and no other input rebuilds it" if count >= LEAST_FITTED else ""
        report.checked.append(f"Window: in {count:,} windows, no input copies the target{rebuilt}.")
        if not rebuilt:
            report.not_checked.append(
                f"Whether several inputs together rebuild the target; that needs {LEAST_FITTED} windows."
            )
    report.not_checked.append(_FEATURES)


def check_split(setting: Setting, report: AuditReport) -> None:
    windows, link = setting.windows, setting.study and setting.study.link
    if not windows or not windows.train:
        report.not_checked.append("The split into training and test windows; that needs X_train and X_test in --data.")
        return
    span = setting.alignment.steps * ((link and link.pace) or 1)
    synthetic = any(finding.name == "too-predictable" for finding in report.findings)
    split = probe_split(windows, windows.train, link.channels if link else None, span, synthetic)
    report.findings += filter(None, [split.finding])
    if not split.placed:
        report.not_checked.append("The split: these values recur too often to tell where a window lies in its series.")
    elif not split.finding or split.finding.severity == "warning":
        report.checked.append(
            f"Split: beside {split.compared:,} training windows, the test windows overlap none but at a boundary."
        )
