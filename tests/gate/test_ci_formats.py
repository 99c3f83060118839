import argparse
import json

import pytest
from markdown_it import MarkdownIt

from leakguard import LeakguardError
from leakguard.cli.output import emit
from leakguard.core.finding import Finding, Span
from leakguard.core.report import Report
from leakguard.render.formats.github import summary

LEAK = Finding(
    "bidirectional-per-step",
    "reads the answer",
    "make it forward-only",
    summary="A bidirectional layer with an output at each step",
    span=Span("models/load.py", None, 12, 5, 12, 30),
    related=(Span("train.ipynb", 3, 4, label="targets are shifted"),),
    identity="Bidirectional(LSTM(8))",
    code="LG101",
)
IN_NOTEBOOK = LEAK._replace(severity="warning", code="LG203", span=Span("a b/é.ipynb", 7, 40, 2, 41, 9), related=())
UNDECIDED = Finding(
    "undecided", "pass --forecasting", severity="warning", status="undecided", span=Span("net.py", None, 8)
)
FAILED = Finding("unreadable", "not JSON", summary="x" * 2000, status="failed", span=Span("./old.ipynb"))
ODD = LEAK._replace(
    message="100% <b>{0}</b> [a](http://b) **c** | d\n\n::error::e\r\x1b[2J\udcff", span=Span("a,b:c\n<i>.py")
)
ALL = (LEAK, LEAK, IN_NOTEBOOK, UNDECIDED, FAILED, ODD)


class Listed(Report):
    def __init__(self, *notices):
        self.listed = list(notices)

    def to_dict(self):
        return {}

    def notices(self):
        return self.listed


def sarif(*notices):
    return json.loads(Listed(*notices).render("sarif"))["runs"][0]


def gitlab(*notices):
    return json.loads(Listed(*notices).render("gitlab"))


@pytest.mark.parametrize("notices", [(), ALL])
def test_sarif_follows_its_schema(notices, sarif_validator):
    assert list(sarif_validator.iter_errors(json.loads(Listed(*notices).render("sarif")))) == []


def test_sarif_places_a_finding_and_tells_its_story():
    (result,) = sarif(LEAK)["results"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "models/load.py"},
        "region": {"startLine": 12, "startColumn": 5, "endLine": 12, "endColumn": 30},
    }
    assert result["message"]["text"].splitlines() == [
        "reads the answer",
        "train.ipynb, cell 3, line 4: targets are shifted",
        "help: make it forward-only",
    ]
    assert result["relatedLocations"][0]["message"] == {"text": "targets are shifted"}


def test_sarif_keeps_to_what_github_accepts():
    run = sarif(*ALL)
    rules = run["tool"]["driver"]["rules"]
    assert [rules[result["ruleIndex"]]["id"] for result in run["results"]] == [notice.rule for notice in ALL]
    assert all(0 < len(rule[key]["text"]) <= 1024 for rule in rules for key in ("shortDescription", "help"))
    assert all(result["locations"] for result in run["results"])


def test_sarif_text_makes_no_link_or_placeholder():
    assert r"<b>{{0}}</b> \[a\](http://b)" in sarif(ODD)["results"][0]["message"]["text"]


def test_a_notebook_is_placed_at_its_top_and_names_the_cell():
    (result,) = sarif(IN_NOTEBOOK)["results"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20b/%C3%A9.ipynb"},
        "region": {"startLine": 1, "startColumn": 1},
    }
    assert result["message"]["text"].startswith("cell 7, line 40: ")


def test_gitlab_lists_every_kind_of_notice():
    issues = gitlab(LEAK, UNDECIDED, FAILED)
    assert [(i["check_name"], i["severity"], i["location"]) for i in issues] == [
        ("LG101", "major", {"path": "models/load.py", "lines": {"begin": 12}}),
        ("undecided", "minor", {"path": "net.py", "lines": {"begin": 8}}),
        ("unreadable", "major", {"path": "old.ipynb", "lines": {"begin": 1}}),
    ]
    assert issues[1]["description"] == "undecided: pass --forecasting"


def test_fingerprints_differ_and_survive_moved_lines():
    assert len({issue["fingerprint"] for issue in gitlab(*ALL)}) == len(ALL)
    moved = LEAK._replace(span=LEAK.span._replace(line=90, end_line=90))
    assert gitlab(moved)[0]["fingerprint"] == gitlab(LEAK)[0]["fingerprint"]


@pytest.mark.parametrize("variable", ["GITHUB_WORKSPACE", "CI_PROJECT_DIR"])
def test_paths_start_at_the_checkout(variable, tmp_path, monkeypatch):
    (tmp_path / "team").mkdir()
    monkeypatch.chdir(tmp_path / "team")
    monkeypatch.setenv(variable, str(tmp_path))
    assert gitlab(LEAK)[0]["location"]["path"] == "team/models/load.py"


def test_annotations_and_their_total():
    lines = Listed(LEAK, UNDECIDED, FAILED).render("github").splitlines()
    assert lines[0] == (
        "::error title=leakguard LG101,file=models/load.py,line=12,endLine=12,col=5,endColumn=30::"
        "models/load.py:12: LG101 reads the answer%0A"
        "train.ipynb, cell 3, line 4: targets are shifted%0Ahelp: make it forward-only"
    )
    assert lines[1].startswith("::warning title=leakguard undecided,file=net.py,line=8,endLine=8,")
    assert lines[3] == "leakguard failed: 1 error, 1 undecided, 1 not run"
    assert Listed().render("github") == "leakguard passed: nothing found\n"
    assert "11 errors (GitHub annotates 10" in Listed(*[LEAK] * 11).render("github")


def test_a_span_of_several_lines_has_no_columns():
    text = Listed(LEAK._replace(span=Span("a.py", None, 3, 9, 5, 2))).render("github")
    assert text.startswith("::error title=leakguard LG101,file=a.py,line=3,endLine=5::")


def test_users_text_cannot_start_a_workflow_command():
    annotation, _ = Listed(ODD).render("github").splitlines()
    assert "file=a%2Cb%3Ac\\n<i>.py," in annotation
    assert "100%25" in annotation
    assert annotation.isprintable()


def test_users_text_stays_text_in_the_summary():
    page = MarkdownIt("commonmark").render(summary(Listed(ODD)))
    assert "&lt;b&gt;{0}&lt;/b&gt; [a](http://b) **c** | d" in page
    assert not any(markup in page for markup in ("<b>", "<i>", "<a ", "<strong>"))


def test_a_long_summary_fits_the_limit_and_counts_the_rest():
    text = summary(Listed(*[LEAK] * 9000))
    assert len(text.encode()) < 2**20
    assert f"The log has {9000 - text.count('<code>'):,} more." in text


def test_summary_is_appended_for_the_github_format_only(tmp_path, monkeypatch):
    path = tmp_path / "summary.md"
    path.write_text("earlier")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(path))
    for style in ("sarif", "github"):
        assert emit(Listed(UNDECIDED), argparse.Namespace(format=style, output=None, fail_on=None)) == 3
    assert path.read_text().startswith("earlier\n### leakguard could not decide\n\n1 undecided.")
    assert path.read_text().count("###") == 1
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path))
    with pytest.raises(LeakguardError, match="cannot write the job summary"):
        emit(Listed(), argparse.Namespace(format="github", output=None, fail_on=None))
