"""The parts that every experiment's report has, as text and as a page. A command's view adds its own details."""

from collections.abc import Iterable

from leakguard.core.finding import Finding
from leakguard.experiment.report import ExperimentReport
from leakguard.render import page
from leakguard.render.terminal import Paint

Block = list[str]  # lines with no empty one between them
_TONES = {"leak": "error", "clean": "good", "inconclusive": "warning"}


def word(verdict: str, paint: Paint, width: int = 0) -> str:
    return paint(verdict.upper().ljust(width), _TONES[verdict])


def joined(blocks: Iterable[Block]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def blocks(report: ExperimentReport, paint: Paint, details: Iterable[Block]) -> list[Block]:
    head = [f"{word(report.verdict, paint)}  {paint(f'{report.subject}: {report.headline}', 'bold')}"]
    head += [f"      {paint(report.cost, 'bold')}"] if report.cost else []
    by_advice: dict[str, Block] = {}
    for finding in report.findings:
        by_advice.setdefault(finding.help, []).extend(_finding(finding, paint))
    return [
        head,
        *([*lines, f"  {paint('help', 'help')}: {paint(advice)}"] for advice, lines in by_advice.items()),
        [f"{paint('undecided', 'warning')}: {paint(reason)}" for reason in report.undecided],
        *details,
        *([paint(title, "bold"), *(f"  - {paint(item)}" for item in items)] for title, items in _coverage(report)),
    ]


def facts(named: dict[str, str], paint: Paint) -> Block:
    width = max(map(len, named))
    return [f"{paint(name.ljust(width), 'bold')}  {paint(fact)}" for name, fact in named.items()]


def sections(report: ExperimentReport, details: Iterable[page.Html]) -> list[page.Html]:
    cost = [page.tag("p", report.cost, style="lead")] if report.cost else []
    found = [page.finding(f.severity, f"{f.name}: {f.message}", f.example, f.help) for f in report.findings]
    return [
        page.banner(report.verdict, report.subject, report.headline, *cost),
        *([page.section("Findings", *found)] if found else []),
        *page.lists([("Undecided", report.undecided)]),
        *details,
        *page.lists(_coverage(report)),
    ]


def _finding(finding: Finding, paint: Paint) -> Block:
    example = [f"  {paint('example', 'gutter')}: {paint(str(finding.example))}"] if finding.example else []
    return [f"{paint(f'{finding.severity}[{finding.name}]', finding.severity)}: {paint(finding.message)}", *example]


def _coverage(report: ExperimentReport) -> list[tuple[str, list[str]]]:
    lists = (("Notes", report.notes), ("Checked", report.checked), ("Not checked", report.not_checked))
    return [(title, items) for title, items in lists if items]
