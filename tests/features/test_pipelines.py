"""Every pipeline of the benchmark gets its verdict, its columns and its lookahead."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

from leakguard import audit_features

CASES = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "pipelines.py"))["CASES"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_blames_the_leaking_columns_and_no_others(case):
    table = case.table()
    report = audit_features(case.function, table, **case.options)
    found = {finding.column: finding.lookahead for finding in report.findings}
    assert found.keys() == case.leaks.keys(), str(report)
    assert all(ahead is ... or found[name] == ahead for name, ahead in case.leaks.items()), str(report)
    assert report.verdict == ("leak" if case.leaks else "clean"), str(report)
    pd.testing.assert_frame_equal(table, case.table())
