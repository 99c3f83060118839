"""Assertions for test suites."""

from typing import Any


def assert_causal_features(function: Any, table: Any, **options: Any) -> None:
    """Fail unless `leakguard.audit_features` finds the pipeline clean."""
    __tracebackhide__ = True
    from leakguard.features import audit_features

    report = audit_features(function, table, **options)
    if report.verdict != "clean":
        raise AssertionError(str(report))
