"""What the shape of a program says about its purpose, whatever its names."""

from collections.abc import Iterator
from typing import NamedTuple

from leakguard.lint.flow.values import constant
from leakguard.lint.model.arithmetic import sign
from leakguard.lint.model.program import Program
from leakguard.lint.model.windows import LABEL, is_label
from leakguard.lint.source import Place

_REGRESSION_LOSSES = ("mse", "mae", "mean_squared_error", "mean_absolute_error", "huber", "mape")
_LABELLING = ("CRF", "CTCLoss", "ctc_loss", "ctc_batch_cost", "crf_log_likelihood")


class Clue(NamedTuple):
    weight: float  # on the scale of `leakguard.lint.vocabulary`; negative speaks against forecasting
    place: Place
    label: str


def clues(program: Program) -> Iterator[Clue]:
    """At most one clue of each kind in each file."""
    found: dict[tuple[str, str], Clue] = {}
    for clue in _clues(program):
        found.setdefault((clue.place.path, clue.label), clue)
    return iter(found.values())


def _clues(program: Program) -> Iterator[Clue]:
    for window in program.windows:
        if window.kind in ("shifted", "after"):
            # Shifted targets also train a translator's decoder, so words can outweigh them.
            yield Clue(
                3 if window.kind == "shifted" else 4 if is_label(window) else 2,
                window.targets.place,
                LABEL[window.kind],
            )
    for call in program.calls("shift"):
        if sign(call.option(0, "periods", "n")) in (1, -1):
            yield Clue(2, call.place, "rows are shifted in time")
    for call in program.calls("compile"):
        if constant(call.arg(1, "loss")) in _REGRESSION_LOSSES:
            yield Clue(1, call.place, "the loss is a regression's")
    for call in program.calls("MSELoss", "L1Loss", "HuberLoss", "SmoothL1Loss", "mse_loss"):
        yield Clue(1, call.place, "the loss is a regression's")
    for call in program.calls(*_LABELLING):
        yield Clue(-4, call.place, "the head labels a sequence")
