"""GitLab's Code Quality report."""

import json

from leakguard.core.report import Report
from leakguard.render.ci import fingerprinted, in_repository, story

_SEVERITIES = {"error": "major", "warning": "minor"}


def render(report: Report) -> str:
    issues = []
    for notice, digest in fingerprinted(report.notices()):
        span = in_repository(notice.span)
        issues.append(
            {
                "description": f"{notice.rule}: {' | '.join(story(notice))}",
                "check_name": notice.rule,
                "fingerprint": digest,
                "severity": _SEVERITIES[notice.severity],
                "location": {"path": span.path, "lines": {"begin": span.line}},
            }
        )
    return json.dumps(issues, indent=2) + "\n"
