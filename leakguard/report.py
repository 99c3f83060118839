"""What the reports of every command have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import IntEnum
from typing import Any, ClassVar, Literal, NamedTuple

Severity = Literal["error", "warning"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning")


class Exit(IntEnum):
    CLEAN = 0
    FOUND = 1
    FAILED = 2
    UNDECIDED = 3


class Span(NamedTuple):
    """A place in a file. Lines, cells and characters count from 1; in a notebook, lines count within the cell."""

    path: str
    cell: int | None = None
    line: int = 1
    column: int = 1
    end_line: int = 1
    end_column: int = 1
    label: str = ""


class Notice(NamedTuple):
    """One thing that a report says, in the form that exit codes and CI formats need."""

    kind: Literal["finding", "undecided", "failed"]
    rule: str  # "LG101", "reads-future"; for the other kinds "undecided", "unreadable"
    summary: str  # one line about the rule, the same for all its notices
    severity: Severity
    message: str
    span: Span
    help: str = ""
    related: tuple[Span, ...] = ()
    identity: str = ""  # tells notices of one rule and path apart, and survives moved lines


class Report(ABC):
    """The result of a command. `print(report)` shows what the command prints."""

    view: ClassVar[str]  # its module in `leakguard.render`, which holds `text` and perhaps `html`
    renderer: ClassVar[Callable[["Report", str], str]]  # set by the package, which sits above the renderers
    fail_on: Severity = "error"

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""

    @abstractmethod
    def notices(self) -> list[Notice]:
        """Every finding, everything left undecided, and everything that could not be run."""

    @property
    def exit_code(self) -> int:
        """A finding outranks a failure, which outranks an open question."""
        kinds = {n.kind for n in self.notices() if n.kind != "finding" or n.severity in ("error", self.fail_on)}
        ranking = (("finding", Exit.FOUND), ("failed", Exit.FAILED), ("undecided", Exit.UNDECIDED))
        return int(next((code for kind, code in ranking if kind in kinds), Exit.CLEAN))

    def render(self, style: str = "text") -> str:
        """The report as `--format STYLE` prints it."""
        return Report.renderer(self, style)

    def __str__(self) -> str:
        return self.render()
