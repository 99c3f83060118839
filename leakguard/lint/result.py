"""What `check` found."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from leakguard.report import Exit, Notice, Report, Severity, Span

FAULT = "met a fault inside leakguard"
TOO_DEEP = "is nested too deeply to follow; simplify or exclude it"
Line = tuple[str, int | None, int]  # path, cell, line


class Edit(NamedTuple):
    """One change to a file. `action` names a rewrite in `leakguard.lint.rewrite`, and `details` are its arguments."""

    span: Span
    action: str
    details: tuple[Any, ...] = ()


class Finding(NamedTuple):
    code: str
    name: str
    summary: str
    severity: Severity
    span: Span
    message: str
    help: str
    related: tuple[Span, ...] = ()
    source: str = ""  # the code at `span`, spelled the same however it is formatted
    edits: tuple[Edit, ...] = ()
    undecided: bool = False  # `message` then says what is not known

    def to_dict(self) -> dict[str, Any]:
        span = self.span
        where = {"path": span.path, "cell": span.cell, "line": span.line}
        if self.undecided:
            return {**where, "code": self.code, "reason": f"{self.message}; {self.help}"}
        return {
            "code": self.code,
            "name": self.name,
            "severity": self.severity,
            **where,
            "column": span.column,
            "end_line": span.end_line,
            "end_column": span.end_column,
            "message": self.message,
            "help": self.help,
            "fixable": bool(self.edits),
            "related": [{"path": s.path, "cell": s.cell, "line": s.line, "label": s.label} for s in self.related],
        }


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
        self.findings = [finding for finding in outcome.findings if not finding.undecided]
        self.undecided = [finding for finding in outcome.findings if finding.undecided]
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
            "findings": [finding.to_dict() for finding in self.findings],
            "undecided": [finding.to_dict() for finding in self.undecided],
            "unreadable": [{"path": u.path, "cell": u.cell, "reason": u.reason} for u in self.unreadable],
            "files": len(self.files),
            "baseline": {"accepted": self.accepted, "gone": [entry._asdict() for entry in self.gone]},
            "fixed": [finding.to_dict() for finding in self.fixed],
        }

    def notices(self) -> list[Notice]:
        notices = [
            Notice("finding", f.code, f.summary, f.severity, f.message, f.span, f.help, f.related, f.source)
            for f in self.findings
        ]
        about = "leakguard cannot tell whether this is a leak"
        notices += (
            Notice("undecided", "undecided", about, "warning", f.message, f.span, f.help, f.related, f.source)
            for f in self.undecided
        )
        for path, cell, line, reason in self.unreadable:
            span = Span(path, cell, line, end_line=line)
            notices.append(Notice("failed", "unreadable", "This code was not checked", "error", reason, span))
        return notices
