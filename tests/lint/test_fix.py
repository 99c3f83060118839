import json
import resource
import subprocess
import sys

import pytest

import leakguard
from leakguard.core.files import write_atomically
from leakguard.lint.fixes.rewrite import rewrite

BEFORE = """\
# coding: {encoding}
# Prévision
from keras import Sequential, layers
model = Sequential([
    layers.Bidirectional(layers.LSTM(8,  # é
                                     return_sequences=True), input_shape=(9, 1)),  # kept
    layers.Conv1D(1, 3, padding = 'same'),
])"""
AFTER = """\
# coding: {encoding}
# Prévision
from keras import Sequential, layers
model = Sequential([
    layers.LSTM(8,  # é
                                     return_sequences=True,
                                     input_shape=(9, 1)),  # kept
    layers.Conv1D(1, 3, padding = "causal"),
])"""


@pytest.mark.parametrize(("encoding", "declared"), [("utf-8", "utf-8"), ("utf-8-sig", "utf-8"), ("latin-1", "latin-1")])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_comments_line_endings_encoding_and_mode_are_kept(project, command, encoding, declared, ending):
    before, after = (text.format(encoding=declared).replace("\n", ending).encode(encoding) for text in (BEFORE, AFTER))
    path = project({"a.py": before}) / "a.py"
    path.chmod(0o750)
    code, out, _ = command("check", "--fix")
    assert (code, path.read_bytes(), path.stat().st_mode & 0o777) == (0, after, 0o750)
    assert "Retrain" in out


@pytest.mark.parametrize("style", [{"indent": 1, "ensure_ascii": False}, {"separators": (",", ":")}])
def test_a_notebook_changes_only_in_its_source(project, style):
    def notebook(text):
        source = ("%load_ext autoreload\n" + text).splitlines(keepends=True)
        cell = {"cell_type": "code", "outputs": [{"text": "é", "n": 1.50}], "source": source}
        return json.dumps({"metadata": {"source": "x"}, "cells": [cell]}, **style).encode() + b"\n"

    path = project({"a.ipynb": notebook(BEFORE)}) / "a.ipynb"
    assert len(leakguard.check(fix=True).fixed) == 2
    assert path.read_bytes() == notebook(AFTER)


def test_diff_changes_nothing_and_applies_as_a_patch(project, command):
    path = project({"a.py": BEFORE.format(encoding="utf-8").encode()}) / "a.py"
    code, patch, errors = command("check", "--diff")
    assert (code, path.read_text()) == (1, BEFORE.format(encoding="utf-8"))
    assert "Retrain" in errors
    subprocess.run(["git", "apply"], input=patch.encode(), check=True)
    assert path.read_text() == AFTER.format(encoding="utf-8")


def test_accepted_and_ignored_findings_are_not_fixed(project):
    text = BEFORE.format(encoding="utf-8").replace("'same'),", "'same'),  # leakguard: ignore[LG104] on purpose")
    path = project({"a.py": text.encode()}) / "a.py"
    leakguard.check(write_baseline="base.json")
    assert not leakguard.check(baseline="base.json", fix=True).fixed
    assert path.read_text() == text


@pytest.mark.parametrize("option", [["--fix"], ["--write-baseline", "base.json"]])
def test_a_full_disk_loses_nothing(project, option):
    files = {
        "a.py": BEFORE.format(encoding="utf-8").encode(),
        "base.json": b'{"leakguard-baseline": 1, "findings": []}',
    }
    root = project(files)
    done = subprocess.run(
        [sys.executable, "-B", "-m", "leakguard", "check", *option],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)),
    )
    assert done.returncode == 2
    assert b"cannot write" in done.stderr
    assert {path.name: path.read_bytes() for path in root.iterdir() if path.is_file()} == files


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f()", "f(k=1)"),
        ("f(a, k = 0)", "f(a, k = 1)"),
        ("f(a, **more)", "f(a, **more, k=1)"),
        ("f(\n    a,  # why\n)", "f(\n    a,  # why\n    k=1,\n)"),
        ("f(\n    a, b  # why\n)", "f(\n    a, b, k=1  # why\n)"),
    ],
)
def test_setting_an_argument_keeps_the_layout(before, after):
    assert rewrite(before, "argument", ("k", "1")) == after


def test_unwrapping_keeps_the_wrappers_comments():
    assert rewrite("B(\n    L(8),  # why\n)", "unwrap", ()) == "(  # why\n    L(8)\n)"


def test_ctrl_c_between_two_files_puts_the_first_back(project, command, monkeypatch):
    files = dict.fromkeys(["a.py", "b.py"], BEFORE.format(encoding="utf-8").encode())
    root = project(files)

    def interrupted(path, data):
        if path == "b.py":
            raise KeyboardInterrupt
        write_atomically(path, data)

    monkeypatch.setattr("leakguard.lint.fixes.apply.write_atomically", interrupted)
    assert command("check", "--fix")[0] == 130
    assert {name: (root / name).read_bytes() for name in files} == files
