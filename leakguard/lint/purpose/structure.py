"""What the shape of a program says about its purpose, whatever its names."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from leakguard.lint.analysis.estimators import FITS
from leakguard.lint.analysis.program import Program
from leakguard.lint.analysis.reach import reads
from leakguard.lint.analysis.splits import row_cut, split_at
from leakguard.lint.analysis.windows import LABEL, is_label
from leakguard.lint.analysis.words import says
from leakguard.lint.interpreter.arithmetic import sign
from leakguard.lint.interpreter.values import constant, descendants, members
from leakguard.lint.workspace.source import Place

_REGRESSION_LOSSES = ("mse", "mae", "mean_squared_error", "mean_absolute_error", "huber", "mape")
CERTAIN = 12  # outweighs what a file's words usually say
_TIMES = frozenset(("date", "time", "datetime", "timestamp", "ds"))
_LABELLING = ("CRF", "CTCLoss", "ctc_loss", "ctc_batch_cost", "crf_log_likelihood")


class Clue(NamedTuple):
    weight: float  # on the scale of `vocabulary`; negative speaks against forecasting
    place: Place
    label: str
    in_time: bool = False  # it shows that the data has an order in time


def clues(program: Program) -> Iterator[Clue]:
    """At most one clue of each kind in each file."""
    found: dict[tuple[str, str], Clue] = {}
    for clue in _clues(program):
        found.setdefault((clue.place.path, clue.label), clue)
    return iter(found.values())


def trains_on_next_steps(program: Program) -> Clue | None:
    found = (window for window in program.windows if window.kind == "shifted")
    return next((Clue(CERTAIN, window.targets.place, LABEL[window.kind], True) for window in found), None)


def _of_tables(program: Program) -> Iterator[Clue]:
    for call in program.calls(*FITS, "backward", "train_test_split", "fit_transform"):
        yield Clue(0, call.place, "a model is fitted")
    for _, _, labels in program.trainings:
        if any(0 < read.ahead < inf for read in reads(labels)):
            yield Clue(CERTAIN, labels.place, "the labels are later values", in_time=True)
    for cut in (value for value in program.values if value.op == "index"):
        in_order = (rows := row_cut(cut)) is not None and (rows.op == "slice" or rows.is_call("arange"))
        if in_order and (split := split_at(cut)) and split.roles == {"test"}:
            yield Clue(1, cut.place, "the last rows are held out")
    for sort in program.calls("sort_values", "sort", "orderBy"):
        if any(says((str(constant(key)),), _TIMES) for key in members(sort.arg(0, "by"))):
            yield Clue(1, sort.place, "rows are sorted by time", in_time=True)
            for cut in descendants(sort):
                is_before = (rows := row_cut(cut)) is not None and rows.name in ("Lt", "LtE")
                if is_before and (split := split_at(cut)) and split.roles == {"train"}:
                    yield Clue(3, cut.place, "the model is trained on the earlier rows", in_time=True)


def _clues(program: Program) -> Iterator[Clue]:
    for window in program.windows:
        if window.kind in ("shifted", "after"):
            # Shifted targets also train a translator's decoder, so words can outweigh them.
            yield Clue(
                3 if window.kind == "shifted" else 4 if is_label(window) else 2,
                window.targets.place,
                LABEL[window.kind],
                is_label(window),
            )
    for call in program.calls("shift"):
        if sign(call.option(0, "periods", "n")) in (1, -1):
            yield Clue(2, call.place, "rows are shifted in time", in_time=True)
    yield from _of_tables(program)
    for call in program.calls("compile"):
        if constant(call.arg(1, "loss")) in _REGRESSION_LOSSES:
            yield Clue(1, call.place, "the loss is a regression's")
    for call in program.calls("MSELoss", "L1Loss", "HuberLoss", "SmoothL1Loss", "mse_loss"):
        yield Clue(1, call.place, "the loss is a regression's")
    for call in program.calls(*_LABELLING):
        yield Clue(-4, call.place, "the head labels a sequence")
