"""Each command's real report, in each CI format."""

import json

import numpy as np
import pytest

from leakguard.cli import main

CODE = """\
import numpy as np

def add(frame):
    frame["smooth"] = frame["load"].rolling(5, center=True).mean()
    return frame

def forecast(x):
    return (x + np.concatenate([x[:, 1:], x[:, -1:]], axis=1)) / 2

def model():
    return forecast
"""
COMMANDS = {
    "check": ("check --forecasting always --select LG202", "LG202", 4),
    "audit": ("audit load/steps.py:model --input-shape 24,1", "reads-future", 1),
    "features": ("features load/steps.py:add --data load.csv", "reads-future", 3),
}


@pytest.fixture(params=COMMANDS)
def reported(request, tmp_path, monkeypatch, capsys):
    """The output in a format, and the rule and line that it must name."""
    command, rule, line = COMMANDS[request.param]
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "load").mkdir()
    (tmp_path / "load" / "steps.py").write_text(CODE)
    np.savetxt("load.csv", np.random.default_rng(0).random(100), header="load", comments="")

    def run(style):
        assert main([*command.split(), "--format", style]) == 1
        return capsys.readouterr().out, rule, line

    return run


def test_sarif(reported):
    output, rule, line = reported("sarif")
    (result,) = json.loads(output)["runs"][0]["results"]
    where = result["locations"][0]["physicalLocation"]
    assert (result["ruleId"], result["level"]) == (rule, "error")
    assert (where["artifactLocation"]["uri"], where["region"]["startLine"]) == ("load/steps.py", line)


def test_sarif_follows_its_schema(reported, sarif_validator):
    assert list(sarif_validator.iter_errors(json.loads(reported("sarif")[0]))) == []


def test_github(reported, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    output, rule, line = reported("github")
    annotation, total = output.splitlines()
    assert annotation.startswith(f"::error title=leakguard {rule},file=load/steps.py,line={line},")
    assert total == "leakguard failed: 1 error"
    assert f"<td>{rule}</td><td><code>load/steps.py:{line}</code>" in (tmp_path / "summary.md").read_text()


def test_gitlab(reported):
    output, rule, line = reported("gitlab")
    (issue,) = json.loads(output)
    assert (issue["check_name"], issue["severity"]) == (rule, "major")
    assert issue["location"] == {"path": "load/steps.py", "lines": {"begin": line}}
