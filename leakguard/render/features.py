"""The report of `leakguard features`, as text and as a page."""

import math

from leakguard.core.finding import Finding
from leakguard.core.text import counted
from leakguard.features.report import FeatureReport
from leakguard.render import page, verdict
from leakguard.render.terminal import Paint


def text(report: FeatureReport, paint: Paint) -> str:
    return verdict.joined(verdict.blocks(report, paint, [verdict.facts({"Data": _data(report)}, paint)]))


def html(report: FeatureReport) -> str:
    blamed = {finding.column: finding for finding in report.findings}
    rows = [(name, *_result(blamed.get(name), report.steps)) for name in report.columns]
    rows += [(name, "exempt", "") for name in report.exempt]
    table = [page.table(("Column", "Result", "Reads ahead"), rows)] if rows else []
    details = [page.section("Columns", *table, page.tag("p", f"{_data(report)}.", style="muted"))]
    return page.page(f"leakguard features: {report.function}", *verdict.sections(report, details))


def _data(report: FeatureReport) -> str:
    series = f" in {report.series:,} series" if report.series > 1 else ""
    return f"{counted(report.rows, 'row')}{series}; the function was run {counted(report.runs, 'time')}"


def _result(finding: Finding | None, steps: int) -> tuple[str, str]:
    if finding is None:
        return "nothing found", ""
    if not finding.lookahead:
        return page.badge("leak"), "the target"
    share = math.log1p(finding.lookahead) / math.log1p(max(steps, finding.lookahead))
    return page.badge("leak"), page.tag("span", page.bar(share), counted(finding.lookahead, "step"))
