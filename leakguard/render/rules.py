"""The rules' own text, for `leakguard rule` and the manual."""

import json
from collections.abc import Sequence

from leakguard.lint.rule import Rule


def _default(rule: Rule) -> str:
    return rule.severity if rule.default else "off"


def listed(rules: Sequence[Rule]) -> str:
    width = max(len(rule.name) for rule in rules)
    rows = [f"{rule.code}  {rule.name:{width}}  {_default(rule):7}  {rule.summary}" for rule in rules]
    return "\n".join([*rows, "", "`leakguard rule CODE` explains one, with examples.", ""])


def explained(rule: Rule) -> str:
    return f"## {rule.code} {rule.name}\n\nDefault: {_default(rule)}. {rule.text.strip()}\n"


def manual(rules: Sequence[Rule]) -> str:
    rows = [f"| [{r.code}](#{r.code.lower()}-{r.name}) | {r.name} | {_default(r)} | {r.summary} |" for r in rules]
    head = ["# Rules", "", "`leakguard rule --all` writes this page.", ""]
    table = ["| code | name | default | finds |", "| --- | --- | --- | --- |", *rows, ""]
    return "\n".join([*head, *table, *map(explained, rules)])


def as_json(rules: Sequence[Rule]) -> str:
    rows = [
        {"code": r.code, "name": r.name, "default": _default(r), "summary": r.summary, "text": r.text} for r in rules
    ]
    return json.dumps(rows, indent=2) + "\n"
