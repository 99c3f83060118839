"""Which files and definitions are worth running: those whose words, and their callees' words, can set a rule off."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_

from leakguard.lint.flow.values import Value
from leakguard.lint.project import Project
from leakguard.lint.rule import Rule

# Comments and docstrings are dropped. Short strings are matched so that a # inside one is no comment.
_PROSE = (
    r'''#[^\n]*+|"""(?:[^"\\]++|\\[\s\S]|"(?!""))*+"""|\'\'\'(?:[^'\\]++|\\[\s\S]|'(?!''))*+\'\'\''''
    r"""|("(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+')"""
)
_TOP_LEVEL = r"\n(?=[^\s)\]}])"
_DEFINES = r"(?:async +)?(?:def|class) +(\w+)"
_SPACES = bytes(c if c > 127 or chr(c).isalnum() or c == 95 else 32 for c in range(256))


def words_in(code: str) -> set[bytes]:
    return set(code.encode(errors="replace").translate(_SPACES).split())


def _blocks(text: str) -> Iterator[tuple[list[bytes], set[bytes]]]:
    """The names that each top-level definition makes, and the words in it. The last block is the rest of the file."""
    code = "".join(filter(None, re.split(_PROSE, text)))
    rest, defines = [], re.compile(_DEFINES).match
    for block in re.split(_TOP_LEVEL, code):
        if found := defines(block):
            yield [found[1].encode()], words_in(block)
        elif not block.startswith(("import ", "from ")):
            rest.append(block)
    for name, alias in re.findall(r"(\w+) +as +(\w+)", code) if " as " in code else ():
        yield [alias.encode()], {name.encode()}
    remainder = "\n".join(rest)
    assigned = re.findall(r"(?m)^[ \t]*+([\w, .]++)(?::[^=\n]*+|\[.*\] *)?=", remainder)
    yield list(words_in(" ".join(assigned))), words_in(remainder)


class Plan:
    """Each group of trigger words is one bit. A name has the bits of every word that its definition leads to."""

    def __init__(self, project: Project, entries: Sequence[str], rules: Sequence[Rule]) -> None:
        groups = list(dict.fromkeys(group for rule in rules for group in rule.triggers))
        self._needs = {sum(1 << groups.index(g) for g in rule.triggers) for rule in rules if rule.triggers}
        blocks = {path: list(_blocks(project.source(path).text)) for path in project.with_imports(entries)}
        self._words = {path: set().union(*(words for _, words in found)) for path, found in blocks.items()}
        self._bits = _trigger_bits(groups, set().union(*self._words.values()))
        self._spread([block for found in blocks.values() for block in found])

    def _spread(self, blocks: Sequence[tuple[list[bytes], set[bytes]]]) -> None:
        defined = {name for names, _ in blocks for name in names}
        users: dict[bytes, list[int]] = {}
        for number, (_, words) in enumerate(blocks):
            for name in words & defined:
                users.setdefault(name, []).append(number)
        reached = [0] * len(blocks)
        pending = [(number, self._of(words)) for number, (_, words) in enumerate(blocks)]
        for number, bits in pending:
            if bits & ~reached[number]:
                reached[number] |= bits
                for name in blocks[number][0]:
                    if bits & ~self._bits.get(name, 0):
                        self._bits[name] = self._bits.get(name, 0) | bits
                        pending += ((user, bits) for user in users.get(name, ()))

    def _of(self, words: set[bytes]) -> int:
        return reduce(or_, map(self._bits.__getitem__, self._bits.keys() & words), 0)

    def _sets_off(self, bits: int) -> bool:
        return any(bits & need == need for need in self._needs)

    def runs(self, path: str) -> bool:
        return self._sets_off(self._of(self._words[path]))

    def explores(self, definition: Value) -> bool:
        """Whether to run a function or class that nothing calls. A method goes with its class."""
        if definition.op == "func" and definition.data.owner is not None:
            return True
        nested = definition.frame.function is not None or definition.node.col_offset > 0
        return nested or self._sets_off(self._bits.get(definition.name.encode(), 0))


def _trigger_bits(groups: Sequence[str], vocabulary: set[bytes]) -> dict[bytes, int]:
    bits: dict[bytes, int] = {}
    lowered = [(word.lower(), word) for word in vocabulary]
    for number, group in enumerate(groups):
        listed = group.encode().split()
        found = vocabulary.intersection(listed)
        if parts := [word.strip(b"*") for word in listed if word.startswith(b"*")]:
            holds = re.compile(b"|".join(parts)).search
            found.update(word for lower, word in lowered if holds(lower))
        for word in found:
            bits[word] = bits.get(word, 0) | 1 << number
    return bits
