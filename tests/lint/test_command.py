"""`leakguard check`: paths, settings, exit codes and what it prints."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import leakguard
from leakguard.lint.interpreter.explore import explore

NET = """\
from torch import nn


class Net(nn.Module):
    def __init__(self, bidirectional=False):
        super().__init__()
        self.rnn = nn.LSTM(1, 8, batch_first=True, bidirectional=bidirectional)
        self.out = nn.LazyLinear(1)

    def forward(self, x):
        return self.out(self.rnn(x)[0])
"""
TRAIN = "# Forecast the load.\nfrom net import Net\n\nmodel = Net(bidirectional=True)\n"
WINDOW = "from torch import nn\nforecaster = nn.LSTM(1, 8, bidirectional=True)\n"
SHOWN = """\
error[LG101]: this bidirectional layer reads later steps, and each step has an output: it sees the answer
  --> net.py:7:20
   |
 7 |         self.rnn = nn.LSTM(1, 8, batch_first=True, bidirectional=bidirectional)
   |                    ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
...
11 |         return self.out(self.rnn(x)[0])
   |                ------------------------ the model has an output for each step
  ::: train.py:1:1
   |
 1 | # Forecast the load.
   | -------------------- forecasting code: it speaks of 'forecast'
...
 4 | model = Net(bidirectional=True)
   |         ----------------------- the model is built here
   |                           ---- switched on here
   |
help: use a forward-only layer, then retrain (--fix can do this)

Found 1 error in 2 files; 1 fixable with --fix.
"""


def paths(report):
    return [finding.span.path for finding in report.findings]


def test_what_the_user_sees(project, command):
    project({"net.py": NET, "train.py": TRAIN})
    assert command("check") == (1, SHOWN, "")
    assert str(leakguard.check(["."])) == SHOWN


def test_json_has_the_fixed_fields(project, command):
    project({"net.py": NET, "train.py": TRAIN})
    document = json.loads(command("check", "--format", "json")[1])
    expected = {"code": "LG101", "name": "bidirectional-per-step", "severity": "error", "path": "net.py"}
    expected |= {"cell": None, "line": 7, "column": 20, "end_line": 7}
    assert expected.items() <= document["findings"][0].items()
    assert {"path": "train.py", "cell": None, "line": 4, "label": "switched on here"} in document["findings"][0][
        "related"
    ]
    assert (document["undecided"], document["unreadable"]) == ([], [])


@pytest.mark.parametrize("named", [["train.py"], ["net.py"], ["net.py", "train.py", "."]])
def test_a_finding_is_reported_once_from_either_file(project, named):
    project({"net.py": NET, "train.py": TRAIN})
    assert paths(leakguard.check(named)) == ["net.py"]


def test_a_file_that_only_uses_the_model_is_not_blamed(project):
    project({"net.py": NET, "train.py": TRAIN, "other.py": "from net import Net\nmodel = Net()\n"})
    assert leakguard.check("other.py").exit_code == 0


def test_no_evidence_is_undecided_until_the_user_says(project, command):
    project({"a.py": WINDOW.replace("forecaster", "layer")})
    code, out, _ = command("check")
    assert code == 3
    assert "--forecasting always" in out
    assert [command("check", "--forecasting", word)[0] for word in ("always", "never")] == [1, 0]


def test_the_project_speaks_for_a_file_that_does_not(project):
    project({"models/a.py": WINDOW.replace("forecaster", "layer"), "data.py": "# Forecast demand, day ahead.\n"})
    assert paths(leakguard.check("models/a.py")) == ["models/a.py"]


def test_the_readme_speaks_last(project):
    project({"a.py": WINDOW.replace("forecaster", "layer"), "README.md": "# Load forecasting\n"})
    assert leakguard.check().findings[0].related[-1].path == "README.md"
    project({"README.md": "# A speech recogniser\n"})
    assert leakguard.check().exit_code == 0


def test_warnings_fail_unless_the_user_says(project, command):
    project({"a.py": WINDOW})
    assert [command("check", *more)[0] for more in ([], ["--fail-on", "error"], ["--ignore", "LG1"])] == [1, 0, 0]


def test_an_ignored_window_layer_is_still_reported_once_it_leaks(project):
    project({"net.py": NET, "train.py": TRAIN, "pyproject.toml": '[tool.leakguard]\nignore = ["LG102"]'})
    assert [finding.code for finding in leakguard.check().findings] == ["LG101"]
    assert not leakguard.check(select="LG102").findings


def test_an_ignore_comment_may_stand_where_the_flag_is_switched_on(project):
    project({"net.py": NET, "train.py": TRAIN.replace("True)", "True)  # leakguard: ignore[LG101] a baseline")})
    assert leakguard.check().exit_code == 0
    project({"second.py": TRAIN})
    assert paths(leakguard.check()) == ["net.py"]


def test_ignored_and_excluded_files(project):
    files = dict.fromkeys(
        ["a.py", "old/b.py", "build/c.py", "env/d.py", "src/old.py", ".ipynb_checkpoints/e.py"], WINDOW
    )
    settings = '[tool.leakguard]\nexclude = ["old/"]'
    project({**files, ".gitignore": "build/\n", "env/pyvenv.cfg": "", "pyproject.toml": settings})
    assert paths(leakguard.check()) == ["a.py", "src/old.py"]
    assert paths(leakguard.check(["old/b.py", "build/c.py"])) == ["build/c.py"]
    assert paths(leakguard.check(exclude="src/*.py,a.py", isolated=True)) == ["old/b.py"]


def test_each_file_takes_the_nearest_settings(project, monkeypatch):
    root = project(
        {"a.py": WINDOW, "nlp/b.py": WINDOW, "nlp/pyproject.toml": '[tool.leakguard]\nforecasting = "never"'}
    )
    assert paths(leakguard.check()) == ["a.py"]
    monkeypatch.chdir(root / "nlp")
    assert paths(leakguard.check("..")) == ["../a.py"]


@pytest.mark.parametrize(
    ("arguments", "files", "message"),
    [
        (["a.py", "missing.py"], {}, "missing.py: no such file or folder"),
        (["docs"], {"docs/a.md": ""}, "found no .py or .ipynb file"),
        (["model.keras"], {"model.keras": b"PK"}, "use `leakguard audit`"),
        (["--select", "LG10l"], {}, "did you mean 'LG10"),
        (["--ignore", "ALL"], {}, "nothing would be checked"),
        (["--output", "a.py"], {}, "would overwrite a.py"),
        (["--fix", "--diff"], {}, "one at a time"),
        ([], {"pyproject.toml": "[tool.leakguard]\nexlude = []"}, "did you mean 'exclude'"),
        ([], {"pyproject.toml": "[tool.leakguard]\nforecasting = true"}, "forecasting cannot be True"),
        ([], {"pyproject.toml": "[tool.leakguard]\nselect = 'LG101'"}, "must be a list"),
        ([], {"pyproject.toml": "[tool.leakguard"}, "cannot read pyproject.toml"),
    ],
)
def test_bad_input_is_one_clear_message(project, command, arguments, files, message):
    project({"a.py": WINDOW, **files})
    code, out, errors = command("check", *arguments)
    assert (code, out) == (2, "")
    assert message in errors


KEYS = ["select", "ignore", "exclude", "forecasting", "fail-on", "baseline", "audit", "extend-select"]
VALUES = [
    "1",
    '""',
    '"LG1"',
    '["LG1"]',
    '[""]',
    '["["]',
    "[[]]",
    "{}",
    "[{}]",
    "1979-05-27",
    '"\\u0000"',
    '["\\u0000"]',
]


@settings(max_examples=100, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), max_size=3))
def test_no_setting_is_a_fault_inside_leakguard(project, command, table):
    project(
        {"a.py": WINDOW, "pyproject.toml": "[tool.leakguard]\n" + "".join(f"{k} = {v}\n" for k, v in table.items())}
    )
    assert "a fault inside" not in command("check", "--no-cache")[2]


def test_users_text_cannot_steer_the_terminal(project, command):
    project({"a\x1b[2J.py": WINDOW.replace("True)", "True)  # \x1b]0;title\x07 \u202e")})
    out = command("check")[1]
    assert "a\\x1b[2J.py" in out
    assert not {"\x1b", "\x07", "\u202e"} & set(out)


def test_a_fault_inside_exits_2(project, command, monkeypatch):
    project({"a.py": WINDOW})
    monkeypatch.delenv("LEAKGUARD_TRACEBACK", raising=False)
    monkeypatch.setattr("leakguard.lint.review.candidates", None)
    code, _, errors = command("check")
    assert code == 2
    assert "Traceback" not in errors


def test_a_fault_in_one_file_exits_2_and_hides_no_other(project, command, monkeypatch):
    def failing(modules, path, is_test):
        return explore(modules, path) if path.endswith("a.py") else 1 / 0

    project({"a.py": WINDOW, "b.py": WINDOW})
    monkeypatch.setattr("leakguard.lint.run.explore", failing)
    code, out, _ = command("check", "--format", "json")
    assert code == 2
    assert [[entry["path"] for entry in json.loads(out)[key]] for key in ("findings", "unreadable")] == [
        ["a.py"],
        ["b.py"],
    ]


def test_an_importer_that_cannot_be_followed_is_reported(project):
    project({"a.py": WINDOW, "b.py": "import a\na.model" + ".fit()" * 600})
    assert [(each.path, "too deeply" in each.reason) for each in leakguard.check("a.py").unreadable] == [("b.py", True)]


def test_many_files_on_several_cores_give_the_same_report(project):
    project({f"m{n}.py": WINDOW for n in range(40)} | {"broken.py": WINDOW + "#" * 5000 + "\n("})
    done = subprocess.run([sys.executable, "-m", "leakguard", "check", "--no-cache"], capture_output=True, text=True)
    with ThreadPoolExecutor(1) as pool:  # a process with threads does not fork
        assert done.stdout == str(pool.submit(leakguard.check, no_cache=True).result())
    assert "Found 40 warnings in 41 files; 1 unreadable" in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("redirect", ["2>&-", "2>/dev/full"])
@pytest.mark.parametrize(("path", "code"), [("a.py", 0), ("missing.py", 2)])
def test_the_exit_code_holds_without_standard_error(project, redirect, path, code):
    project({"a.py": "x = 1"})
    assert subprocess.run(["sh", "-c", f'"$0" -m leakguard check {path} {redirect}', sys.executable]).returncode == code


def test_a_closed_pipe_does_not_pass(project):
    project({"a.py": "x = 1\n"})
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "leakguard", "check"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (2, b"")


def test_check_imports_no_heavy_library(project):
    project({"net.py": NET, "train.py": TRAIN})
    code = "import sys, leakguard; assert leakguard.check().findings; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "torch", "keras", "libcst", "pandas"} & set(loaded)
