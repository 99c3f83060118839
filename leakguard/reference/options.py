"""What the reference models of both frameworks agree on."""

from collections.abc import Collection

from leakguard.core.errors import LeakguardError, suggestion

CELLS = ("rnn", "gru", "lstm")
MERGES = ("concat", "sum", "mul", "ave")
CLIP_NORM = 1.0
DROPOUT = 0.2


def check_recurrence(cell: str, depth: int, merge: str) -> None:
    _check_choice("cell", cell, CELLS)
    _check_choice("merge", merge, MERGES)
    if depth < 1:
        raise LeakguardError(f"depth must be 1 or more, not {depth}")


def _check_choice(option: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise LeakguardError(f"{option} cannot be '{value}'; {suggestion(value, choices)}")
