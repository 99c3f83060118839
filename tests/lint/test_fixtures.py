"""Each fixture gives exactly the findings that are marked in it."""

import re
import shutil
from pathlib import Path

import pytest

import leakguard

FIXTURES = Path(__file__).parents[2] / "fixtures"
CASES = sorted(
    path for group in FIXTURES.iterdir() if group.is_dir() for path in group.iterdir() if path.name[0] != "_"
)


@pytest.fixture(params=CASES, ids=lambda path: f"{path.parent.name}/{path.name}")
def case(request, project):
    root = project({})
    if request.param.is_dir():
        shutil.copytree(request.param, root, dirs_exist_ok=True)
    else:
        shutil.copy(request.param, root)
    return root


def marked(root):
    marks = set()
    for path in root.rglob("*.py"):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            words = found[1].split() if (found := re.search("# expect: (.*)", line)) else []
            marks |= {
                (path.relative_to(root).as_posix(), number, code, "fix" in words) for code in words if code != "fix"
            }
    return marks


def found(paths="."):
    report = leakguard.check(paths, select="ALL", no_cache=True)
    assert not report.unreadable
    findings = {(f.span.path, f.span.line, f.code, bool(f.edits)) for f in report.findings}
    return findings | {(f.span.path, f.span.line, "undecided", False) for f in report.undecided}


def test_findings_are_the_marked_ones(case):
    assert found() == marked(case)


def test_a_file_alone_has_the_findings_that_it_has_in_its_project(case):
    together = found()
    for path in case.rglob("*.py"):
        name = path.relative_to(case).as_posix()
        assert {f for f in found(name) if f[0] == name} == {f for f in together if f[0] == name}


def test_fixes_remove_their_findings_and_fixing_twice_changes_nothing(case):
    before = found()
    report = leakguard.check(select="ALL", fix=True, no_cache=True)
    assert len(report.fixed) == sum(fixable for *_, fixable in before)
    assert sorted(code for _, _, code, _ in found()) == sorted(code for _, _, code, fixable in before if not fixable)
    once = {path: path.read_bytes() for path in case.rglob("*.py")}
    assert not leakguard.check(select="ALL", fix=True, no_cache=True).fixed
    assert {path: path.read_bytes() for path in once} == once
