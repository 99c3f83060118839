"""Where an uncached `check` spends its processor time, on one core, and the least that it could spend.

python benchmarks/stages.py /tmp/darts/darts
"""

import ast
import gc
import os
import sys
import time
from collections import Counter
from functools import wraps
from unittest.mock import patch

import leakguard
from leakguard.lint import plan, project, run

STAGES = {
    "reading": (project.Source, "__init__"),
    "finding imports": (project, "_imported_names"),
    "outlining": (project, "outline"),
    "choosing what to run": (plan.Plan, "__init__"),
    "parsing": (ast, "parse"),
    "following values": (run, "explore"),
    "rules": (run, "_run"),
}
spent = Counter()


def timed(stage, function):
    """Counts the function's time, less that of the stages inside it."""

    @wraps(function)
    def wrapper(*arguments, **options):
        start = time.process_time() - spent.total()
        try:
            return function(*arguments, **options)
        finally:
            spent[stage] += time.process_time() - spent.total() - start

    return wrapper


def profile(folder):
    runs = []
    for _ in range(5):
        gc.collect()
        spent.clear()
        leakguard.check(folder, no_cache=True)
        runs.append(spent.copy())
    return min(runs, key=Counter.total)


def no_callers(graph, own, reached, needs, telling):
    """Only the definitions that show a whole trigger by themselves. This would lose findings."""
    alone = {number for number, bits in enumerate(own) if any(bits & need == need for need in needs)}
    return alone | {owner for number in alone for owner in graph.owners(number)}


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    gc.disable()
    for stage, (owner, name) in STAGES.items():
        setattr(owner, name, timed(stage, getattr(owner, name)))
    whole = profile(sys.argv[1])
    with patch.object(plan, "_where_signs_meet", no_callers):
        least = profile(sys.argv[1])
    print(f"{'':24}{'as it is':>10}{'no callers':>12}")
    for stage in STAGES:
        print(f"{stage:24}{whole[stage]:8.2f} s{least[stage]:10.2f} s")
    print(f"{'all':24}{whole.total():8.2f} s{least.total():10.2f} s")
