"""Running the rules on each program, and merging what several programs say of one call."""

import ast
import gc
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from leakguard.lint.flow.explore import explore
from leakguard.lint.flow.values import Definition, Value
from leakguard.lint.model.program import Program
from leakguard.lint.model.structure import Clue, clues
from leakguard.lint.plan import Plan
from leakguard.lint.project import Project
from leakguard.lint.rule import Rule
from leakguard.lint.source import Place, Problem

COLLECT_AFTER = 200_000  # values


class Candidate(NamedTuple):
    """A hit, apart from the program that it was found in."""

    rule: Rule
    place: Place
    source: str
    message: str
    related: dict[Place, str]
    switch: Place | None  # where it is turned on, if not at `place`
    fix: list[tuple[Place, str, tuple[Any, ...]]]
    informed: bool
    unknown: str
    entry: str  # the file that was run
    root: Definition | None  # the uncalled definition that was run to find it
    owners: tuple[Place, ...]  # the top-level definitions that the call was reached through, innermost first
    clues: tuple[Clue, ...]  # what the program's structure says about its purpose


def candidates(project: Project, checked: Sequence[str], rules: Sequence[Rule]) -> list[list[Candidate]]:
    """For each call that a rule objects to, every reading of it, the best first."""
    entries = sorted(project.with_importers(checked))
    plan = Plan(project, entries, rules)
    found: list[Candidate] = []
    called: set[Definition] = set()
    made = 0
    for entry in filter(plan.runs, entries):
        in_force = [rule for rule in rules if rule.scope != "data" or not project.is_unit_test(entry)]
        try:
            machine = explore(project, entry, plan.explores)
            found += _in_program(Program(machine.values), entry, in_force)
        except RecursionError:
            problem = Problem(None, 1, "is nested too deeply to follow; simplify or exclude it")
            project.source(entry).problems.append(problem)
            continue
        if (made := made + len(machine.values)) > COLLECT_AFTER:
            made = 0
            gc.collect(0)  # the collector is off, so this looks only at what was made since the last time
        called.update(definition for definition in machine.called if definition[0] != entry)
    sites: dict[tuple[Place, str], list[Candidate]] = {}
    for candidate in found:
        if candidate.root not in called:  # real callers know better
            rule, place = candidate.rule, candidate.place
            if rule.scope == "data":  # `(x - x.min()) / (x.max() - x.min())` is one mistake
                source = project.source(place.path)
                place = source.place(source.statements_around(place.line)[-1])
            sites.setdefault((place, rule.family or rule.code), []).append(candidate)
    return [sorted(readings, key=_rank) for readings in sites.values()]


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
            source=_spelled(hit.at),
            message=hit.message,
            related={value.place: label for value, label in story if value is not None},
            switch=switch.place if switch else None,
            fix=[(change.at.place, change.action, change.details) for change in hit.fix],
            informed=hit.informed,
            unknown=hit.unknown,
            entry=entry,
            root=hit.at.frame.root,
            owners=_owners(hit.at),
            clues=structure,
        )


def _owners(value: Value) -> tuple[Place, ...]:
    functions = [frame.function for frame in value.frame.chain() if frame.function is not None]
    return tuple(dict.fromkeys((function.data.owner or function).place for function in functions))


def _spelled(value: Value) -> str:
    try:
        return ast.unparse(value.node)
    except (RecursionError, ValueError):
        return "".join(value.frame.source.segment(value.place).split())
