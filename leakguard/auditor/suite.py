"""The audits listed under `[[tool.leakguard.audit]]`."""

import os
from collections.abc import Mapping
from typing import Any

from leakguard.auditor.options import AuditOptions
from leakguard.auditor.report import AuditReport, Failure, SuiteReport
from leakguard.auditor.run import run_audit
from leakguard.core.errors import LeakguardError, suggestion
from leakguard.core.files import shown
from leakguard.core.progress import tracked
from leakguard.core.settings import find_settings
from leakguard.experiment import user_code

_FOR_ALL = ("trust", "seed", "fail_on", "k", "metric", "max_collapse")


def run_suite(given: Mapping[str, Any]) -> SuiteReport:
    """`given` holds the options of the command line, which outrank each entry's."""
    given = {name: value for name, value in given.items() if value is not None}
    if stray := [name for name in given if name not in _FOR_ALL]:
        raise LeakguardError(f"--{stray[0].replace('_', '-')} needs a MODEL; or put it in that audit's settings")
    common, settings = AuditOptions(given), find_settings()
    if not settings.path or not settings.audit:
        raise LeakguardError(
            "name a MODEL, or list audits in pyproject.toml:\n[[tool.leakguard.audit]]\n"
            'model = "model.keras"\ndata = "test.npz"'
        )
    report = SuiteReport(shown(settings.path))
    report.fail_on = common.fail_on or "error"
    for number, entry in tracked(list(enumerate(settings.audit, 1)), "audits"):
        name = entry["model"] if isinstance(entry.get("model"), str) else f"audit {number}"
        try:
            with user_code.forgotten(os.path.dirname(settings.path)):
                report.audits.append(_run_entry(entry, given, settings.path, number))
        except LeakguardError as error:
            report.failed.append(Failure(name, str(error)))
        except Exception as error:
            report.failed.append(Failure(name, f"a fault inside leakguard: {user_code.describe(error)}"))
    return report


def _run_entry(entry: Mapping[str, Any], given: Mapping[str, Any], path: str, number: int) -> AuditReport:
    where = f"{shown(path)}: audit {number}"
    if any(key.rstrip("_-") == "trust" for key in entry):
        raise LeakguardError(f"{where} cannot grant trust; pass --trust on the command line")
    own = {key.replace("-", "_"): value for key, value in entry.items() if key != "model"}
    if not isinstance(entry.get("model"), str):
        near = next((key for key in entry if "did you mean" in suggestion(key, ["model"]) and key != "model"), None)
        raise LeakguardError(
            f'{where} needs model = "PATH"' + (f"; it has '{near}': did you mean 'model'?" if near else "")
        )
    try:
        options = AuditOptions(own | dict(given)).replace(folder=os.path.dirname(path), configured=True)
    except LeakguardError as error:
        raise LeakguardError(f"{where}: {error}") from error
    if not all(isinstance(data, str | None) for data in (options.data, options.targets)):
        raise LeakguardError(f"{where}: data and targets must be strings")
    return run_audit(entry["model"], options)
