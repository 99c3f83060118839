"""SARIF 2.1.0, as GitHub code scanning takes it."""

import json
import os
import re
from typing import Any
from urllib.parse import quote

from leakguard import __version__
from leakguard.core.finding import Finding, Span
from leakguard.core.report import Report
from leakguard.render.ci import fingerprinted, in_repository, place, story
from leakguard.render.terminal import plain

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LONGEST_DESCRIPTION = 1024


def render(report: Report) -> str:
    """What was left undecided or could not be run is a result too, since few viewers show tool notifications."""
    notices = report.notices()
    rules = {notice.rule: _rule(notice) for notice in notices}
    order = {rule: index for index, rule in enumerate(rules)}
    run = {
        "tool": {"driver": {"name": "leakguard", "version": __version__, "rules": list(rules.values())}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(notice, order[notice.rule], digest) for notice, digest in fingerprinted(notices)],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(notice: Finding) -> dict[str, Any]:
    description = {"text": _literal(plain(notice.summary or notice.rule))[:_LONGEST_DESCRIPTION]}
    return {
        "id": notice.rule,
        "shortDescription": description,
        "fullDescription": description,
        "help": description,
        "defaultConfiguration": {"level": notice.severity},
    }


def _result(notice: Finding, index: int, digest: str) -> dict[str, Any]:
    return {
        "ruleId": notice.rule,
        "ruleIndex": index,
        "level": notice.severity,
        "message": {"text": _literal("\n".join(story(notice)))},
        "locations": [_location(notice.span)],
        "relatedLocations": [
            {"id": number, **_location(span), "message": {"text": _literal(plain(span.label) or place(span))}}
            for number, span in enumerate(notice.related, 1)
        ],
        # GitHub reads only the line hash, and would compute the same one for every cell of a notebook.
        "partialFingerprints": {"leakguard/v1": digest}
        | ({"primaryLocationLineHash": f"{digest[:16]}:1"} if notice.span.cell else {}),
    }


def _location(span: Span) -> dict[str, Any]:
    span = in_repository(span)
    region = {"startLine": span.line, "startColumn": span.column}
    if (span.end_line, span.end_column) > (span.line, span.column):
        region |= {"endLine": span.end_line, "endColumn": max(span.end_column, 1)}
    return {"physicalLocation": {"artifactLocation": {"uri": quote(os.fsencode(span.path))}, "region": region}}


def _literal(text: str) -> str:
    """Even in plain text, SARIF reads `{0}` as a placeholder and `[a](b)` as a link."""
    text = text.replace("{", "{{").replace("}", "}}")
    return re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text
