"""Which files and definitions are worth running: those whose words, and their callees' words, can set a rule off.

A script is run if its top level leads to every sign of a trigger. A definition that nothing calls is run if the signs
first come together in it, or in something that it calls directly: callers further up add only time.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

from leakguard.lint.flow.values import Value
from leakguard.lint.outline import Block
from leakguard.lint.project import Project
from leakguard.lint.rule import Rule, Sign


class Plan:
    """Each sign is one bit. A name has the bits of its definition, and of every name that this mentions."""

    def __init__(self, project: Project, entries: Sequence[str], rules: Sequence[Rule]) -> None:
        self._project = project
        signs = list(dict.fromkeys(sign for rule in rules for trigger in rule.triggers for sign in trigger))
        self._rules = [
            (rule, [sum(1 << signs.index(s) for s in trigger) for trigger in rule.triggers]) for rule in rules
        ]
        self._needs = {need for _, needs in self._rules for need in needs}
        self._telling = sum(1 << number for number, sign in enumerate(signs) if not sign.common)
        self._files = {path: project.outline(path).blocks for path in project.with_imports(entries)}
        self._blocks = [(path, block) for path, found in self._files.items() for block in found]
        self._users = self._link()
        self._own = _own_bits([block for _, block in self._blocks], signs)
        self._bits = self._spread()
        self._shown: dict[str, int] = {}
        for (path, _), bits in zip(self._blocks, self._bits, strict=True):
            self._shown[path] = self._shown.get(path, 0) | bits
        self._chosen: dict[str, set[bytes]] = {}
        for path, block in (self._blocks[number] for number in self._choose()):
            if block.kind != "alias":
                self._chosen.setdefault(path, set()).update(block.names)

    def _link(self) -> list[list[int]]:
        """For each block, the blocks that mention it."""
        defined: dict[str, dict[bytes, list[int]]] = {path: {} for path in self._files}
        for number, (path, block) in enumerate(self._blocks):
            for name in block.names:
                defined[path].setdefault(name, []).append(number)
        users: list[list[int]] = [[] for _ in self._blocks]
        visible = {path: self._visible(path, defined) for path in self._files}
        for number, (path, block) in enumerate(self._blocks):
            for used in {each for name in visible[path].keys() & block.words for each in visible[path][name]}:
                users[used] += [number] * (used != number)
        return users

    def _visible(self, path: str, defined: Mapping[str, Mapping[bytes, list[int]]]) -> dict[bytes, list[int]]:
        """For each name that a file mentions, the blocks that it may mean."""
        mentioned: set[bytes] = set().union(*(block.words for block in self._files[path]))
        found = dict(defined[path])
        others = list(self._project.imports(path))
        for other in others:
            for name in (defined[other].keys() & mentioned) - defined[path].keys():
                found[name] = found.get(name, []) + defined[other][name]
            if self._project.outline(other).hands_on or other.endswith("__init__.py"):
                others += (each for each in self._project.imports(other) if each not in others)
        return found

    def _spread(self) -> list[int]:
        reached, pending = [0] * len(self._blocks), [pair for pair in enumerate(self._own) if pair[1]]
        for number, bits in pending:
            if bits & ~reached[number]:
                reached[number] |= bits
                pending += ((user, bits) for user in self._users[number])
        return reached

    def _choose(self) -> set[int]:
        complete = [{need for need in self._needs if bits & need == need} if bits else set() for bits in self._bits]
        inherited: list[set[int]] = [set() for _ in complete]
        for number, needs in enumerate(complete):
            for user in self._users[number] if needs else ():
                if number not in self._users[user]:  # in a cycle, neither comes first
                    inherited[user] |= needs
        first = {
            number
            for number, needs in enumerate(complete)
            if any(need not in inherited[number] or self._own[number] & need == need for need in needs)
        }
        first |= {user for number in first for user in self._users[number] if self._stands_for(user, number)}
        chosen = first | {user for number in first for user in self._users[number]}
        chosen |= {user for number in chosen for user in self._users[number] if self._holds(user, number)}
        for number, (_, block) in enumerate(self._blocks):
            # Methods share `self`, so each may play a part in what its class sets off.
            owners = [user for user in self._users[number] if user in chosen and self._holds(user, number)]
            takes_part = any(self._bits[number] & need & self._telling for owner in owners for need in complete[owner])
            if takes_part or (block.kind == "script" and complete[number]):
                chosen.add(number)
        return chosen

    def _stands_for(self, user: int, used: int) -> bool:
        return self._holds(user, used) or self._blocks[user][1].kind == "alias"

    def _holds(self, owner: int, method: int) -> bool:
        return self._blocks[owner][1].kind == "class" and self._blocks[method][1].kind == "method"

    def rules_for(self, path: str) -> list[Rule]:
        """The rules that running this file could set off."""
        shown = self._shown[path] if path in self._chosen else 0
        return [rule for rule, needs in self._rules if any(shown & need == need for need in needs)]

    def explores(self, definition: Value) -> bool:
        """Whether to run a function, class or method that nothing calls."""
        path, owner = definition.frame.source.path, definition.data.owner if definition.op == "func" else None
        if definition.name == "lambda":
            return "idirectional" in definition.frame.source.segment(definition.place)
        if (owner or definition).node.col_offset:
            return True  # nested in something that ran, where the outline does not look for definitions
        name = f"{owner.name}.{definition.name}" if owner else definition.name
        return name.encode() in self._chosen[path] or name in self._project.outline(path).frameworks


def _own_bits(blocks: Sequence[Block], signs: Sequence[Sign]) -> list[int]:
    vocabulary: set[bytes] = set().union(*(block.words for block in blocks))
    lines = b"\n".join((b"", *vocabulary, b""))
    lowered = lines.lower()
    meaning: dict[bytes, list[tuple[int, Sign]]] = {}
    for number, sign in enumerate(signs):
        for word in sign.words.encode().split():
            for found in (
                _matching(word, lines, lowered if word == word.lower() else lines)
                if b"*" in word
                else vocabulary & {word}
            ):
                meaning.setdefault(found, []).append((1 << number, sign))
    keys, own = set(meaning), []
    for block in blocks:
        bits = failed = 0
        for word in keys & block.words:
            for bit, sign in meaning[word]:
                if (bits | failed) & bit or (sign.then and not _is_followed(word.decode(), sign.then, block.code)):
                    continue
                if not sign.near or re.search(sign.near, block.code):
                    bits |= bit
                else:
                    failed |= bit
        own.append(bits)
    return own


def _is_followed(word: str, pattern: str, code: str) -> bool:
    follows, at = _after_a_word(pattern), 0
    while (at := code.find(word, at) + len(word)) >= len(word):
        if follows(code, at):
            return True
    return False


@cache
def _after_a_word(pattern: str) -> Callable[[str, int], object]:
    return re.compile(rf"(?!\w)(?:{pattern})").match


def _matching(glob: bytes, lines: bytes, lowered: bytes) -> Iterator[bytes]:
    """The lines that match `*part*`, `part*` or `*part`, in any letter case."""
    part, at = (b"\n" + glob + b"\n").removeprefix(b"\n*").removesuffix(b"*\n"), 0
    while (at := lowered.find(part, at)) >= 0:
        start, at = lines.rfind(b"\n", 0, at + 1) + 1, lines.index(b"\n", at + 1)
        yield lines[start:at]
