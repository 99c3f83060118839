"""The cache is never wrong, and costs only time when it cannot be used."""

import os
import time

import pytest

import leakguard
from leakguard.lint import review
from leakguard.lint.workspace import cache

NET = "from torch import nn\nfrom flags import BOTH\nforecaster = nn.LSTM(1, 8, bidirectional=BOTH)\n"


def settled():
    time.sleep(2 * cache.FINE_NS / 1e9)


@pytest.fixture
def root(project):
    root = project({"net.py": NET, "flags.py": "BOTH = 1\n"})
    settled()
    assert leakguard.check("net.py").exit_code == 1
    return root


def test_an_unchanged_project_is_not_read_again(root, monkeypatch):
    fresh = leakguard.check("net.py", no_cache=True)
    monkeypatch.setattr(review, "Review", None)
    again = leakguard.check("net.py")
    assert (again.findings, str(again)) == (fresh.findings, str(fresh))


def test_an_edit_to_an_import_shows_even_with_its_old_size_and_time(root):
    before = os.stat(root / "flags.py")
    (root / "flags.py").write_text("BOTH = 0\n")
    os.utime(root / "flags.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    settled()
    assert leakguard.check("net.py").exit_code == 0


def test_a_new_importer_shows(root, project):
    project(
        {"net.py": "from torch import nn\ndef forecaster(both=False):\n    return nn.GRU(1, 8, bidirectional=both)\n"}
    )
    settled()
    assert leakguard.check("net.py").exit_code == 0
    project({"run.py": "import net\nnet.forecaster(True)\n"})
    assert leakguard.check("net.py").exit_code == 1


def test_settings_and_options_show(root, project):
    assert leakguard.check("net.py", ignore="LG102").exit_code == 0
    project({"pyproject.toml": '[tool.leakguard]\nforecasting = "never"'})
    assert leakguard.check("net.py").exit_code == 0


def test_a_changed_leakguard_reads_again(root, monkeypatch):
    monkeypatch.setattr(cache, "_version", lambda: "another")
    monkeypatch.setattr(review, "candidates", lambda *_: [])
    assert leakguard.check("net.py").exit_code == 0


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"LG102", b"LG999")]
)
def test_a_damaged_cache(root, damage):
    (path,) = (root.parent / "cache" / "leakguard").iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [finding.code for finding in leakguard.check("net.py").findings] == ["LG102"]


def test_a_cache_that_cannot_be_written(root, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(root / "net.py"))
    assert leakguard.check("net.py").exit_code == 1
