"""One audit, from a model and options to a report."""

import os
from typing import Any

import numpy as np

from leakguard import usercode
from leakguard.auditor import data_checks, feeding, model_checks, score_checks
from leakguard.auditor.adapters import opened
from leakguard.auditor.adapters.base import Model
from leakguard.auditor.data import sources, table
from leakguard.auditor.guessing import fit_generated
from leakguard.auditor.options import Options
from leakguard.auditor.result import KINDS, AuditReport
from leakguard.auditor.setting import Setting, prepare
from leakguard.auditor.tabular import table_setting
from leakguard.errors import LeakguardError
from leakguard.files import shown


def run_audit(source: Any, options: Options) -> AuditReport:
    name, path = _describe(source, options)
    report = AuditReport(name, path, seed=options.seed)
    report.fail_on = options.fail_on
    _check_data_options(options)
    with opened(source, options) as model, np.errstate(all="ignore"):
        try:
            _examine(_setting(model, options, report), options, report)
        except LeakguardError as error:
            named = name in str(error) or (
                isinstance(options.data, str) and shown(options.path(options.data)) in str(error)
            )
            raise LeakguardError(str(error) if named else f"{name}: {error}") from error
    return report


def _describe(source: Any, options: Options) -> tuple[str, str]:
    """The model's name in reports, and the file that findings point to."""
    if not isinstance(source, str | os.PathLike):
        name = getattr(source, "name", None) or getattr(source, "__name__", None)
        return (name if isinstance(name, str) else type(source).__name__), "."
    if not usercode.is_reference(text := os.fspath(source)):
        return (path := shown(options.path(text))), path
    home, _, name = text.rpartition(":")
    if home.endswith(".py"):
        return f"{(path := shown(options.path(home)))}:{name}", path
    return text, shown(options.path(home.replace(".", "/") + ".py"))


def _check_data_options(options: Options) -> None:
    """Before the framework is imported, which takes seconds."""
    for data in (options.data, options.targets):
        if (
            isinstance(data, str | os.PathLike)
            and not usercode.is_reference(str(data))
            and not os.path.exists(options.path(data))
        ):
            raise LeakguardError(f"{shown(options.path(data))}: no such file")
    for option in ("target", "columns", "scale", "time"):
        if getattr(options, option) and not table.is_table(options):
            raise LeakguardError(
                f"--{option} goes with a table: pass a CSV or Parquet file as --data, with --target COLUMN"
            )
    if options.targets is not None and (options.data is None or table.is_table(options)):
        raise LeakguardError("--targets goes with an array of windows, as in --data X.npy --targets y.npy")


def _setting(model: Model, options: Options, report: AuditReport) -> Setting:
    if table.is_table(options):
        return table_setting(model, options)
    if options.data is not None:
        windows = sources.read_windows(model, options)
        return prepare(feeding.fit_windows(model, windows, options), windows, options)
    fit, guessed = fit_generated(model, options)
    if guessed:
        report.notes.append(
            "The window's shape is a guess from the weights; --input-shape or --data gives the true one."
        )
    setting = prepare(fit, None, options)
    length_is_ours = not options.input_shape and not all((model.ports[0].shape or (0, 0))[1:])
    if (timing := setting.reading.timing) and setting.lengths.free and length_is_ours:
        report.not_checked.append(f"A reach of {timing.steps} steps or more; --input-shape sets a longer window.")
    return setting


def _examine(setting: Setting, options: Options, report: AuditReport) -> None:
    subject, reading, windows = setting.subject, setting.reading, setting.windows
    cuts = score_checks.cuts_for(setting, options)
    report.framework, report.layout = subject.model.framework, subject.layout
    report.outputs, report.reason = reading.kind, reading.reason
    report.assumption = " and ".join(filter(None, (reading.assumption, setting.assumption)))
    report.undecided += filter(None, (reading.doubt, *setting.doubts))
    report.shape = setting.pools[0][subject.main].shape[1:]
    report.source = windows.name if windows else "generated windows"
    report.notes += windows.notes if windows else []
    if subject.model.untrained:
        report.notes.append("No --weights were given: the architecture was audited as its code builds it.")
    model_checks.check_vitals(setting, report)
    model_checks.check_batch(setting, report)
    model_checks.check_causality(setting, options, report)
    model_checks.draw_influence(setting, options, report)
    data_checks.check_window(setting, options, report)
    data_checks.check_split(setting, report)
    score_checks.check_scores(setting, options, cuts, report)
    report.findings.sort(key=lambda finding: list(KINDS).index(finding.name))
