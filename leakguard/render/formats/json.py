"""A report's own JSON."""

import json

from leakguard.core.report import Report


def render(report: Report) -> str:
    return json.dumps(report.to_dict(), indent=2, allow_nan=False) + "\n"
