"""GitHub Actions: annotations for the log, and a job summary."""

from collections import Counter

from leakguard.core.finding import Finding
from leakguard.core.report import Exit, Report
from leakguard.core.text import counted
from leakguard.render.ci import in_repository, place, story
from leakguard.render.page import Html, table, tag
from leakguard.render.terminal import plain

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})
_SHOWN = 10  # annotations of each severity that GitHub displays for a step
_SUMMARY_BYTES = 900_000  # GitHub drops a step's summary beyond 1 MiB
_OUTCOMES = {
    Exit.CLEAN: "passed",
    Exit.FOUND: "failed",
    Exit.FAILED: "could not check everything",
    Exit.UNDECIDED: "could not decide",
}


def render(report: Report) -> str:
    notices = report.notices()
    total = f"leakguard {_OUTCOMES[Exit(report.exit_code)]}: {_totals(notices)}"
    if max(Counter(notice.severity for notice in notices).values(), default=0) > _SHOWN:
        total += f" (GitHub annotates {_SHOWN} of each severity; see the job summary)"
    return "".join(f"{line}\n" for line in [*map(_annotation, notices), total])


def summary(report: Report) -> str:
    """Markdown for `$GITHUB_STEP_SUMMARY`. The table is one line of HTML, inside which no Markdown is read."""
    notices = report.notices()
    blocks = [f"### leakguard {_OUTCOMES[Exit(report.exit_code)]}", f"{_totals(notices).capitalize()}."]
    rows, size = [], 0
    for notice in notices:
        lines = Html("<br>".join(tag("span", line) for line in story(notice)))
        row = (notice.severity, notice.rule, tag("code", place(notice.span)), lines)
        size += len("".join(row).encode()) + 100
        if size > _SUMMARY_BYTES:
            break
        rows.append(row)
    if rows:
        blocks.append(table(("Severity", "Rule", "Where", "What"), rows))
    if len(rows) < len(notices):
        blocks.append(f"The log has {len(notices) - len(rows):,} more.")
    return "\n" + "\n\n".join(blocks) + "\n"


def _annotation(notice: Finding) -> str:
    span = in_repository(notice.span)
    properties = {
        "title": f"leakguard {notice.rule}",
        "file": plain(span.path),
        "line": span.line,
        "endLine": span.end_line,
    }
    if span.line == span.end_line:  # GitHub refuses columns on a span of several lines
        properties |= {"col": span.column, "endColumn": span.end_column}
    listed = ",".join(f"{key}={str(value).translate(_IN_PROPERTY)}" for key, value in properties.items())
    where = place(span).removesuffix(":1")  # the log shows the message alone
    message = f"{where}: {notice.rule} " + "\n".join(story(notice))
    return f"::{notice.severity} {listed}::{message.translate(_IN_MESSAGE)}"


def _totals(notices: list[Finding]) -> str:
    counts: Counter[str] = Counter(n.severity if n.status == "found" else n.status for n in notices)
    parts = [counted(counts[severity], severity) for severity in ("error", "warning") if counts[severity]]
    parts += [f"{counts[k]:,} {word}" for k, word in (("undecided", "undecided"), ("failed", "not run")) if counts[k]]
    return ", ".join(parts) or "nothing found"
