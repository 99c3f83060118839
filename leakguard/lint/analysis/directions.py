"""Recurrent layers that run from the last step to the first: built so, or made so by hand."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from leakguard.lint.analysis.axes import FLIPS, positions
from leakguard.lint.analysis.heads import Head, head_of, targets_of
from leakguard.lint.analysis.program import Program
from leakguard.lint.interpreter.arithmetic import linear, steps
from leakguard.lint.interpreter.values import Value, constant, members, options, reach, switched_on
from leakguard.lint.libraries import layers as facts
from leakguard.lint.libraries.layers import Use, is_keras, setting
from leakguard.lint.rule import Change, Hit

BUILT = "the model is built here"
_SETTLE_IT = "write the flag as a constant, or `leakguard audit` the trained model and add an ignore comment here"
_NAMED_BIDIRECTIONAL = r"(?i)(?<![a-z])(?:bi|bd)_?(?:lstm|gru|rnn)|bidirectional_?(?:lstm|gru|rnn)"


class Backward(NamedTuple):
    at: Value
    head: Head
    switch: Value | None = None  # the constant that turns it on
    unknown: bool = False  # a flag that is set at run time
    paired: bool = True  # a forward pass runs beside it

    def hit(self, message: str, fix: Sequence[Change] = ()) -> Hit:
        if self.unknown:
            return Hit(self.at, "whether this layer is bidirectional is decided at run time", unknown=_SETTLE_IT)
        model = self.head.model
        model = self.at.frame.receiver if model is not None and model.lib else model
        own_class = model is not None and model.op == "object" and isinstance(model.node, ast.Call) and not model.lib
        story = [*self.head.story, (model if own_class else None, BUILT)]
        return self.head.told(Hit(self.at, message, story, fix, self.switch, self.head.targets is not None))


def _head(program: Program, uses: list[Use]) -> Head:
    heads = [head_of(program, use.result, use.input) for use in uses] or [Head(None, targets_of(program))]
    return max(heads, key=lambda head: head.per_step)


def bidirectional(program: Program) -> Iterator[Backward]:
    for layer in program.calls("Bidirectional", *facts.TF1_BIDIRECTIONAL):
        if is_keras(layer, layer.name):
            yield Backward(layer, _head(program, program.uses_of(layer)), layer.cause)
    for layer in program.calls(*facts.TORCH_RECURRENT):
        if layer.lib == "torch" and (flag := setting(layer, "bidirectional")) is not None:
            switch = switched_on(flag)
            unknown = [each for each in options(flag) if each.op != "const" and not _is_left_open(each)]
            named = re.search(_NAMED_BIDIRECTIONAL, " ".join(_names(layer)))
            if switch or unknown or (named and any(each.op != "const" for each in options(flag))):
                head = _head(program, program.uses_of(layer))
                yield Backward(
                    layer, head, layer.cause if layer.holds(switch) and layer.cause else switch, not (switch or named)
                )


def _is_left_open(flag: Value) -> bool:
    """An option that nothing in sight passes: whoever comes to pass it is checked then."""
    return flag.op == "param" or isinstance(flag.node, ast.arg)


def _names(layer: Value) -> Iterator[str]:
    yield from layer.names
    if (receiver := layer.frame.receiver) is not None:
        yield receiver.name


def reversed_by_hand(program: Program) -> Iterator[Backward]:
    recurrent = [
        use
        for use in program.uses(*facts.TORCH_RECURRENT, *facts.KERAS_RECURRENT, *facts.TF1_RECURRENT)
        if facts.is_recurrent(use.layer)
    ]
    backward: dict[Use, tuple[Value, Value | None]] = {}
    for use in recurrent:
        if switch := switched_on(setting(use.layer, "go_backwards")) if use.layer.lib != "torch" else None:
            backward[use] = use.layer, switch
        elif flip := _flip_before(program, use):
            backward[use] = flip, None
    for use, (at, switch) in backward.items():
        joined = _joins(use.result)
        paired = any(
            other not in backward and joined & _joins(other.result) and _apart(use, other) for other in recurrent
        )
        yield Backward(at, head_of(program, use.result, use.input), switch, paired=paired)
    yield from _backward_loops(program)
    for call in program.calls(""):  # a layer of another library, between two reversals
        flipped_back = any(user.is_call(*FLIPS) for user in call.users)
        is_foreign = (axis := program.axes.get(call)) and axis.guessed and call.base is not None and call.args
        if is_foreign and flipped_back and (flip := _flip_before(program, Use(call, call, call.args[0]))):
            yield Backward(flip, head_of(program, call, call.args[0]))


def _joins(result: Value) -> set[Value]:
    return {
        each
        for each in reach((result,), lambda v: v.users)
        if each.name in ("cat", "concat", "concatenate", "Concatenate", "Add", "add", "stack")
    }


def _apart(use: Use, other: Use) -> bool:
    return other.result not in set(reach((use.result,), lambda v: v.users))


def _flip_before(program: Program, use: Use) -> Value | None:
    """The reversal of time that a layer's input went through since the last recurrent layer, if their number is odd."""
    flips, value = [], use.input
    while value is not None and not (value.base is not None and facts.is_recurrent(value.base)):
        source = value.args[0] if value.op == "apply" and value.args else value.subject
        if source is not None and (axis := program.axes.get(source)):
            if value.is_call(*FLIPS):
                dimensions = value.option(
                    1 if value.name == "reverse_sequence" else 0, "dims", "axis", "axes", "seq_axis", "seq_dim"
                )
                flips += [value] * any(axis.at(constant(each)) for each in members(dimensions))
            elif value.op == "index":
                parts = positions(value.args[0], axis.rank)
                flips += [value] * any(
                    axis.at(n) and part.op == "slice" and constant(part.args[2]) == -1 for n, part in parts
                )
        value = source if source in program.axes and value.op != "input" else None
    return flips[0] if len(flips) % 2 else None


def _backward_loops(program: Program) -> Iterator[Backward]:
    """A cell fed `x[:, t]` while t counts down."""
    stepping: dict[Value, tuple[Value, float]] = {}
    for value, axis in list(program.axes.items()):
        if (
            axis
            and axis.single
            and value.op == "index"
            and value.base
            and (whole := program.axes.get(value.base))
            and not whole.single
        ):
            for n, part in positions(value.args[0], whole.rank):
                if whole.at(n) and (moving := steps(linear(part.args[0] if part.op == "slice" else part))):
                    stepping[value] = value.base, sum(moving.values())
    for value, (source, direction) in stepping.items():
        feeds_a_cell = any(each.op == "apply" for each in reach((value,), lambda v: v.users))
        if direction < 0 and feeds_a_cell:
            paired = any(pace > 0 for _, pace in stepping.values())
            yield Backward(value, head_of(program, value, source), paired=paired)
