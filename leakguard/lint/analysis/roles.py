"""What a value's rows are used for, whatever they are called: to train, to be watched, or to be scored."""

from collections.abc import Iterator

from leakguard.lint.analysis.estimators import (
    FITS,
    PREDICTS,
    WATCHED,
    features_and_labels,
    is_error,
    is_loss,
    is_metric,
    is_model_call,
)
from leakguard.lint.analysis.lineage import CUTS_PAIRS, is_statistic, sources
from leakguard.lint.interpreter.values import Value, constant, descendants, remembered

PARTS = frozenset(("train", "validation", "test"))


@remembered
def _known() -> dict[Value, frozenset[str]]:
    return {}


def used_as(start: Value) -> frozenset[str]:
    """Any of `PARTS`, and "feature" or "label". Each value of a program is visited once."""
    known, pending = _known(), [(start, False)]
    while pending:
        value, is_ready = pending.pop()
        if is_ready:
            later = (known.get(each, frozenset()) for each in _onward(value))
            known[value] = frozenset(role for user in value.users for role in _roles(value, user)).union(*later)
        elif value not in known:
            known[value] = frozenset()
            pending += [(value, True), *((each, False) for each in _onward(value))]
    return known[start]


def _onward(value: Value) -> Iterator[Value]:
    for user in value.users:
        if user.is_call(*CUTS_PAIRS) and value in user.args:
            position = user.args.index(value)
            yield from (
                half for half in user.users if half.op == "index" and constant(half.args[0], -2) // 2 == position
            )
        elif user.op != "input" and value in sources(user) and not is_model_call(user) and not is_statistic(user):
            yield user


def _roles(value: Value, user: Value) -> Iterator[str]:
    if user.op == "input":
        yield from ("feature", "train" if trains(user) else "test")
    elif is_loss(user) or is_metric(user):
        yield from ["label"] * (len(user.args) > 1 and value in user.args[:2])
    elif is_error(user):
        yield "label"
    elif user.op == "call":
        features, labels = features_and_labels(user)
        yield from ["feature"] * (value is features) + ["label"] * (value is labels)
        if is_model_call(user) and value in (features, labels):
            yield "train" if user.name in FITS else "test" if user.name in PREDICTS else ""
        yield from ["validation"] * any(user.kwargs.get(word) is value for word in WATCHED)


@remembered
def trains(given: Value) -> bool:
    """Whether gradients are taken of what a network makes of this input."""
    stepped = any(frame.function and frame.function.name == "training_step" for frame in given.frame.chain())
    return stepped or any(each.is_call("backward", "gradient", "minimize") for each in descendants(given))


def part_by_use(value: Value) -> frozenset[str]:
    """Training rows are often scored too, and test rows watched."""
    roles = used_as(value)
    return next((frozenset((part,)) for part in ("train", "test", "validation") if part in roles), frozenset())
