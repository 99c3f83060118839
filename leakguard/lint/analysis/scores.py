"""Where a fitted model is scored, and on which inputs."""

from collections.abc import Iterator
from typing import NamedTuple

from leakguard.lint.analysis.estimators import PREDICTS, features_and_labels, is_error, is_metric, is_model_call
from leakguard.lint.analysis.lineage import sources
from leakguard.lint.analysis.program import Program
from leakguard.lint.interpreter.values import Value, options, reach, remembered


class Score(NamedTuple):
    at: Value  # the metric, or the model's own `score` or `evaluate`
    call: Value  # where the model is run
    inputs: Value


@remembered
def scores(program: Program) -> list[Score]:
    found = []
    for call in filter(is_model_call, program.calls(*PREDICTS)):
        if (inputs := features_and_labels(call)[0]) is not None:
            at = call if call.name in ("score", "evaluate") else next(metrics_of(call), None)
            found += [Score(at, call, inputs)] if at else []
    return found


def metrics_of(forecasts: Value) -> Iterator[Value]:
    """The library metrics that take these forecasts, and the differences that a metric by hand starts from."""

    def onward(value: Value) -> Iterator[Value]:
        return (
            u for u in value.users if (value in sources(u) or u.name == "inverse_transform") and not is_model_call(u)
        )

    for value in reach((forecasts,), onward):
        for user in value.users:
            if is_metric(user) or is_error(user):
                yield user


def fit_of(call: Value) -> Value | None:
    """The call that last fitted the model which this call runs."""
    fits = [each.args[0] if each.op == "fitted" else each for each in options(call.base)]
    return fits[0] if len(fits) == 1 and fits[0].is_call("fit") else None
