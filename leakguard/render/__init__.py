"""A report as text, JSON, SARIF, GitHub annotations, GitLab Code Quality or HTML."""

from importlib import import_module

from leakguard.core.errors import LeakguardError, suggestion
from leakguard.core.files import modules_in
from leakguard.core.report import Report
from leakguard.render import formats
from leakguard.render.terminal import Paint

FORMATS = ("text", *modules_in(formats))


def render(report: Report, style: str = "text", *, color: bool = False) -> str:
    if style not in FORMATS:
        raise LeakguardError(f"there is no format '{style}'; {suggestion(style, FORMATS)}")
    if style == "text":
        return str(import_module(f"leakguard.render.{report.view}").text(report, Paint(color)))
    return str(import_module(f"{formats.__name__}.{style}").render(report))
