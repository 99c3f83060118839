"""Each rule's own text: its examples, and the page made from it."""

import re
from pathlib import Path

import pytest

import leakguard
from leakguard.lint.rule import all_rules

each_rule = pytest.mark.parametrize("rule", all_rules(), ids=lambda rule: rule.code)


def examples(rule):
    return re.search(r"Bad:\n\n```python\n(.*?)```\n\nGood:\n\n```python\n(.*?)```", rule.text, re.DOTALL).groups()


@each_rule
def test_the_bad_example_is_found_and_the_good_one_is_not(rule, project):
    bad, good = examples(rule)
    project({"bad.py": bad, "good.py": good})
    report = leakguard.check(extend_select=rule.code, forecasting="always")
    assert [(finding.span.path, finding.code) for finding in report.findings] == [("bad.py", rule.code)]


@each_rule
def test_a_rule_selected_alone_finds_its_example(rule, project):
    project({"bad.py": examples(rule)[0]})
    select = [rule.code] + ["LG101"] * (rule.code == "LG001")  # an ignore is judged only if its rule ran
    assert [finding.code for finding in leakguard.check(select=select, forecasting="always").findings] == [rule.code]


@each_rule
def test_a_promised_fix_is_offered(rule, project):
    project({"bad.py": examples(rule)[0]})
    report = leakguard.check(extend_select=rule.code, forecasting="always", fix=True)
    assert bool(report.fixed) == ("`--fix`" in rule.text)
    assert bool(report.findings) != bool(report.fixed)


def test_the_manual_is_current(command):
    assert command("rule", "--all")[1] == (Path(__file__).parents[2] / "docs" / "rules.md").read_text()


def test_the_list_names_every_rule(command):
    code, out, _ = command("rule")
    assert code == 0
    assert re.findall(r"(?m)^LG\d+", out) == [rule.code for rule in all_rules()]
    assert re.search("LG901 +stack-drops-sequence +off", out)


@pytest.mark.parametrize("name", ["LG102", "lg102", "bidirectional-window"])
def test_one_rule_by_code_or_name(command, name):
    assert "no leak in itself" in command("rule", name)[1]


def test_a_mistyped_rule_names_the_nearest(command):
    code, _, errors = command("rule", "backfil")
    assert code == 2
    assert "did you mean 'backfill'" in errors
