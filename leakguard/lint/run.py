"""Running the rules on each program, and merging what several programs say of one call."""

import ast
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from leakguard.lint.analysis.program import Program
from leakguard.lint.interpreter.explore import explore
from leakguard.lint.interpreter.values import Definition, Value, forget
from leakguard.lint.parallel import in_parallel
from leakguard.lint.purpose.structure import Clue, clues
from leakguard.lint.result import FAULT, TOO_DEEP
from leakguard.lint.rule import Change, Rule
from leakguard.lint.workspace.project import Project
from leakguard.lint.workspace.source import Place, Problem

COLLECT_AFTER = 1_000_000  # new objects


class Candidate(NamedTuple):
    """A hit, apart from the program that it was found in."""

    rule: Rule
    place: Place
    site: Place  # candidates with one site are one finding
    source: str
    message: str
    related: dict[Place, str]
    switch: Place | None  # where it is turned on, if not at `place`
    fix: list[tuple[Place, str, tuple[Any, ...]]]
    informed: bool
    forecasts: bool
    unknown: str
    entry: str  # the file that was run
    root: Definition | None  # the uncalled definition that was run to find it
    owners: tuple[Place, ...]  # the top-level definitions that the call was reached through, innermost first
    clues: tuple[Clue, ...]  # what the program's structure says about its purpose


class _Run(NamedTuple):
    found: list[Candidate]
    called: set[Definition]  # in other files
    problems: dict[str, list[Problem]]  # of each file that was parsed
    scopes: frozenset[str] = frozenset()  # of the rules that were run


def candidates(project: Project, checked: Sequence[str], rules: Sequence[Rule]) -> list[list[Candidate]]:
    """For each call that a rule objects to, every reading of it, the best first."""
    entries = sorted(project.programs_with(checked))
    runs = in_parallel(partial(_run, project, rules), entries)
    judged = {(scope, definition) for run in runs for scope in run.scopes for definition in run.called}
    sites: dict[tuple[Place, str], list[Candidate]] = {}
    for run in runs:
        for path, problems in run.problems.items():
            project.source(path).note(problems)
        for candidate in run.found:
            if (candidate.rule.scope, candidate.root) not in judged:  # real callers know better
                sites.setdefault((candidate.site, candidate.rule.family or candidate.rule.code), []).append(candidate)
    return [sorted(readings, key=_rank) for readings in sites.values()]


def _run(project: Project, rules: Sequence[Rule], entry: str) -> _Run:
    is_test = project.is_unit_test(entry)
    if not (rules := [rule for rule in rules if rule.scope != "data" or not is_test]):
        return _Run([], set(), {entry: project.source(entry).parse_problems})
    try:
        machine = explore(project, entry)
        found = list(_in_program(Program(machine.values), entry, rules))
    except RecursionError:
        return _Run([], set(), {entry: [Problem(None, 1, TOO_DEEP)]})
    except Exception as error:  # the other files are still checked, and the run exits 2
        if os.environ.get("LEAKGUARD_TRACEBACK"):
            sys.excepthook(type(error), error, error.__traceback__)
        reason = f"{FAULT} ({type(error).__name__}: {error}); please report it, and exclude the file meanwhile"
        return _Run([], set(), {entry: [Problem(None, 1, reason)]})
    finally:
        forget()
    if gc.get_count()[0] > COLLECT_AFTER:
        gc.collect(0)  # the collector is off, so this looks only at what was made since the last time
    problems = {path: project.source(path).problems for path in machine.loaded if not os.path.isdir(path)}
    called = {definition for definition in machine.called if definition[0] != entry}
    return _Run(found, called, problems, frozenset(rule.scope for rule in rules))


def _rank(candidate: Candidate) -> tuple[object, ...]:
    mild = candidate.rule.severity != "error"
    return (
        bool(candidate.unknown),
        not candidate.informed,
        mild,
        candidate.place,
        candidate.entry != candidate.place.path,
    )


def _in_program(program: Program, entry: str, rules: Sequence[Rule]) -> Iterator[Candidate]:
    hits = [(rule, hit) for rule in rules for hit in rule.check(program)]
    structure = tuple(clues(program)) if hits else ()
    for rule, hit in hits:
        switch = None if hit.at.holds(hit.switch) else hit.switch
        story = [(switch, "switched on here"), *hit.related]
        yield Candidate(
            rule=rule,
            place=hit.at.place,
            site=_statement(hit.at) if rule.scope == "data" else hit.at.place,
            source=_spelled(hit.at),
            message=hit.message,
            related={value.place: label for value, label in story if value is not None},
            switch=switch.place if switch else None,
            fix=[(change.at.place, change.action, change.details) for change in hit.fix if _can(change)],
            informed=hit.informed,
            forecasts=hit.forecasts,
            unknown=hit.unknown,
            entry=entry,
            root=hit.at.frame.root,
            owners=_owners(hit.at),
            clues=structure,
        )


def _can(change: Change) -> bool:
    """A keyword cannot be added beside `**options`, which may hold it already."""
    keywords = [keyword.arg for keyword in getattr(change.at.node, "keywords", ())]
    return change.action != "argument" or None not in keywords or change.details[0] in keywords


def _statement(value: Value) -> Place:
    """`(x - x.min()) / (x.max() - x.min())` is one mistake."""
    source = value.frame.source
    return source.place(source.statements_around(value.node.lineno)[-1])


def _owners(value: Value) -> tuple[Place, ...]:
    functions = [frame.function for frame in value.frame.chain() if frame.function is not None]
    return tuple(dict.fromkeys((function.data.owner or function).place for function in functions))


def _spelled(value: Value) -> str:
    try:
        return ast.unparse(value.node)
    except (RecursionError, ValueError):
        return "".join(value.frame.source.segment(value.place).split())
