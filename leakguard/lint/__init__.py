"""The linter: discover files, read them, model the code, run the rules, then suppress, accept and fix."""

import os
from collections.abc import Iterable

from leakguard.config import FORECASTING
from leakguard.errors import LeakguardError, suggestion
from leakguard.lint.result import CheckReport
from leakguard.lint.survey import Survey
from leakguard.report import SEVERITIES, Severity

Path = str | os.PathLike[str]
Words = str | Iterable[str]


def check(
    paths: Path | Iterable[Path] = ".",
    *,
    select: Words | None = None,
    extend_select: Words = (),
    ignore: Words = (),
    exclude: Words = (),
    forecasting: str | None = None,
    fail_on: Severity | None = None,
    baseline: Path | None = None,
    write_baseline: Path | None = None,
    fix: bool = False,
    diff: bool = False,
    no_cache: bool = False,
    isolated: bool = False,
) -> CheckReport:
    """Look for leaks in scripts and notebooks, without running them. The options are those of `leakguard check`."""
    for name, value, known in (("forecasting", forecasting, FORECASTING), ("fail_on", fail_on, SEVERITIES)):
        if value is not None and value not in known:
            raise LeakguardError(f"{name} cannot be {value!r}; {suggestion(str(value), known)}")
    if sum(map(bool, (fix, diff, write_baseline))) > 1:
        raise LeakguardError("--fix, --diff and --write-baseline exclude each other; run one at a time")
    given = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not given:
        raise LeakguardError("no path to check was given")
    overrides = {
        "select": None if select is None else _listed(select),
        "extend_select": _listed(extend_select),
        "ignore": _listed(ignore),
        "forecasting": forecasting,
    }
    survey = Survey(given, overrides, _listed(exclude), isolated)
    if not (survey.found or write_baseline):
        raise LeakguardError(f"{', '.join(given)}: found no .py or .ipynb file to check, outside what git ignores")
    first = survey.paths[0]
    settings = survey.settings_in(first if os.path.isdir(first) else os.path.dirname(first))
    if baseline is None and settings.path and settings.baseline:
        baseline = os.path.join(os.path.dirname(settings.path), settings.baseline)

    def run() -> CheckReport:
        report = CheckReport(
            survey.outcome(not no_cache), list(survey.checked), fail_on or settings.fail_on or "warning"
        )
        if accepted := write_baseline or baseline:
            from leakguard.lint.baseline import Baseline

            book = Baseline(os.fspath(accepted), survey, must_exist=not write_baseline)
            if write_baseline:
                book.write(report)
            book.apply(report)
        return report

    if not (fix or diff):
        return run()
    from leakguard.lint.fix import fixed, with_diff

    return fixed(run) if fix else with_diff(run())


def _listed(words: Words) -> tuple[str, ...]:
    given = [words] if isinstance(words, str) else words
    return tuple(part.strip() for word in given for part in word.split(",") if part.strip())
