"""Recurrent layers stacked on one another."""

from leakguard.lint.analysis.program import Program
from leakguard.lint.interpreter.values import Value, reach
from leakguard.lint.libraries import layers as facts
from leakguard.lint.libraries.layers import Use, use_of

_BETWEEN = ("Dropout", "BatchNormalization", "LayerNormalization", "Activation", "ReLU", "LeakyReLU", "dropout", "relu")


def stacked(program: Program) -> dict[Use, Use | None]:
    """Each use of a recurrent layer, lower ones first, with the recurrent layer that feeds it."""
    uses = (use_of(value) for value in program.values if value.op == "apply")
    recurrent = {use.result: use for use in uses if use and facts.is_recurrent(use.layer)}
    below = {
        use: (recurrent.get(each) for each in reach(filter(None, (use.input,)), _back)) for use in recurrent.values()
    }
    return {use: next(filter(None, found), None) for use, found in below.items()}


def _back(value: Value) -> list[Value]:
    if value.op == "index" and value.name == "unpacked" and value.base is not None:
        return [value.base]
    return list(value.args[:1]) if value.name in _BETWEEN else []
