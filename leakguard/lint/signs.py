"""Which signs each definition shows in its own text."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from leakguard.lint.outline import Block
from leakguard.lint.rule import Sign


def shown(blocks: Sequence[Block], signs: Sequence[Sign]) -> list[int]:
    """For each block, one bit for each sign."""
    meaning = _meanings(set().union(*(block.words for block in blocks)), signs)
    known, found = set(meaning), []
    for block in blocks:
        bits = absent = 0
        for word in known & block.words:
            for bit, sign in meaning[word]:
                if (bits | absent) & bit or (sign.then and not _is_followed(word.decode(), sign.then, block.code)):
                    continue
                if not sign.near or re.search(sign.near, block.code):
                    bits |= bit
                else:
                    absent |= bit
        found.append(bits)
    return found


def _meanings(vocabulary: set[bytes], signs: Sequence[Sign]) -> dict[bytes, list[tuple[int, Sign]]]:
    """The signs that each word may be."""
    lines = b"\n".join((b"", *vocabulary, b""))
    lowered = lines.lower()
    meaning: dict[bytes, list[tuple[int, Sign]]] = {}
    for number, sign in enumerate(signs):
        words = vocabulary.intersection(listed := sign.words.encode().split())
        for glob in listed if "*" in sign.words else ():
            if b"*" in glob:
                words.update(_matching(glob, lines, lowered if glob == glob.lower() else lines))
        for word in words:
            meaning.setdefault(word, []).append((1 << number, sign))
    return meaning


def _matching(glob: bytes, lines: bytes, searched: bytes) -> Iterator[bytes]:
    """The lines where `searched` matches `*part*`, `part*` or `*part`."""
    part, at = (b"\n" + glob + b"\n").removeprefix(b"\n*").removesuffix(b"*\n"), 0
    while (at := searched.find(part, at)) >= 0:
        start, at = lines.rfind(b"\n", 0, at + 1) + 1, lines.index(b"\n", at + 1)
        yield lines[start:at]


def _is_followed(word: str, pattern: str, code: str) -> bool:
    follows, at = _after_a_word(pattern), 0
    while (at := code.find(word, at) + len(word)) >= len(word):
        if follows(code, at):
            return True
    return False


@cache
def _after_a_word(pattern: str) -> Callable[[str, int], object]:
    return re.compile(rf"(?!\w)(?:{pattern})").match
