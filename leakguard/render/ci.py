"""What SARIF, GitHub and GitLab all need of a notice: a place in the repository, a whole message, a fingerprint."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from leakguard.core.finding import Finding, Span
from leakguard.render.terminal import plain


def in_repository(span: Span) -> Span:
    """The span as a CI service counts: from the root of the checkout, and by lines of the file.

    A notebook's lines count within a cell, so its span is the top of the file, and `story` names the cell.
    """
    path = os.path.normpath(span.path)
    root = os.environ.get("GITHUB_WORKSPACE") or os.environ.get("CI_PROJECT_DIR")
    if root and (full := Path(os.path.abspath(path))).is_relative_to(root := os.path.realpath(root)):
        path = str(full.relative_to(root))
    path = path.replace(os.sep, "/")
    if span.cell is not None:
        return Span(path, label=span.label)
    start = (max(span.line, 1), max(span.column, 1))
    return Span(path, None, *start, *max(start, (span.end_line, span.end_column)), span.label)


def place(span: Span) -> str:
    return plain(span.path) + (f":{span.line}" if span.cell is None else f", cell {span.cell}, line {span.line}")


def story(notice: Finding) -> list[str]:
    """The message, the related places and the help, as lines that are safe to print."""
    cell = "" if notice.span.cell is None else f"cell {notice.span.cell}, line {notice.span.line}: "
    lines = [
        cell + (notice.message or notice.summary or notice.rule),
        *(f"{place(span)}: {span.label}" for span in notice.related),
        *([f"help: {notice.help}"] if notice.help else []),
    ]
    return [plain(line) for line in lines]


def fingerprinted(notices: Iterable[Finding]) -> Iterator[tuple[Finding, str]]:
    """Each notice with a digest that is its alone and survives moved lines."""
    seen: Counter[tuple[str, str, str]] = Counter()
    for notice in notices:
        key = (notice.rule, in_repository(notice.span).path, notice.identity)
        seen[key] += 1
        yield notice, hashlib.sha256(json.dumps([*key, seen[key]]).encode()).hexdigest()[:32]
