"""Accepted findings, keyed on path, rule and source, never on line numbers."""

import json
import os
from collections import Counter

from leakguard.core.errors import LeakguardError
from leakguard.core.files import shown, write_atomically
from leakguard.core.finding import Finding
from leakguard.lint.result import CheckReport, Gone
from leakguard.lint.rule import selected
from leakguard.lint.selection import Survey

FORMAT = 1
MAX_BYTES = 100 * 2**20
_FIELDS = {"path": str, "code": str, "source": str, "count": int}


class Baseline:
    def __init__(self, path: str, survey: Survey, must_exist: bool) -> None:
        self.path = path
        self.folder = os.path.dirname(os.path.abspath(path))
        self.survey = survey
        self.entries: Counter[Gone] = Counter()
        if os.path.exists(path):
            self._read()
        elif must_exist:
            raise LeakguardError(f"there is no baseline {shown(path)}; make one with --write-baseline {shown(path)}")

    def _read(self) -> None:
        name = shown(self.path)
        try:
            if os.path.getsize(self.path) > MAX_BYTES:
                raise ValueError(f"it is over the limit of {MAX_BYTES >> 20} MB")
            with open(self.path, "rb") as file:
                document = json.loads(file.read())
            version, entries = document["leakguard-baseline"], document["findings"]
            if type(version) is int and version > FORMAT:
                raise LeakguardError(
                    f"{name} is a baseline of format {version}, from a later leakguard; upgrade leakguard"
                )
            if version != FORMAT or not isinstance(entries, list):
                raise ValueError("its format is not known")
            for entry in entries:
                if any(type(entry[key]) is not kind for key, kind in _FIELDS.items()) or "\0" in entry["path"]:
                    raise ValueError("an entry is malformed")
                self.entries[Gone(entry["path"], entry["code"], entry["source"])] += max(entry["count"], 0)
        except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise LeakguardError(
                f"{name} is not a leakguard baseline ({cause}); restore it, or remove it and use --write-baseline"
            ) from error

    def _key(self, finding: Finding) -> Gone:
        path = os.path.relpath(finding.span.path, self.folder).replace(os.sep, "/")
        return Gone(path, finding.rule, finding.identity)

    def _in_sight(self, report: CheckReport) -> set[Gone]:
        """The entries that this run would have found, if they were still there."""
        unread = {os.path.abspath(problem.path) for problem in report.unreadable}
        folders = tuple(os.path.join(path, "") for path in self.survey.paths)
        seen = set()
        for entry in self.entries:
            path = os.path.normpath(os.path.join(self.folder, entry.path))
            if (settings := self.survey.checked.get(path)) and path not in unread:
                codes = selected(settings)
                if entry.code in codes or (entry.code == "undecided" and codes & {"LG101", "LG102"}):
                    seen.add(entry)
            elif path.startswith(folders) and not os.path.exists(path):
                seen.add(entry)
        return seen

    def write(self, report: CheckReport) -> None:
        """Accept what was found, and keep the entries of the files and rules that this run did not look at."""
        in_sight = self._in_sight(report)
        kept = Counter({entry: count for entry, count in self.entries.items() if entry not in in_sight})
        self.entries = kept | Counter(map(self._key, report.findings + report.undecided))
        rows = [
            json.dumps({**entry._asdict(), "count": n}, ensure_ascii=False) for entry, n in sorted(self.entries.items())
        ]
        listed = ",".join(f"\n    {row}" for row in rows)
        text = f'{{\n  "leakguard-baseline": {FORMAT},\n  "findings": [{listed}\n  ]\n}}\n'
        write_atomically(self.path, text.encode(errors="backslashreplace"))

    def apply(self, report: CheckReport) -> None:
        left = self.entries.copy()
        for findings in (report.findings, report.undecided):
            new = []
            for finding in findings:
                if left[key := self._key(finding)] > 0:
                    left[key] -= 1
                    report.accepted += 1
                elif key in self.entries:
                    new.append(finding._replace(message=f"{finding.message} (one more copy than the baseline accepts)"))
                else:
                    new.append(finding)
            findings[:] = new
        gone = sorted(entry for entry in self._in_sight(report) if left[entry] > 0)
        report.gone = [entry._replace(path=shown(os.path.join(self.folder, entry.path))) for entry in gone]
