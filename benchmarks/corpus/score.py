"""Precision and recall of `check` on labelled repositories: python benchmarks/corpus/score.py SET CHECKOUTS"""

import csv
import sys
from collections import Counter, defaultdict
from pathlib import Path

import leakguard

CODES = {
    "bidirectional": "LG101 LG102 LG103", "noncausal-conv": "LG104", "unmasked-attention": "LG105",
    "statistic-over-time": "LG106", "batch-first": "LG107", "future-shift": "LG201", "centered-window": "LG202",
    "backfill": "LG203", "whole-series-filter": "LG204", "forward-join": "LG205", "target-in-window": "LG206",
    "fit-before-split": "LG301", "shuffled-split": "LG302", "window-scaled-with-horizon": "LG303",
    "test-selects-model": "LG304",
}  # fmt: skip
KEY = ("repo", "path", "cell", "line", "kind")


def table(folder, name):
    with open(folder / f"{name}.tsv", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def sites_by_repository(folder):
    others, sites = defaultdict(set), defaultdict(list)
    for row in table(folder, "alt_lines"):
        others[tuple(map(row.get, KEY))].add((row["alt_path"], row["alt_cell"], int(row["alt_line"])))
    for row in table(folder, "labels"):
        if row["note"].startswith("debatable") or "same defect" in row["note"] or "checkpoint" in row["path"]:
            row["label"] = "debatable"
        row["places"] = others[tuple(map(row.get, KEY))] | {(row["path"], row["cell"], int(row["line"]))}
        sites[row["repo"]].append(row)
    return sites


def findings(checkout):
    """Each finding's code, its place, and all the places that it shows."""
    report = leakguard.check(checkout, no_cache=True, isolated=True)

    def place(span, line):
        return Path(span.path).resolve().relative_to(checkout).as_posix(), str(span.cell or ""), line

    for each in report.findings:
        shown = {place(each.span, line) for line in range(each.span.line, each.span.end_line + 1)}
        yield each.code, place(each.span, each.span.line), shown | {place(span, span.line) for span in each.related}


def is_about(site, code, place, shown):
    under_another_name = site["label"] in ("leak", "debatable") and code != "LG102" and place in site["places"]
    return under_another_name or (code in CODES[site["kind"]] and bool(shown & site["places"]))


def main(folder, checkouts):
    sites, count = sites_by_repository(folder), Counter()
    complete = {(row["repo"], row["path"]) for row in table(folder, "files")}
    labelled = " ".join({CODES[site["kind"]] for each in sites.values() for site in each})
    for repo, group in ((row["repo"], row["group"]) for row in table(folder, "repos")):
        found = list(findings(checkouts / repo))
        for code, place, shown in found:
            labels = {site["label"] for site in sites[repo] if is_about(site, code, place, shown)}
            if group != "B" and ("leak" in labels or ("window-only" in labels and code == "LG102")):
                count["right"] += 1
            elif group == "B" or "debatable" not in labels:
                count["wrong"] += group == "B" or bool(labels) or (code in labelled and (repo, place[0]) in complete)
        for site in sites[repo]:
            if site["label"] == "leak" or (site["label"], site["kind"]) == ("window-only", "bidirectional"):
                codes = {each[0] for each in found if is_about(site, *each)}
                count["found" if codes - ({"LG102"} if site["label"] == "leak" else set()) else "missed"] += 1
    print(f"precision {count['right']} of {count['right'] + count['wrong']}")
    print(f"recall {count['found']} of {count['found'] + count['missed']}")


if __name__ == "__main__":
    main(Path(__file__).parent / sys.argv[1], Path(sys.argv[2]).resolve())
