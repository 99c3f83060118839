import pytest

from leakguard.core.errors import LeakguardError, require


def test_a_framework_that_cannot_be_imported_is_blamed_and_not_the_model(tmp_path, monkeypatch):
    (tmp_path / "mismatched.py").write_text("raise AttributeError('built for another NumPy')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(LeakguardError, match=r'mismatched is installed, but .* another NumPy; reinstall the "keras"'):
        require("mismatched", "keras")
