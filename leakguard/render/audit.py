"""The report of `leakguard audit`, as text."""

import numpy as np

from leakguard.auditor.result import METRIC_NAMES, AuditReport, Finding, Influence, SuiteReport, Truncation, figure
from leakguard.render.terminal import Paint, counted

_TONES = {"leak": "error", "clean": "good", "inconclusive": "warning"}
_MAP_ROWS, _MAP_COLUMNS = 8, 32


def html(report: AuditReport | SuiteReport) -> str:
    from leakguard.render import audit_html

    return audit_html.html(report)


def text(report: AuditReport | SuiteReport, paint: Paint) -> str:
    blocks = _audit(report, paint) if isinstance(report, AuditReport) else _suite(report, paint)
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _suite(report: SuiteReport, paint: Paint) -> list[list[str]]:
    rule = [paint("-" * 72, "dim")]
    blocks = [block for audit in report.audits for block in (*_audit(audit, paint), rule)]
    summary = [
        f"{_verdict(audit.verdict, paint, 12)}  {paint(audit.model)}: {paint(audit.headline)}"
        for audit in report.audits
    ]
    for model, reason in report.failed:
        first, *rest = reason.removeprefix(f"{model}: ").split("\n")
        summary += [f"{paint('FAILED'.ljust(12), 'error')}  {paint(model)}: {paint(first)}"]
        summary += [f"{'':14}{paint(line)}" for line in rest]
    return [*blocks, [paint(counted(len(report.audits) + len(report.failed), "audit"), "bold"), *summary]]


def _verdict(verdict: str, paint: Paint, width: int = 0) -> str:
    return paint(verdict.upper().ljust(width), _TONES[verdict])


def _audit(report: AuditReport, paint: Paint) -> list[list[str]]:
    head = [f"{_verdict(report.verdict, paint)}  {paint(f'{report.model}: {report.headline}', 'bold')}"]
    head += [f"      {paint(report.cost, 'bold')}"] if report.cost else []
    lists = (("Notes", report.notes), ("Checked", report.checked), ("Not checked", report.not_checked))
    return [
        head,
        *(_finding(finding, paint) for finding in report.findings),
        [f"{paint('undecided', 'warning')}: {paint(reason)}" for reason in report.undecided],
        _facts(report, paint),
        _truncation(report, paint),
        _map(report.influence, paint) if report.influence and report.influence.future.any() else [],
        *([paint(title, "bold"), *(f"  - {paint(item)}" for item in items)] for title, items in lists if items),
    ]


def _finding(finding: Finding, paint: Paint) -> list[str]:
    return [
        f"{paint(f'{finding.severity}[{finding.name}]', finding.severity)}: {paint(finding.message)}",
        *([f"  {paint('example', 'gutter')}: {paint(str(finding.example))}"] if finding.example else []),
        f"  {paint('help', 'help')}: {paint(finding.help)}",
    ]


def _facts(report: AuditReport, paint: Paint) -> list[str]:
    scored = f"{counted(report.windows, 'window')} from " if report.windows else ""
    facts = {
        "Model": f"{report.framework}, layout {report.layout}; {report.outputs} ({report.reason})",
        "Data": f"{scored}{report.source}, each {' x '.join(map(str, report.shape))}",
    }
    if scores := report.scores:
        live = {"in production": scores.production} if report.outputs == "per-step" else {}
        parts = (f"{name} {figure(value)}" for name, value in (live | scores.baselines).items())
        facts["Score"] = "; ".join([f"{METRIC_NAMES[scores.metric]} {figure(scores.evaluation)}", *parts])
    return [f"{paint(name.ljust(5), 'bold')}  {paint(fact)}" for name, fact in facts.items()]


def _truncation(report: AuditReport, paint: Paint) -> list[str]:
    if not report.truncation:
        return []
    if report.scores:
        table = [("k", "full", "truncated", "plain collapse", "like for like"), *map(_scores, report.truncation)]
    else:
        table = [("k", "outputs move by"), *((str(row.k), figure(row.moved)) for row in report.truncation)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    head, *rows = ("  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in table)
    remarks = []
    if report.outputs == "horizon":
        remarks.append("A horizon forecast rightly suffers when it loses its latest steps; that is no leak.")
    if filled := [str(row.k) for row in report.truncation if row.filled]:
        which = "" if len(filled) == len(report.truncation) else f" for k = {', '.join(filled)}"
        remarks.append(f"The window kept its full length{which}: the missing steps were filled with the nearest value.")
    title = "Without the last k steps" + (" (95% intervals)" if report.scores else " (--data adds scores)")
    return [paint(title, "bold"), paint(head, "dim"), *rows, *(paint(f"  {remark}", "dim") for remark in remarks)]


def _scores(row: Truncation) -> tuple[str, ...]:
    ratios = (ratio(row.collapse, row.collapse_interval), ratio(row.like_for_like, row.like_for_like_interval))
    return (str(row.k), figure(row.full), figure(row.truncated), *ratios)


def ratio(value: float | None, interval: tuple[float, float] | None) -> str:
    if value is None:
        return figure(value)
    middle, low, high = (f"{n:.2f}" if n < 10 else figure(n) for n in (value, *(interval or (value, value))))
    return f"{middle}x" + (f" ({low} to {high})" if low != high else "")


def _map(influence: Influence, paint: Paint) -> list[str]:
    """A coarse influence map. A cell shows a leak if any part of it leaks."""
    rows, columns = (
        np.array_split(np.arange(count), min(count, most))
        for count, most in zip(influence.change.shape, (_MAP_ROWS, _MAP_COLUMNS), strict=True)
    )
    top = influence.change.max()
    leaks = np.where(influence.future, influence.change, 0)
    lines = []
    for row in rows:
        cells = []
        for column in columns:
            cell = np.ix_(row, column)
            strongest, leak = influence.change[cell].max(), leaks[cell].max()
            if leak > 1e-5 * leaks.max():
                cells.append(paint("X" if leak > 0.01 * top else "x", "error"))
            else:
                cells.append("#" if strongest > 0.01 * top else "." if strongest else " ")
        lines.append(f"  {influence.outputs[row[0]]:>5} |{''.join(cells)}|")
    axis = f"{'':9}0{influence.steps - 1:>{max(1, len(columns) - 1)}}"
    key = "# strong, . faint" + (", X and x from the future" if leaks.any() else "")
    return [paint(f"Influence of each input step (across) on each output step (down): {key}", "bold"), *lines, axis]
