"""The report of `leakguard features`, as text and as a page."""

from itertools import groupby

from leakguard.features import FeatureReport, Finding
from leakguard.features.report import listed
from leakguard.render import page
from leakguard.render.terminal import Paint, counted, plain

_TONES = {"leak": "error", "clean": "good", "inconclusive": "warning"}
_MOST_BARS = 30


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
        parts.append(page.section("Findings", *map(_finding, report.findings)))
    if report.undecided:
        parts.append(page.section("Undecided", page.bullets(report.undecided)))
    if reaching := [finding for finding in report.findings if finding.lookahead]:
        parts.append(page.section("How far ahead", _reach(reaching)))
    if report.columns or report.exempt:
        blamed = {finding.column: page.badge("leak") for finding in report.findings}
        rows = [(name, blamed.get(name, "nothing found")) for name in report.columns]
        rows += [(name, "exempt") for name in report.exempt]
        parts.append(page.section("Columns", page.table(("Column", "Result"), rows)))
    parts += [page.section(title, page.bullets(items)) for title, items in _coverage(report)]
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


def _finding(finding: Finding) -> page.Html:
    example = [page.tag("p", str(finding.example))] if finding.example else []
    title = page.tag("h3", page.badge(finding.severity), finding.message)
    return page.tag("div", title, *example, page.tag("p", finding.help, style="muted"))


def _reach(findings: list[Finding]) -> page.Html:
    drawn = sorted(findings, key=lambda finding: finding.lookahead)[-_MOST_BARS:]
    figure, axes = page.new_figure(6.5, 0.9 + 0.3 * len(drawn))
    reaches = [finding.lookahead for finding in drawn]
    axes.bar_label(axes.barh(range(len(drawn)), reaches, color=page.RED, height=0.6), fmt="{:,.0f}", padding=3)
    axes.set_yticks(range(len(drawn)), [plain(f.column or "rows kept")[:40] for f in drawn], parse_math=False)
    axes.set(xscale="symlog", xlim=(0, 3 * max(reaches)), xlabel="steps read ahead")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    return page.image(figure, "The farthest that each leaking column was seen to read past its own row.")
