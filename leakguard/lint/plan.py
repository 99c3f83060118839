"""Which files, definitions and rules are worth running, judged from the text alone.

A rule objects to a call, so it cannot fire in code that never leads to that call's name: the first sign of a trigger.
Words alone decide for scripts, and for every definition of a small program. In a large one, a definition that nothing
calls is run if all the signs of a trigger first come together in it, or in something that it calls directly.
"""

from collections.abc import Sequence

from leakguard.lint.flow.values import Value
from leakguard.lint.mentions import Mentions
from leakguard.lint.project import Project
from leakguard.lint.rule import Rule, Sign
from leakguard.lint.signs import shown

SMALL = 200_000  # characters in a file and all that it imports


class Plan:
    """Each sign is one bit. The lowest stand for the rules: any word that one of their triggers starts with."""

    def __init__(self, project: Project, entries: Sequence[str], rules: Sequence[Rule]) -> None:
        self._project, self._rules = project, rules
        self._large = _large_programs(project, entries)
        triggers = [trigger for rule in rules for trigger in rule.triggers] if self._large else []
        signs = [Sign(" ".join({trigger[0].words for trigger in rule.triggers})) for rule in rules]
        bit = {sign: 1 << n for n, sign in enumerate({sign for each in triggers for sign in each}, len(rules))}
        graph = Mentions(project, list(project.with_imports(entries)))
        own = shown(graph.blocks, [*signs, *bit])
        reached = graph.spread(own)
        needs = {sum(bit[sign] for sign in trigger) for trigger in triggers}
        chosen = _where_signs_meet(graph, own, reached, needs, sum(bit[sign] for sign in bit if not sign.common))
        self._reached = dict.fromkeys(graph.paths, 0)
        self._chosen: dict[str, set[bytes]] = {}
        for number, (path, block) in enumerate(zip(graph.paths, graph.blocks, strict=True)):
            bits = reached[number] % (1 << len(rules))
            self._reached[path] |= bits
            by_words = block.kind == "script" or path not in self._large
            if block.kind != "alias" and (bits if by_words else number in chosen):
                self._chosen.setdefault(path, set()).update(block.names)

    def rules_for(self, path: str) -> list[Rule]:
        """The rules that running this file could set off."""
        bits = self._reached[path] if path in self._chosen else 0
        return [rule for number, rule in enumerate(self._rules) if bits >> number & 1]

    def explores(self, definition: Value) -> bool:
        """Whether to run a function, class or method that nothing calls."""
        path, owner = definition.frame.source.path, definition.data.owner if definition.op == "func" else None
        if path not in self._large or (owner or definition).node.col_offset:
            return True  # the outline does not look for nested definitions
        name = f"{owner.name}.{definition.name}" if owner else definition.name
        return name.encode() in self._chosen[path] or name in self._project.outline(path).frameworks


def _large_programs(project: Project, entries: Sequence[str]) -> set[str]:
    """What imports a large program is large, and what a small one imports is small."""
    large: set[str] = set()
    small: set[str] = set()
    for path in set(entries):  # in no order, so that a long chain of imports is settled from both ends
        if path in small:
            continue
        size, walked = 0, []
        for each in project.with_imports([path]):
            size += len(project.source(each).text)
            if size > SMALL or each in large:
                large.add(path)
                break
            walked.append(each)
        else:
            small.update(walked)
    return large


def _where_signs_meet(
    graph: Mentions, own: Sequence[int], reached: Sequence[int], needs: set[int], telling: int
) -> set[int]:
    """The blocks in which a trigger is first complete, their callers, and the methods that play a part."""
    met = {bits: {need for need in needs if bits & need == need} for bits in set(reached)}
    complete = {number: met[bits] for number, bits in enumerate(reached) if met[bits]}
    inherited: dict[int, set[int]] = {number: set() for number in complete}
    for number, found in complete.items():
        for user in graph.users[number]:
            if number not in graph.users[user]:  # in a cycle, neither comes first
                inherited[user] |= found
    first = {
        number
        for number, found in complete.items()
        if any(need not in inherited[number] or own[number] & need == need for need in found)
    }
    aliases = {user for number in first for user in graph.users[number] if graph.blocks[user].kind == "alias"}
    first |= aliases | {owner for number in first for owner in graph.owners(number)}
    chosen = first | {user for number in first for user in graph.users[number]}
    chosen |= {owner for number in chosen for owner in graph.owners(number)}
    # Methods share `self`, so each may play a part in what its class sets off.
    return chosen | {
        number
        for number, bits in enumerate(reached)
        for owner in graph.owners(number)
        if owner in chosen and any(bits & need & telling for need in complete[owner])
    }
