"""Printing a report where the user asked."""

import argparse
import os
import sys

from leakguard.core.errors import LeakguardError
from leakguard.core.files import write_atomically
from leakguard.core.report import Report
from leakguard.render import render


def emit(report: Report, arguments: argparse.Namespace) -> int:
    """Write the report where the user asked, and return its exit code."""
    if arguments.output:
        write_atomically(arguments.output, render(report, arguments.format).encode(errors="backslashreplace"))
    else:
        show(render(report, arguments.format, color=wants_color()))
    if arguments.format == "github" and (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        _append_summary(report, path)
    return report.exit_code


def _append_summary(report: Report, path: str) -> None:
    from leakguard.render.formats.github import summary

    try:
        with open(path, "a", encoding="utf-8") as file:
            file.write(summary(report))
    except OSError as error:
        raise LeakguardError(f"cannot write the job summary to $GITHUB_STEP_SUMMARY: {error.strerror}") from error


def show(text: str) -> None:
    """Print text as it is, escaping only what the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    try:
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise LeakguardError(f"cannot write the report: {error.strerror}") from error


def wants_color() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")
