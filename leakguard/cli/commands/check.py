"""Does this code let the future in?"""

import argparse
import gc
import os
import sys

from leakguard.cli.arguments import add_options, given
from leakguard.cli.output import emit, show
from leakguard.core.errors import LeakguardError
from leakguard.core.text import counted
from leakguard.lint import check
from leakguard.lint.options import CheckOptions
from leakguard.render.terminal import plain


def configure(parser: argparse.ArgumentParser) -> None:
    meaning = "scripts, notebooks and folders (default: the working directory)"
    parser.add_argument("paths", nargs="*", metavar="PATH", help=meaning)
    add_options(parser, CheckOptions)


def run(arguments: argparse.Namespace) -> int:
    if arguments.diff and (arguments.format != "text" or arguments.output):
        raise LeakguardError("--diff prints a patch to standard output, so it takes no --format or --output")
    gc.disable()  # the process is about to end, and collecting its syntax trees would take a tenth of the run
    report = check(arguments.paths or ".", **given(arguments, CheckOptions))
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
