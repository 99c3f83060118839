"""The report of `leakguard audit`, as one self-contained page."""

from leakguard.auditor.result import METRIC_NAMES, AuditReport, SuiteReport, Truncation, figure
from leakguard.render import page
from leakguard.render.audit import ratio
from leakguard.render.audit_charts import charts
from leakguard.render.terminal import counted


def html(report: AuditReport | SuiteReport) -> str:
    if isinstance(report, AuditReport):
        return page.page(f"leakguard audit: {report.model}", *_audit(report))
    rows = [(audit.model, page.badge(audit.verdict), audit.headline) for audit in report.audits]
    rows += [(model, page.badge("failed"), " ".join(reason.split())) for model, reason in report.failed]
    clean = sum(audit.verdict == "clean" for audit in report.audits)
    headline = f"{clean} of {counted(len(rows), 'audit')} clean"
    overview = page.banner(report.verdict, report.path, headline, page.table(("Model", "Verdict", "Why"), rows))
    return page.page("leakguard audit", overview, *(part for audit in report.audits for part in _audit(audit)))


def _audit(report: AuditReport) -> list[page.Html]:
    cost = [page.tag("p", report.cost, style="lead")] if report.cost else []
    parts = [page.banner(report.verdict, report.model, report.headline, *cost)]
    if report.findings:
        found = (page.finding(f.severity, f"{f.name}: {f.message}", f.example, f.help) for f in report.findings)
        parts.append(page.section("Findings", *found))
    parts += page.lists([("Undecided", report.undecided)])
    if pictures := charts(report):
        parts.append(page.tag("section", page.tag("div", *pictures, style="row")))
    if report.truncation:
        parts.append(page.section("Without the last k steps", *_truncation(report)))
    parts += page.lists(
        [
            ("What was audited", _facts(report)),
            ("Notes", report.notes),
            ("Checked", report.checked),
            ("Not checked", report.not_checked),
        ]
    )
    return parts


def _truncation(report: AuditReport) -> list[page.Html]:
    if report.scores:
        metric = METRIC_NAMES[report.scores.metric]
        head = ("k", f"Full {metric}", f"Truncated {metric}", "Plain collapse (95%)", "Like for like (95%)")
        table = page.table(head, map(_scores, report.truncation))
    else:
        table = page.table(("k", "Outputs move by"), ((_k(row), figure(row.moved)) for row in report.truncation))
    if any(row.filled for row in report.truncation):
        return [table, page.tag("p", "* The window kept its full length, so the cut steps were filled.", style="muted")]
    return [table]


def _k(row: Truncation) -> str:
    return f"{row.k}{'*' if row.filled else ''}"


def _scores(row: Truncation) -> tuple[str, ...]:
    plain, like = ratio(row.collapse, row.collapse_interval), ratio(row.like_for_like, row.like_for_like_interval)
    return _k(row), figure(row.full), figure(row.truncated), plain, like


def _facts(report: AuditReport) -> list[str]:
    facts = [
        f"A {report.outputs} model ({report.reason}); {report.framework}, layout {report.layout}.",
        f"Windows of {' x '.join(map(str, report.shape))} from {report.source}; {report.windows:,} scored.",
    ]
    if scores := report.scores:
        every = {"in evaluation": scores.evaluation, "in production": scores.production, **scores.baselines}
        facts.append(f"{METRIC_NAMES[scores.metric]}: {'; '.join(f'{name} {figure(v)}' for name, v in every.items())}.")
    return facts
