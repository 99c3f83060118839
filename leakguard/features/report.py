"""What `leakguard features` found."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from leakguard.report import Notice, Report, Severity, Span

Cell = float | int | str | None


@dataclass(frozen=True)
class Example:
    """One cell that changed, and what changed it. `row` counts from 1 below the header."""

    row: int | None
    where: str
    value: Cell
    changed_value: Cell
    change: str

    def __str__(self) -> str:
        before, after = _told_apart(self.value, self.changed_value)
        return f"{self.where} is {before}, but {after} when {self.change}"


@dataclass(frozen=True)
class Finding:
    column: str | None  # None when the choice of rows is what reads ahead
    lookahead: int  # steps past the row; 0 for a target that is not yet known
    kind: Literal["later-values", "later-rows", "row-selection", "target", "rebuilds-target"]
    message: str
    help: str
    example: Example | None = None
    name: str = "reads-future"
    severity: Severity = "error"

    @property
    def story(self) -> str:
        return f"{self.message}: {self.example}" if self.example else self.message


@dataclass
class FeatureReport(Report):
    view = "features"

    function: str
    span: Span
    rows: int
    steps: int
    series: int
    columns: list[str] = field(default_factory=list)  # those that were checked
    exempt: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cuts: list[int] = field(default_factory=list)
    runs: int = 0

    @property
    def verdict(self) -> str:
        return "leak" if self.findings else "inconclusive" if self.undecided else "clean"

    def to_dict(self) -> dict[str, Any]:
        own = asdict(self)
        del own["span"]
        own["findings"] = [{"name": found.name, "severity": found.severity, **asdict(found)} for found in self.findings]
        return {"verdict": self.verdict, "findings": own.pop("findings"), **own}

    def notices(self) -> list[Notice]:
        summary = "A feature depends on something that is not known at its own row"
        found = [
            Notice(
                "finding", f.name, summary, f.severity, f.story, self.span, f.help, (), f"{self.function} {f.column}"
            )
            for f in self.findings
        ]
        summary = "leakguard could not decide"
        return found + [Notice("undecided", "undecided", summary, "warning", why, self.span) for why in self.undecided]


def listed(names: Sequence[str], most: int = 5) -> str:
    """A few names in quotes, and a count of the rest."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f"'{name}'" for name in names[:most]) + rest


def _told_apart(*cells: Cell) -> list[str]:
    """The cells as text, with no more digits than it takes to see that they differ."""
    for digits in range(5, 18):
        texts = ["missing" if c is None else f"{c:.{digits}g}" if isinstance(c, float) else repr(c) for c in cells]
        if texts[0] != texts[1]:
            break
    return texts
