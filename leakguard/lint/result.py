"""What `check` found."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from leakguard.core.finding import Finding, Severity, Span
from leakguard.core.report import Exit, Report

FAULT = "met a fault inside leakguard"
TOO_DEEP = "is nested too deeply to follow; simplify or exclude it"
Line = tuple[str, int | None, int]  # path, cell, line


class Unreadable(NamedTuple):
    path: str
    cell: int | None
    line: int
    reason: str


class Gone(NamedTuple):
    """An entry of the baseline that matches no finding any more."""

    path: str
    code: str
    source: str


class Outcome(NamedTuple):
    """The findings in some files, before a baseline or a fix is applied."""

    findings: list[Finding]
    unreadable: list[Unreadable]
    lines: dict[Line, str]  # the source lines that the findings show


class CheckReport(Report):
    view = "check"

    def __init__(self, outcome: Outcome, files: Sequence[str], fail_on: Severity = "warning") -> None:
        self.findings = [finding for finding in outcome.findings if finding.status == "found"]
        self.undecided = [finding for finding in outcome.findings if finding.status == "undecided"]
        self.unreadable = outcome.unreadable
        self.lines: Mapping[Line, str] = outcome.lines
        self.files = files
        self.fail_on = fail_on
        self.accepted = 0  # findings that the baseline holds
        self.gone: list[Gone] = []
        self.fixed: list[Finding] = []
        self.diff = ""

    @property
    def exit_code(self) -> int:
        return int(Exit.FAILED) if any(FAULT in problem.reason for problem in self.unreadable) else super().exit_code

    def to_dict(self) -> dict[str, Any]:
        return {
            "findings": list(map(_as_json, self.findings)),
            "undecided": list(map(_as_json, self.undecided)),
            "unreadable": [{"path": u.path, "cell": u.cell, "reason": u.reason} for u in self.unreadable],
            "files": len(self.files),
            "baseline": {"accepted": self.accepted, "gone": [entry._asdict() for entry in self.gone]},
            "fixed": list(map(_as_json, self.fixed)),
        }

    def notices(self) -> list[Finding]:
        doubt = "leakguard cannot tell whether this is a leak"
        notices = self.findings + [finding._replace(severity="warning", summary=doubt) for finding in self.undecided]
        for path, cell, line, reason in self.unreadable:
            span = Span(path, cell, line, end_line=line)
            notices.append(
                Finding("unreadable", reason, summary="This code was not checked", status="failed", span=span)
            )
        return notices


def _as_json(finding: Finding) -> dict[str, Any]:
    span = finding.span
    where = {"path": span.path, "cell": span.cell, "line": span.line}
    if finding.status == "undecided":
        return {**where, "code": finding.code, "reason": f"{finding.message}; {finding.help}"}
    return {
        "code": finding.code,
        "name": finding.name,
        "severity": finding.severity,
        **where,
        "column": span.column,
        "end_line": span.end_line,
        "end_column": span.end_column,
        "message": finding.message,
        "help": finding.help,
        "fixable": bool(finding.edits),
        "related": [{"path": s.path, "cell": s.cell, "line": s.line, "label": s.label} for s in finding.related],
    }
