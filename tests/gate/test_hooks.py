import json

import pytest

LEAK = 'def add(frame):\n    frame["smooth"] = frame["load"].rolling(5, center=True).mean()\n    return frame\n'
NETWORK = """\
from torch import nn

class Net(nn.Module):
    def __init__(self, bidirectional=False):
        super().__init__()
        self.rnn = nn.LSTM(1, 8, batch_first=True, bidirectional=bidirectional)
        self.head = nn.LazyLinear(1)

    def forward(self, x):
        return self.head(self.rnn(x)[0])
"""
COMMIT = "git add . && git commit -m Change"


@pytest.fixture
def gated(repository, blocks):
    """A repository with the hook and the settings that the docs show first."""
    files = dict(reversed(list(blocks("gate.md"))))
    for name in (".pre-commit-config.yaml", "pyproject.toml", "features.py"):
        repository.append(name, files[name])
    repository.run(f"leakguard check --write-baseline leakguard-baseline.json && pre-commit install && {COMMIT}")
    return repository


def test_the_hook_installs_no_framework(gated, hook_home):
    (packages,) = hook_home.glob("*/py_env-*/lib/*/site-packages")
    installed = {path.name for path in packages.iterdir()}
    assert {"leakguard", "leakguard_rules"} <= installed
    assert not {"numpy", "pandas", "torch", "keras", "tensorflow"} & installed


def test_a_notebook_is_stopped(gated):
    cells = [{"cell_type": "code", "source": source} for source in ("%matplotlib inline", LEAK)]
    gated.append("my notes/try (2).ipynb", json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}))
    output = gated.run(COMMIT, exits=1)
    assert "LG202" in output
    assert "my notes/try (2).ipynb" in output


def test_excludes_hold_when_file_names_are_passed(gated):
    gated.append("pyproject.toml", 'exclude = ["archive"]\n')
    gated.append("archive/old.py", LEAK)
    assert "Passed" in gated.run(COMMIT)
    gated.append("new.py", LEAK)
    assert "new.py" in gated.run(COMMIT, exits=1)


def test_a_commit_that_switches_a_leak_on_from_another_file_is_stopped(gated):
    gated.append("net.py", NETWORK)
    gated.append("train.py", "from net import Net\n\nmodel = Net()\n")
    gated.run(COMMIT)
    gated.append("train.py", "better = Net(bidirectional=True)\n")
    assert gated.run(COMMIT, exits=1).count("[LG101]") == 1


def test_a_file_that_cannot_be_read_is_stopped(gated):
    gated.append("cut.ipynb", '{"cells": [')
    assert "exit code: 2" in gated.run(COMMIT, exits=1)


def test_the_audit_hook_does_not_pass_with_nothing_to_audit(gated):
    gated.append(".pre-commit-config.yaml", "      - id: leakguard-audit\n")
    assert "[[tool.leakguard.audit]]" in gated.run(COMMIT, exits=1)
