"""One thing that a command reports, in the same form for every command."""

from typing import Any, Literal, NamedTuple

Severity = Literal["error", "warning"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning")


class Span(NamedTuple):
    """A place in a file. Lines, cells and characters count from 1; in a notebook, lines count within the cell."""

    path: str
    cell: int | None = None
    line: int = 1
    column: int = 1
    end_line: int = 1
    end_column: int = 1
    label: str = ""


class Edit(NamedTuple):
    """One change to a file. `action` names a rewrite in `lint/fixes/rewrite.py`, and `details` are its arguments."""

    span: Span
    action: str
    details: tuple[Any, ...] = ()


class Finding(NamedTuple):
    """A leak or a warning; or, by its `status`, a question left open or work that could not be done."""

    name: str
    message: str
    help: str = ""
    severity: Severity = "error"
    summary: str = ""  # one line about the rule, the same for all its findings
    status: Literal["found", "undecided", "failed"] = "found"
    span: Span = Span(".")
    related: tuple[Span, ...] = ()
    identity: str = ""  # tells findings of one rule and path apart, and survives moved lines
    code: str = ""  # of a lint rule
    edits: tuple[Edit, ...] = ()
    layer: str | None = None  # of a model
    column: str | None = None  # of a table
    kind: str | None = None  # how a column leaks
    lookahead: int | None = None  # in steps
    example: Any = None  # a dataclass that prints as one replayed case

    @property
    def rule(self) -> str:
        """The identifier that CI services show."""
        return {"undecided": "undecided", "failed": "unreadable"}.get(self.status) or self.code or self.name
