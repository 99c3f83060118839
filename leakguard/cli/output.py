"""The options that every reporting command shares, and the printing of its report."""

import argparse
import os
import sys

from leakguard.errors import LeakguardError
from leakguard.files import write_atomically
from leakguard.render import FORMATS, render
from leakguard.report import SEVERITIES, Report


def add_output_options(parser: argparse.ArgumentParser, *, html: bool = False) -> None:
    group = parser.add_argument_group("output")
    formats = [name for name in FORMATS if html or name != "html"]
    group.add_argument("--format", choices=formats, default="text", help="how to write the report (default: text)")
    group.add_argument("--output", metavar="FILE", help="write the report to this file, not to standard output")
    group.add_argument("--fail-on", choices=SEVERITIES, help="the lowest severity that exits 1")


def emit(report: Report, arguments: argparse.Namespace) -> int:
    """Write the report where the user asked, and return its exit code."""
    if arguments.fail_on:
        report.fail_on = arguments.fail_on
    if arguments.output:
        write_atomically(arguments.output, render(report, arguments.format).encode(errors="backslashreplace"))
    else:
        show(render(report, arguments.format, color=wants_color()))
    if arguments.format == "github" and (path := os.environ.get("GITHUB_STEP_SUMMARY")):
        _append_summary(report, path)
    return report.exit_code


def _append_summary(report: Report, path: str) -> None:
    from leakguard.render.github import summary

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
