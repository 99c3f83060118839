"""The notebook format: reading cells, and rewriting some without touching another byte."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

_SPACE = re.compile(r"[\s,:]*")


def read_cells(data: bytes) -> list[tuple[int, str, str]]:
    """(number, type, text) for each cell. Raises ValueError, with the reason, for anything but a notebook."""
    if not data:
        raise ValueError("is empty; restore the notebook, or remove it")
    try:
        notebook = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"is not valid JSON ({error}); restore the notebook, or exclude it") from error
    try:
        metadata = notebook.get("metadata") or {}
        language = (metadata.get("kernelspec") or {}).get("language") or (metadata.get("language_info") or {}).get(
            "name"
        )
        if not re.search("python|spark|sage", str(language or "python").lower()):
            return []
        cells = notebook["cells"] if "cells" in notebook else notebook["worksheets"][0]["cells"]
        return [(n, cell["cell_type"], _text(cell)) for n, cell in enumerate(cells, 1)]
    except (AttributeError, LookupError, TypeError) as error:
        raise ValueError("is JSON, but not a notebook with a list of cells; restore it, or exclude it") from error


def _text(cell: dict[str, Any]) -> str:
    source = cell["input"] if "input" in cell else cell["source"]
    return "".join(source).replace("\r\n", "\n").replace("\r", "\n")


def with_cells(document: str, texts: Mapping[int, str]) -> str:
    """The notebook's JSON with new text in the numbered cells."""
    start = document.index("{")
    members = {key: at for key, at, _, _ in _children(document, start)}
    if "cells" not in members:
        sheet = next(_children(document, members["worksheets"]))[1]
        members = {key: at for key, at, _, _ in _children(document, sheet)}
    pieces, done = [], 0
    for number, (_, cell, _, _) in enumerate(_children(document, members["cells"]), 1):
        for key, begin, end, old in _children(document, cell) if number in texts else ():
            if key in ("source", "input"):
                pieces += [document[done:begin], _dumped(texts[number], old, document[begin:end])]
                done = end
    return "".join(pieces) + document[done:]


def _children(document: str, at: int) -> Iterator[tuple[str, int, int, Any]]:
    """(key, start, end, value) for each member of the JSON object or array that opens at `at`."""
    decode, keyed = json.JSONDecoder().raw_decode, document[at] == "{"
    at += 1
    while document[at := _skip(document, at)] not in "]}":
        key, at = decode(document, at) if keyed else ("", at)
        start = _skip(document, at)
        value, at = decode(document, start)
        yield key, start, at, value


def _skip(document: str, at: int) -> int:
    return match.end() if (match := _SPACE.match(document, at)) else at


def _dumped(text: str, old: str | list[str], old_json: str) -> str:
    """The text as JSON, laid out as the old source was."""
    if "\r\n" in "".join(old):
        text = text.replace("\n", "\r\n")
    if isinstance(old, str):
        return json.dumps(text, ensure_ascii=old_json.isascii())
    kept = {value: old_json[start:end] for _, start, end, value in _children(old_json, 0)}
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    opening, closing = old_json[: old_json.index('"')], old_json[old_json.rindex('"') + 1 :]
    dumped = (kept.get(line) or json.dumps(line, ensure_ascii=old_json.isascii()) for line in lines)
    ends = [(start, end) for _, start, end, _ in _children(old_json, 0)]
    between = old_json[ends[0][1] : ends[1][0]] if len(ends) > 1 else "," + opening[1:]
    return opening + between.join(dumped) + closing
