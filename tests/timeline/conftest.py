import pytest

from leakguard.timeline.files import read_table


@pytest.fixture
def saved(tmp_path):
    """Reads text as a CSV file."""

    def read(text):
        (tmp_path / "t.csv").write_bytes(text.encode())
        return read_table(tmp_path / "t.csv")

    return read
