"""What a rule is, and which rules a run selects. The rules themselves are the modules of `leakguard_rules`."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from leakguard.core.errors import LeakguardError, suggestion
from leakguard.core.finding import Severity
from leakguard.core.settings import Settings
from leakguard.lint.flow.values import Value

if TYPE_CHECKING:
    from leakguard.lint.model.program import Program


class Change(NamedTuple):
    """An edit, as a rule asks for it: see `leakguard.lint.rewrite` for the actions."""

    at: Value
    action: str
    details: tuple[Any, ...] = ()


class Hit(NamedTuple):
    at: Value
    message: str
    related: Sequence[tuple[Value | None, str]] = ()  # the rest of the story; None is skipped
    fix: Sequence[Change] = ()
    switch: Value | None = None  # the constant that turns the leak on
    informed: bool = False  # the training data was in sight, so this outranks another reading of the same call
    unknown: str = ""  # if the leak depends on something only known at run time: how to settle it


class Sign(NamedTuple):
    """Something in the text of a definition: one of these words, where * is any start or end.

    A word with * and no capitals matches in any letter case.
    """

    words: str
    then: str = ""  # a pattern that must follow the word
    near: str = ""  # a pattern that must stand somewhere in the definition
    common: bool = False  # much code shows it, so it is no reason to run a method beside those with the other signs


class Rule(NamedTuple):
    code: str
    name: str
    severity: Severity
    help: str
    triggers: Sequence[Sequence[Sign]]  # each starts with the names of the calls that the rule objects to: see `plan`
    default: bool = True
    scope: str = "data"  # "data" and "model" rules hold in forecasting code only, "any" rules everywhere
    family: str = ""  # rules of one family give at most one finding for a call
    insists: bool = False  # with no evidence of the code's purpose, the run is undecided
    check: Callable[["Program"], Iterable[Hit]] = lambda _: ()  # these two are filled in from the rule's module
    text: str = ""

    @property
    def summary(self) -> str:
        return self.text.partition("\n")[0]


@cache
def all_rules() -> tuple[Rule, ...]:
    names = sorted(name for folder in import_module("leakguard_rules").__path__ for name in os.listdir(folder))
    modules = [import_module(f"leakguard_rules.{name[:-3]}") for name in names if name[:2] + name[-3:] == "lg.py"]
    return tuple(module.RULE._replace(check=module.check, text=module.__doc__ or "") for module in modules)


def named(selector: str) -> list[Rule]:
    """The rules that a code, a prefix of codes, a name or ALL stands for; none if it is mistyped."""
    word = selector.strip().upper()
    return [rule for rule in all_rules() if word in ("ALL", rule.name.upper()) or (word and rule.code.startswith(word))]


def mistyped(selector: str) -> str:
    known = [word for rule in all_rules() for word in (rule.code, rule.name)]
    hint = suggestion(selector, known)
    return f"there is no rule '{selector}'; {hint if hint.endswith('?') else '`leakguard rule` lists them'}"


def expand(selectors: Iterable[str]) -> set[str]:
    codes = set()
    for selector in selectors:
        if not (rules := named(selector)):
            raise LeakguardError(mistyped(selector))
        codes |= {rule.code for rule in rules}
    return codes


def selected(settings: Settings) -> frozenset[str]:
    """The codes of the rules in force."""
    return _selected(settings.select, settings.extend_select, settings.ignore)


@cache
def _selected(select: tuple[str, ...] | None, extend: tuple[str, ...], ignore: tuple[str, ...]) -> frozenset[str]:
    chosen = {rule.code for rule in all_rules() if rule.default} if select is None else expand(select)
    if not (codes := (chosen | expand(extend)) - expand(ignore)):
        raise LeakguardError("no rule is selected, so nothing would be checked; change select or ignore")
    return frozenset(codes)
