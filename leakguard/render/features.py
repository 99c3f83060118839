"""The report of `leakguard features`, as text and as a page."""

import math
from itertools import groupby

from leakguard.features import FeatureReport, Finding
from leakguard.features.report import listed
from leakguard.render import page
from leakguard.render.terminal import Paint, counted

_TONES = {"leak": "error", "clean": "good", "inconclusive": "warning"}


def text(report: FeatureReport, paint: Paint) -> str:
    lines = [
        f"{paint(report.verdict.upper(), _TONES[report.verdict])}  {paint(_headline(report), 'bold')}",
        paint(_subject(report), "dim"),
    ]
    for advice, findings in groupby(_by_advice(report), key=lambda finding: finding.help):
        lines.append("")
        for finding in findings:
            lines.append(f"{paint(f'{finding.severity}[{finding.name}]', finding.severity)}: {paint(finding.message)}")
            lines += [f"  {paint(str(finding.example))}"] if finding.example else []
        lines.append(f"{paint('help', 'help')}: {paint(advice)}")
    for reason in report.undecided:
        lines += ["", f"{paint('undecided', 'warning')}: {paint(reason)}"]
    for title, items in _coverage(report):
        lines += ["", paint(title, "bold"), *(f"  - {paint(item)}" for item in items)]
    return "\n".join(lines) + "\n"


def html(report: FeatureReport) -> str:
    parts = [page.banner(report.verdict, _subject(report), _headline(report))]
    if report.findings:
        found = (page.finding(f.severity, f.message, f.example, f.help) for f in report.findings)
        parts.append(page.section("Findings", *found))
    parts += page.lists([("Undecided", report.undecided)])
    if report.columns or report.exempt:
        blamed = {finding.column: finding for finding in report.findings}
        rows = [(name, *_result(blamed.get(name), report.steps)) for name in report.columns]
        rows += [(name, "exempt", "") for name in report.exempt]
        parts.append(page.section("Columns", page.table(("Column", "Result", "Reads ahead"), rows)))
    parts += page.lists(_coverage(report))
    return page.page(f"leakguard features: {report.function}", *parts)


def _headline(report: FeatureReport) -> str:
    blamed = sum(finding.column is not None for finding in report.findings)
    if blamed:
        return f"{blamed:,} of {counted(len(report.columns), 'column')} {'reads' if blamed == 1 else 'read'} the future"
    if report.findings:
        return "the choice of rows reads the future"
    if report.undecided:
        return "no leak was found, but not everything could be checked"
    return f"no column reads the future ({len(report.columns):,} checked)"


def _subject(report: FeatureReport) -> str:
    series = f" in {report.series:,} series" if report.series > 1 else ""
    return f"{report.function}, run {counted(report.runs, 'time')} on {counted(report.rows, 'row')}{series}"


def _by_advice(report: FeatureReport) -> list[Finding]:
    order = list(dict.fromkeys(finding.help for finding in report.findings))
    return sorted(report.findings, key=lambda finding: order.index(finding.help))


def _coverage(report: FeatureReport) -> list[tuple[str, list[str]]]:
    exempt = [f"Declared exempt: {listed(report.exempt)}."] if report.exempt else []
    parts = (("Notes", report.notes), ("Checked", report.checked), ("Not checked", exempt + report.not_checked))
    return [(title, items) for title, items in parts if items]


def _result(finding: Finding | None, steps: int) -> tuple[str, str]:
    if finding is None:
        return "nothing found", ""
    if not finding.lookahead:
        return page.badge("leak"), "the target"
    share = math.log1p(finding.lookahead) / math.log1p(max(steps, finding.lookahead))
    return page.badge("leak"), page.tag("span", page.bar(share), counted(finding.lookahead, "step"))
