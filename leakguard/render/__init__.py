"""A report as text, JSON, SARIF, GitHub annotations, GitLab Code Quality or HTML."""

from importlib import import_module

from leakguard.errors import LeakguardError, suggestion
from leakguard.render.terminal import Paint
from leakguard.report import Report

FORMATS = ("text", "json", "sarif", "github", "gitlab", "html")


def render(report: Report, style: str = "text", *, color: bool = False) -> str:
    """Text and HTML come from the report's own view; the CI formats need only its notices."""
    if style not in FORMATS:
        raise LeakguardError(f"there is no format '{style}'; {suggestion(style, FORMATS)}")
    if style == "json":
        import json

        return json.dumps(report.to_dict(), indent=2, allow_nan=False) + "\n"
    if style not in ("text", "html"):
        return str(import_module(f"leakguard.render.{style}").render(report))
    view = import_module(f"leakguard.render.{report.view}")
    if style == "text":
        return str(view.text(report, Paint(color)))
    if not hasattr(view, "html"):
        raise LeakguardError("this report has no HTML form; audit and features have one")
    return str(view.html(report))
