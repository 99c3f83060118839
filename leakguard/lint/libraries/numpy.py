"""NumPy's functions."""

from itertools import islice

from leakguard.lint.interpreter.arithmetic import estimate, sign
from leakguard.lint.interpreter.values import Value, constant, constants, members, reach
from leakguard.lint.libraries.effect import Effect, Table, always, is_across, rows

_GAP_TESTS = ("isnan", "isfinite", "isna", "isnull", "notna", "notnull", "dropna")
_FILLERS = ("full", "zeros", "ones")


def fills_gaps(points: Value | None) -> bool:
    """Whether an interpolation starts from the points that are not missing; otherwise it rescales or looks up."""
    known = reach(filter(None, (points,)), lambda value: () if value.name in _GAP_TESTS else value.inputs)
    return any(each.is_call(*_GAP_TESTS) or each.name == "Invert" for each in islice(known, 20))


def convolution(call: Value) -> Effect | None:
    return Effect("filter", name=f'{call.name}(mode="same")') if "same" in constants(call.arg(2, "mode")) else None


def inverse_transform(call: Value) -> Effect | None:
    """A spectrum that was changed and turned back. In a function that nothing calls, it is just a tool."""
    return Effect("filter") if call.frame.root is None else None


def padded_slice(call: Value) -> tuple[Value, float] | None:
    """The series and its lead in `append(series[k:], padding)`, or its lag in `append(padding, series[:-k])`."""
    parts = call.args if call.name == "append" else members(call.arg(0))
    if len(parts) != 2 or is_across(call):
        return None
    for end, (cut, padding) in enumerate((parts, parts[::-1])):
        key = cut.args[0] if cut.op == "index" else cut
        if cut.base is not None and key.op == "slice" and _is_padding(padding):
            bound, other = key.args[end], key.args[1 - end]
            if constant(other, 0) is None and sign(bound) == (1, -1)[end]:
                return cut.base, estimate(bound, 1)
    return None


def _is_padding(value: Value) -> bool:
    return all(each.op in ("const", "ref") or each.is_call(*_FILLERS) for each in members(value))


def _joined(call: Value) -> Effect | None:
    return Effect("shift", found[1]) if (found := padded_slice(call)) else None


FUNCTIONS: Table = {
    "roll": lambda call: Effect("shift", 0 if is_across(call) else -rows(call.arg(1, "shift"))),
    "gradient": always("filter", 1),
    "cumsum": always("window", 0),
    "interp": lambda call: Effect("fill") if fills_gaps(call.arg(1, "xp")) else None,
    **dict.fromkeys(("append", "concatenate", "hstack"), _joined),
    **dict.fromkeys(("convolve", "correlate"), convolution),
    **dict.fromkeys(("ifft", "irfft"), inverse_transform),
}
