"""Whether a value computed over a whole series ends up in a model's data."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from leakguard.lint.analysis.estimators import FITS, PREDICTS, is_metric, is_model_call, is_transformer
from leakguard.lint.analysis.keys import parts_of, selection
from leakguard.lint.analysis.lineage import columns_read, lineage
from leakguard.lint.analysis.program import Program
from leakguard.lint.analysis.reach import CALENDAR, reads
from leakguard.lint.analysis.splits import split_at
from leakguard.lint.analysis.uses import Uses, uses_of
from leakguard.lint.analysis.windows import in_one_sample
from leakguard.lint.analysis.words import AHEAD, DATE_PARTS, KNOWN_AHEAD, LABELS, says
from leakguard.lint.interpreter.arithmetic import linear, steps
from leakguard.lint.interpreter.values import Node, Value, remembered
from leakguard.lint.tables import listed

_PREPARES = frozenset(
    listed(
        """add feature features preprocess preprocessing prepare indicators engineer engineering clean load dataset
        denoise"""
    )
)
_FORECASTS = frozenset(
    listed("pred preds prediction predictions predicted forecast forecasts result results submission")
)
_ESTIMATOR_METHODS = listed("fit transform fit_transform predict update split")
_DRAWS = listed("plotly_chart plot scatter bar hist imshow lineplot fill_between Scatter line boxplot line_chart")


SAVED = "saved here"


class Destination(NamedTuple):
    at: Value | None
    label: str


def inside_a_window(call: Value) -> bool:
    """Whether the call sees only one window, the past up to a moving point, a model's tensors or its forecasts."""
    if any(frame.function is not None and frame.function.name in ("forward", "call") for frame in call.frame.chain()):
        return True
    if any(v.op in ("input", "batch") or (v.is_call(*PREDICTS) and not is_transformer(v.base)) for v in lineage(call)):
        return True
    for value in in_one_sample(call):
        if value.op == "item" and value.base is not None and value.base.is_call("rolling", "expanding"):
            return True
        if value.op == "index" and (rows := parts_of(value.args[0])[0]).op == "slice" and steps(linear(rows.args[1])):
            return True
    return False


def inside_an_estimator(call: Value) -> bool:
    """Whether the call is in a `fit` or `transform` that nothing calls: its caller decides which rows it gets."""
    methods = (frame.function.name.strip("_") for frame in call.frame.chain() if frame.function and frame.receiver)
    return call.frame.root is not None and any(name in _ESTIMATOR_METHODS for name in methods)


@remembered
def only_serves(program: Program) -> bool:
    """Whether the program predicts, and neither trains nor scores: all its rows are past, and it has no others."""
    predicts = any(program.calls("predict", "predict_proba"))
    trains = any(is_model_call(call) for call in program.calls(*FITS, "evaluate", "score")) or any(
        program.calls("backward", "train")
    )
    return (
        predicts
        and not trains
        and not any(is_metric(value) or (value.op == "index" and split_at(value)) for value in program.values)
    )


@remembered
def _serving(program: Program, name: str) -> set[Node]:
    """The calls of this name that prepare a prediction, in a program that only predicts."""
    calls = program.calls(name) if only_serves(program) else ()
    return {call.node for call in calls if (end := uses_of(call).feature) and end.value.is_call(*PREDICTS)}


def is_known_ahead(program: Program, value: Value) -> bool:
    """Whether the value is made of the calendar, and of columns named as plans that are not the source of a label."""

    def is_planned(name: str) -> bool:
        return name.lower() in DATE_PARTS or (says((name,), KNOWN_AHEAD) and name not in _label_columns(program))

    found = reads(value)
    by_origin = bool(found) and all(CALENDAR in read.columns.names for read in found)
    return by_origin or all(map(is_planned, columns_read(value)))


@remembered
def _label_columns(program: Program) -> set[str]:
    found = (read.columns for _, _, labels in program.trainings for read in reads(labels))
    return {name for columns in found if not columns.inverted for name in columns.names}


@remembered
def _trained_on(program: Program) -> set[Value]:
    """The tables from which a model's features are picked by name."""
    picks = (each for _, features, _ in program.trainings for each in lineage(features) if each.op == "index")
    return {pick.inputs[0] for pick in picks if pick.args[0].op != "const" and selection(pick.args[0])}


def first_names(found: Uses) -> Iterator[str]:
    """The first column or variable that the value is kept in."""
    for carried in found.reached.values():
        if names := carried.columns or carried.value.names[:1]:
            yield from names
            return


def looks_like_a_label(found: Uses) -> bool:
    return found.label is not None or says(first_names(found), LABELS | AHEAD) or says(found.names, LABELS)


def destination(program: Program, call: Value, ahead: float = inf, found: Uses | None = None) -> Destination | None:
    """Where the result of a call on a whole series is used for training or testing."""
    if inside_a_window(call) or is_known_ahead(program, call):
        return None
    if found is None and inside_an_estimator(call):
        return None
    found = found or uses_of(call, ahead)
    if found.feature is not None:
        serves = found.feature.value.is_call(*PREDICTS) and only_serves(program)
        return None if serves else Destination(found.feature.value, "it is among a model's inputs here")
    if found.label is not None:
        return None
    if not _trained_on(program).isdisjoint(found.reached):
        return None  # its table is trained on, without it
    for value in found.reached:
        if split_at(value):
            return Destination(value, "split here, after the future was mixed in")
    if found.saved is not None and not says(first_names(found), _FORECASTS):
        return Destination(found.saved, SAVED)
    if call.node in _serving(program, call.name):
        return None
    column = next((each for each in found.reached.values() if each.value.op == "store" and each.columns), None)
    function = call.frame.function
    if found.returned is not None and (column or (function is not None and says((function.name,), _PREPARES))):
        return Destination(None, "")
    drawn = any(program.calls(*_DRAWS))
    modelled = any(not is_transformer(fit.base) for fit in program.calls(*FITS))
    return Destination(None, "") if column and not drawn and not modelled else None


def feature_destination(program: Program, call: Value, ahead: float = inf) -> Destination | None:
    """As `destination`, for a value that may be a label, and so may look ahead."""
    found = uses_of(call, ahead)
    is_a_horizon = call.name == "shift" and any(steps(linear(amount)) for amount in call.args[:1])  # one for each step
    if (is_a_horizon or looks_like_a_label(found)) and not (found.feature and found.feature.sure):
        return None
    return destination(program, call, ahead, found)
