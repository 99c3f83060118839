"""What are the rules, and why this one?"""

import argparse

from leakguard.cli.output import show
from leakguard.core.errors import LeakguardError
from leakguard.core.report import Exit
from leakguard.lint.rule import all_rules, mistyped, named
from leakguard.render import rules as view


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rule", nargs="?", metavar="CODE_OR_NAME", help="the rule to explain (default: list them all)")
    parser.add_argument("--all", action="store_true", help="explain every rule, as Markdown")
    parser.add_argument("--format", choices=("text", "json"), default="text")


def run(arguments: argparse.Namespace) -> int:
    rules = all_rules() if arguments.rule is None else named(arguments.rule)
    if not rules:
        raise LeakguardError(mistyped(arguments.rule))
    if arguments.format == "json":
        show(view.as_json(rules))
    elif arguments.all:
        show(view.manual(rules))
    else:
        show(view.explained(rules[0]) if len(rules) == 1 else view.listed(rules))
    return Exit.CLEAN
