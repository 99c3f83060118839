"""`leakguard check`."""

import argparse
import gc
import os
import sys

from leakguard.cli.output import add_output_options, emit, show
from leakguard.config import FORECASTING
from leakguard.errors import LeakguardError
from leakguard.lint import check
from leakguard.render.terminal import counted, plain

_RULES = "codes, prefixes or names, with commas between"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="scripts, notebooks and folders (default: the working directory)")
    add("--select", action="append", metavar="RULES", help=f"check only these: {_RULES}")
    add("--extend-select", action="append", default=[], metavar="RULES", help="check these too")
    add("--ignore", action="append", default=[], metavar="RULES", help="do not check these")
    add("--exclude", action="append", default=[], metavar="GLOB", help="skip these files and folders, even if named")
    add("--forecasting", choices=FORECASTING, help="whether this is forecasting code (default: auto, file by file)")
    add("--fix", action="store_true", help="mend what can be mended safely; a changed model needs retraining")
    add("--diff", action="store_true", help="print what --fix would change, and change nothing")
    add("--baseline", metavar="FILE", help="accept the findings in this file, and fail only on new ones")
    add("--write-baseline", metavar="FILE", help="accept today's findings, by writing them to this file")
    add("--no-cache", action="store_true", help="neither read nor write the cache")
    add("--isolated", action="store_true", help="ignore the settings in pyproject.toml")
    add_output_options(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.diff and (arguments.format != "text" or arguments.output):
        raise LeakguardError("--diff prints a patch to standard output, so it takes no --format or --output")
    gc.disable()  # the process is about to end, and collecting its syntax trees would take a tenth of the run
    options = {key: value for key, value in vars(arguments).items() if key not in ("paths", "format", "output")}
    report = check(arguments.paths or ".", **options)
    if arguments.write_baseline:
        print(
            f"Wrote {plain(arguments.write_baseline)}, accepting {counted(report.accepted, 'finding')}.",
            file=sys.stderr,
        )
    if arguments.output and os.path.realpath(arguments.output) in map(os.path.realpath, report.files):
        raise LeakguardError(f"--output would overwrite {arguments.output}, which is being checked; name another file")
    if not arguments.diff:
        return emit(report, arguments)
    from leakguard.render.check import after_diff, safe_diff

    show(safe_diff(report.diff) if sys.stdout.isatty() else report.diff)
    print(after_diff(report), file=sys.stderr)
    return report.exit_code
