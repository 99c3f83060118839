import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import leakguard

HEAD = "# A forecaster.\nfrom torch import nn\n"
OLD = "a = nn.LSTM(1, 8, bidirectional=True)\n"
OTHER = "b = nn.GRU(1, 8, bidirectional=True)\n"
FORMAT_1 = """\
{
  "leakguard-baseline": 1,
  "findings": [
    {"path": "a.py", "code": "LG102", "source": "nn.LSTM(1, 8, bidirectional=True)", "count": 1},
    {"path": "sub/b.ipynb", "code": "LG102", "source": "nn.GRU(1, 8, bidirectional=True)", "count": 1}
  ]
}
"""


@pytest.fixture
def root(project):
    return project({"a.py": HEAD + OLD, "sub/b.ipynb": [HEAD, "x = 1", OTHER], "base.json": FORMAT_1})


def check(paths="."):
    return leakguard.check(paths, baseline="base.json")


def test_format_1_is_read_and_written(root, command):
    assert (check().exit_code, check().accepted) == (0, 2)
    assert command("check", "--write-baseline", "new.json")[0] == 0
    assert (root / "new.json").read_text() == FORMAT_1


def test_it_survives_moves_reformatting_and_reordered_cells(root, project):
    moved = HEAD + "\ndef build():\n    return nn.LSTM(\n        1, 8,  # units\n        bidirectional = True,\n    )\n"
    project({"a.py": moved, "sub/b.ipynb": ["md: new", HEAD, OTHER, "x = 1"]})
    assert (check().exit_code, check().gone) == (0, [])


@pytest.mark.parametrize("added", [OLD, OTHER])
def test_a_new_finding_or_a_second_copy_fails(root, project, added):
    project({"a.py": HEAD + OLD + added})
    assert [finding.span.line for finding in check().findings] == [4]


def test_entries_that_are_gone_are_reported_only_where_the_run_looked(root, project, command):
    project({"a.py": HEAD})
    assert [entry.path for entry in check().gone] == ["a.py"]
    assert check("sub").gone == []
    (root / "sub/b.ipynb").unlink()
    code, out, _ = command("check", "--baseline", "base.json")
    assert code == 0
    assert "gone: sub/b.ipynb: LG102" in out


@pytest.mark.parametrize("options", [{"paths": "a.py"}, {"select": "LG3"}, {"exclude": "sub"}])
def test_writing_from_a_part_keeps_the_rest(root, options):
    leakguard.check(**options, write_baseline="base.json")
    assert (root / "base.json").read_text() == FORMAT_1


def test_an_unreadable_file_keeps_its_entries_and_still_fails(root, project):
    project({"sub/b.ipynb": b"{"})
    assert leakguard.check(write_baseline="base.json").exit_code == 2
    assert (root / "base.json").read_text() == FORMAT_1


def test_paths_are_relative_to_the_baseline_and_it_can_be_a_setting(root, project, monkeypatch):
    project({"pyproject.toml": '[tool.leakguard]\nbaseline = "base.json"'})
    monkeypatch.chdir(root / "sub")
    assert leakguard.check().accepted == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [(FORMAT_1[:60], "is not a leakguard baseline"), (FORMAT_1.replace(": 1,", ": 2,"), "upgrade"), ("{}", "lacks")],
)
@pytest.mark.parametrize("option", ["--baseline", "--write-baseline"])
def test_a_bad_baseline_is_an_error_and_is_left_alone(root, project, command, content, message, option):
    project({"base.json": content})
    code, _, errors = command("check", option, "base.json")
    assert (code, (root / "base.json").read_text()) == (2, content)
    assert message in errors


def test_a_missing_baseline_is_an_error(root, command):
    assert "--write-baseline none.json" in command("check", "--baseline", "none.json")[2]


ANY = st.none() | st.integers() | st.text(max_size=4) | st.just([])
ENTRIES = st.lists(ANY | st.fixed_dictionaries(dict.fromkeys(["path", "code", "source", "count"], ANY)), max_size=2)


@settings(max_examples=100, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(ANY | ENTRIES)
def test_no_other_content_accepts_a_finding(root, project, command, entries):
    project({"base.json": json.dumps({"leakguard-baseline": 1, "findings": entries})})
    code, _, errors = command("check", "--baseline", "base.json")
    assert code in (1, 2)
    assert "a fault inside" not in errors
