import json
import textwrap

import pytest

from leakguard.cli import main


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes files into an empty repository, which is the working directory."""
    root = tmp_path / "project"
    (root / ".git").mkdir(parents=True)
    monkeypatch.chdir(root)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def write(files):
        for name, content in files.items():
            path = root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, list):
                content = _notebook(content)
            path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return root

    return write


def _notebook(cells):
    """A cell that starts with "md:" is Markdown."""
    made = [
        {"cell_type": "markdown" if text.startswith("md:") else "code", "source": text.splitlines(keepends=True)}
        for text in cells
    ]
    return json.dumps({"cells": made, "metadata": {}, "nbformat": 4}, indent=1, ensure_ascii=False).encode()


@pytest.fixture
def command(capsys):
    """Runs the command line, and returns its exit code, output and errors."""

    def run(*arguments):
        return (main(arguments), *capsys.readouterr())

    return run
