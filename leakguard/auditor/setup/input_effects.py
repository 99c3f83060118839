"""What a model's further inputs are, told by their effect on its outputs."""

import numpy as np

from leakguard.auditor.arrays import Batch, pick, resized, size
from leakguard.auditor.data import input_roles
from leakguard.auditor.harness.runner import Runner
from leakguard.auditor.harness.unknown_inputs import CHANGES, replacements
from leakguard.core.errors import LeakguardError


def _same(first: Batch, second: Batch) -> bool:
    return all(np.array_equal(first[name], second[name], equal_nan=True) for name in first)


def is_ignored(runner: Runner, windows: Batch, name: str) -> bool:
    """Does no output move, whatever this input holds? A decoder may use the true targets in training only."""
    rng, first = np.random.default_rng(0), runner.run(windows)
    for change in CHANGES:
        other = resized(replacements({name: windows[name]}, 0, change, rng), size(windows))
        try:
            if np.array_equal(other[name], windows[name]) or not _same(first, runner.run(windows | other)):
                return False
        except LeakguardError:
            return False
    return True


def assumed_roles(runner: Runner, pool: Batch) -> list[str]:
    """In words, how the inputs were filled whose names say nothing. Raises if a supposed length is none."""
    roles = {name: role for name, role in runner.model.supplied.items() if not input_roles.supplied_as(name)}
    roles = {name: role for name, role in roles.items() if name not in pool}
    if any(role == "length" and not _is_length(runner, pool, name) for name, role in roles.items()):
        raise LeakguardError("an input is missing")
    if any(role == "state" and runner.model.port(name).shape for name, role in roles.items()):
        raise LeakguardError("an input is missing")  # zeros would run whatever it is
    return [f"your code passes None for '{name}'" for name, role in roles.items() if role == "state"]


def _is_length(runner: Runner, pool: Batch, name: str) -> bool:
    """With half the length, the window's second half must stop mattering."""
    batch, steps = resized(pool, runner.small), pool[runner.main].shape[1]
    changed = batch[runner.main].copy()
    changed[:, steps // 2 :] = pick(batch, np.roll(np.arange(runner.small), 1))[runner.main][:, steps // 2 :]

    def matters(length: int) -> bool:
        given = batch | {name: np.full(runner.small, length)}
        return not _same(runner.run(given), runner.run(given | {runner.main: changed}))

    return matters(steps) and not matters(steps // 2)
