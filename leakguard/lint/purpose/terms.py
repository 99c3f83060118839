"""Finding the vocabulary's phrases in a text."""

import re
from functools import cache
from math import log2

from leakguard.lint.purpose import vocabulary

Term = tuple[float, str, int]  # its weight, negative if it speaks against; the words; their first line, or 0

_MOST_REPEATS = {1: 1, -1: 1, 2: 1.25}  # no hint for forecasting is enough alone, however often it is said
_TOKEN_TALK = ("token", "word", "lm", "gpt", "perplex", "language", "predict the next")
_START = r"\(\?:([\w|]+)\)(?!\?)|(\w*)(?!\?)"  # a choice of plain words, or the plain letters, perhaps none


@cache
def _phrases() -> dict[int, list[tuple[list[str], str]]]:
    """By weight, each phrase and the ways that it can start. Most are absent from a text, and are never compiled."""
    found: dict[int, list[tuple[list[str], str]]] = {}
    start = re.compile(_START).match
    for side, table in ((1, vocabulary.FORECASTING), (-1, vocabulary.OTHER)):
        for weight, text in table.items():
            phrases = [phrase.strip() for phrase in text.split(",")[:-1]]
            starts = (each for phrase in phrases if (each := start(phrase)))
            found[side * weight] = [((each[1] or each[2]).split("|"), each.string) for each in starts]
    return found


@cache
def _pattern(phrase: str) -> re.Pattern[str]:
    return re.compile(phrase + "(?![a-z])")


def spaced(text: str) -> str:
    """`lookBack_size` as "look back size", line for line."""
    return re.sub(r"[^\w\n]+|_+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", text).lower()


def matches(text: str) -> dict[int, list[re.Match[str]]]:
    """By weight, the phrases in a spaced text, in order. Of two that overlap, the earlier one counts."""
    by_weight, words = {}, " ".join(set(text.split()))
    for weight, phrases in _phrases().items():
        present = (phrase for starts, phrase in phrases if any(map(words.__contains__, starts)))
        found = (match for phrase in present for match in _pattern(phrase).finditer(text))
        kept: list[re.Match[str]] = []
        for match in sorted(found, key=re.Match.start):
            inside_a_word = "a" <= text[match.start() - 1 : match.start()] <= "z"
            if not inside_a_word and match.start() >= (kept[-1].end() if kept else 0):
                kept.append(match)
        by_weight[weight] = kept
    return by_weight


def stem(words: str) -> str:
    """Words with one stem are one piece of evidence. So is all talk of the next token, which translators share."""
    return "token" if any(map(words.__contains__, _TOKEN_TALK)) and "emb" not in words else words[:6]


def terms(text: str, code_lines: int) -> list[Term]:
    text, found = spaced(text), []
    for weight, said in matches(text).items():
        by_stem: dict[str, list[re.Match[str]]] = {}
        for match in said:
            by_stem.setdefault(stem(match[0]), []).append(match)
        for first, *others in by_stem.values():
            line = text.count("\n", 0, first.start()) + 1
            repeats = 1 + log2(1 + len(others)) / 2
            repeats = min(repeats, _MOST_REPEATS.get(weight, repeats))
            found.append((weight * repeats, first[0], line * (line <= code_lines)))
    return found
