"""Shuffles written by hand, and the splits that follow them."""

from collections.abc import Iterator

from leakguard.lint.analysis.lineage import sources
from leakguard.lint.analysis.splits import split_at
from leakguard.lint.analysis.words import HELD_OUT, TRAIN, says
from leakguard.lint.interpreter.arithmetic import COMPARISONS
from leakguard.lint.interpreter.values import Value, constant, reach

SHUFFLES = ("shuffle", "permutation", "randperm", "sample", "choice", "rand")


def split_after(call: Value) -> Value | None:
    """The split that a random order, or a random pick of rows, decides."""
    if call.name == "sample" and call.base is not None and not ({"frac", "fraction", "n"} & call.kwargs.keys()):
        return None
    if call.name in ("choice", "rand") and call.lib != "numpy":
        return None
    is_a_draw = any(user.name in (*COMPARISONS, "argsort") for user in call.users)
    if (call.name == "rand" and not is_a_draw) or (call.name == "choice" and constant(call.arg(1, "size"), 2) == 1):
        return None
    picks_a_part = call.base is not None and says(call.names[:1], TRAIN | HELD_OUT)
    for value in reach((call,), _reordered):
        for each in (value, *(user for user in value.users if user.op == "call" and value in user.inputs[:3])):
            found = split_at(each)
            if found and (each is not call or picks_a_part) and _holds_out(found.roles, each):
                return each
    return None


def _holds_out(roles: frozenset[str], cut: Value) -> bool:
    """A random subset of the training rows alone is no split."""
    return (
        bool(roles - {"train"})
        or not roles
        or any(user.is_call("drop") or user.name in ("index", "Invert") for user in cut.users)
    )


def _reordered(value: Value) -> Iterator[Value]:
    for user in value.users:
        picks = user.op == "index" and user.base is not value  # positions put the rows that they pick in their order
        if (
            picks
            or user.name == "Subset"
            or (
                value in sources(user)
                and user.op != "store"
                and not user.is_call("sort_index", "sort_values", "sort", "sorted")
            )
        ):
            yield user
