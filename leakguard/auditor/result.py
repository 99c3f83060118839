"""What an audit found."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from leakguard.auditor.arrays import Array
from leakguard.report import Exit, Notice, Report, Severity, Span

KINDS: dict[str, tuple[Severity, str]] = {
    "reads-future": ("error", "An output depends on inputs from after the step at which it is issued."),
    "mixes-batch": ("error", "One sample's output depends on the other samples in its batch."),
    "target-in-window": ("error", "The target can be read or rebuilt from the model's inputs."),
    "split-overlap": ("error", "Test windows are interleaved with training windows."),
    "collapse": ("error", "The score collapses beyond --max-collapse when the window is cut."),
    "unpurged-split": ("warning", "Training and test windows share targets at their boundary."),
    "too-predictable": ("warning", "The target's own past predicts it almost exactly."),
    "no-skill": ("warning", "A naive forecast beats the model."),
}
METRIC_NAMES = {"mae": "MAE", "rmse": "RMSE", "mse": "MSE", "smape": "sMAPE", "r2": "R2", "accuracy": "accuracy"}


def figure(value: float | None) -> str:
    """A number to three significant digits, or a dash."""
    if value is None or not math.isfinite(value):
        return "-"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value + 0.0:.3g}"


@dataclass(frozen=True)
class Example:
    """One replayed case: this change to an input moves an output that was issued earlier."""

    input: str
    input_step: int
    last_input_step: int  # above `input_step` where no single step is enough
    channel: int | None
    input_before: float
    input_after: float
    output: str
    output_step: int
    issued_at: int
    output_before: float
    output_after: float

    def __str__(self) -> str:
        digits = (
            next((n for n in range(3, 17) if f"{self.output_before:.{n}g}" != f"{self.output_after:.{n}g}"), 16) + 1
        )
        channel = "" if self.channel is None else f", channel {self.channel}"
        values = f"from {self.input_before:.6g} to {self.input_after:.6g}"
        change = f"step {self.input_step}{channel} of '{self.input}' {values}"
        if self.last_input_step > self.input_step:
            change = f"steps {self.input_step} to {self.last_input_step}{channel} of '{self.input}'"
        issued = "" if self.issued_at == self.output_step else f", issued at step {self.issued_at},"
        return (
            f"changing {change} moves output step {self.output_step}{issued} "
            f"from {self.output_before:.{digits}g} to {self.output_after:.{digits}g}"
        )


@dataclass(frozen=True)
class Finding:
    name: str
    message: str
    help: str
    layer: str | None = None
    lookahead: int | None = None
    example: Example | None = None

    @property
    def severity(self) -> Severity:
        return KINDS[self.name][0]


@dataclass(frozen=True)
class Truncation:
    """The model on `X[:, :-k]`. Ratios are above 1 when the score got worse; intervals hold 95%."""

    k: int
    metric: str | None = None
    full: float | None = None
    truncated: float | None = None
    collapse: float | None = None
    like_for_like: float | None = None
    collapse_interval: tuple[float, float] | None = None
    like_for_like_interval: tuple[float, float] | None = None
    moved: float | None = None  # the largest change in an output that remains
    filled: bool = False  # the model needs its full length, so the cut steps were filled


@dataclass(frozen=True)
class Scores:
    """`production` is the score of forecasts that have no future to read; the baselines are scored on the same."""

    metric: str
    evaluation: float
    production: float
    baselines: dict[str, float]  # by a name to show, as in "persistence"


class Influence(NamedTuple):
    """How far each output step moves when the input steps from each start to the next are changed."""

    change: Array  # (outputs, starts), never negative
    outputs: Array  # the output step of each row
    starts: Array  # the first input step of each column
    future: Array  # (outputs, starts): the cells that the output may not depend on; none in a horizon model
    steps: int  # in the window


class Forecast(NamedTuple):
    """One window's outputs, to draw.

    Per-step: each step as evaluation sees it, and with the inputs after that step taken away.
    Horizon: the forecast from the whole window, and from the window without its last k steps (the largest k).
    """

    steps: Array
    with_future: Array
    without_future: Array
    actual: Array | None


@dataclass
class AuditReport(Report):
    view = "audit"

    model: str
    path: str  # the file that findings point to
    framework: str = ""
    outputs: str = "horizon"
    reason: str = ""  # why per-step or horizon
    assumption: str = ""  # what the verdict rests on, for the headline
    layout: str = "BTF"
    shape: tuple[int, ...] = ()
    source: str = ""
    seed: int = 0
    windows: int = 0
    windows_checked: bool = False
    findings: list[Finding] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)
    scores: Scores | None = None
    truncation: list[Truncation] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    influence: Influence | None = field(default=None, repr=False, compare=False)
    forecast: Forecast | None = field(default=None, repr=False, compare=False)

    @property
    def leaks(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def verdict(self) -> str:
        return "leak" if self.leaks else "inconclusive" if self.undecided else "clean"

    @property
    def headline(self) -> str:
        if self.leaks:
            words = _HEADLINES[self.leaks[0].name]
        elif self.undecided:
            return "the audit could not decide"
        elif self.outputs == "horizon" and not self.windows_checked:
            words = "architecture clean; windows not checked"
        else:
            words = "no forecast reads its future"
        return f"{words}, assuming {self.assumption}" if self.assumption else words

    @property
    def cost(self) -> str:
        """What the leak costs, for a manager; empty where there is no such figure."""
        if (
            not self.scores
            or self.outputs == "horizon"
            or all(finding.name != "reads-future" for finding in self.findings)
        ):
            return ""
        shown, real = figure(self.scores.evaluation), figure(self.scores.production)
        return f"evaluation showed {METRIC_NAMES[self.scores.metric]} {shown}; production will get {real}"

    def to_dict(self) -> dict[str, Any]:
        plain = ("model", "verdict", "headline", "framework", "outputs", "layout", "shape", "source", "seed", "windows")
        fields = {name: getattr(self, name) for name in plain} | {
            "findings": [{"name": f.name, "severity": f.severity, **asdict(f)} for f in self.findings],
            "scores": self.scores and asdict(self.scores),
            "truncation": [asdict(row) for row in self.truncation],
            **{name: getattr(self, name) for name in ("undecided", "checked", "not_checked", "notes")},
        }
        return {name: _json(value) for name, value in fields.items()}

    def notices(self) -> list[Notice]:
        span, notices = Span(self.path), []
        for f in self.findings:
            message = f"{self.model}: {f.message}" + (f"; {f.example}" if f.example else "")
            identity = f"{self.model} {self.source}"
            notices.append(Notice("finding", f.name, KINDS[f.name][1], f.severity, message, span, f.help, (), identity))
        summary = "The audit could not decide."
        return notices + [
            Notice("undecided", "undecided", summary, "warning", f"{self.model}: {reason}", span, identity=reason)
            for reason in self.undecided
        ]


_HEADLINES = {
    "reads-future": "the model reads the future",
    "mixes-batch": "the model mixes the samples of a batch",
    "target-in-window": "the target is in the model's inputs",
    "split-overlap": "test windows are interleaved with training windows",
    "collapse": "the score collapses beyond the limit",
}


def _json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


class Failure(NamedTuple):
    model: str
    reason: str


@dataclass
class SuiteReport(Report):
    """Every audit in the settings."""

    view = "audit"

    path: str
    audits: list[AuditReport] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)

    @property
    def verdict(self) -> str:
        verdicts = {audit.verdict for audit in self.audits}
        return "leak" if "leak" in verdicts else "inconclusive" if self.failed or verdicts != {"clean"} else "clean"

    def to_dict(self) -> dict[str, Any]:
        audits = [audit.to_dict() for audit in self.audits]
        return {
            "verdict": self.verdict,
            "findings": [{"model": audit["model"], **finding} for audit in audits for finding in audit["findings"]],
            "audits": audits,
            "failed": [failure._asdict() for failure in self.failed],
        }

    @property
    def exit_code(self) -> int:
        """An entry may set its own `fail-on`."""
        return int(Exit.FOUND) if any(audit.exit_code == Exit.FOUND for audit in self.audits) else super().exit_code

    def notices(self) -> list[Notice]:
        summary = "An audit could not be run."
        return [notice for audit in self.audits for notice in audit.notices()] + [
            Notice("failed", "unreadable", summary, "error", f"{model}: {reason}", Span(self.path), identity=model)
            for model, reason in self.failed
        ]
