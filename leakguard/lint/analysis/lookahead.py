"""How many later steps a convolution or pooling reads, given its kernel and all the padding and trimming around it."""

from leakguard.lint.analysis.axes import Axes, positions
from leakguard.lint.analysis.keys import is_everything
from leakguard.lint.interpreter.arithmetic import estimate, sign
from leakguard.lint.interpreter.values import Value, constants, members, reach
from leakguard.lint.libraries import layers as facts
from leakguard.lint.libraries.layers import Use


def lookahead(use: Use, axes: Axes) -> float:
    """0 for a causal layer, and wherever outputs do not line up with inputs or the sizes cannot be compared."""
    layer = use.layer
    axis = axes.get(use.input) if use.input and layer.name in facts.TORCH_GRIDS else None

    def setting(layer: Value, name: str) -> Value | None:
        sizes = members(given := facts.setting(layer, name))
        return sizes[axis.time - 2] if axis and len(sizes) > max(axis.time - 2, 1) else given

    kernel = setting(layer, "kernel_size") or setting(layer, "pool_size")
    stride = setting(layer, "strides") or setting(layer, "stride")
    pooling = "pool" in layer.name.lower()
    if (kernel is None and layer.name != "conv1d") or estimate(stride, 2 if pooling else 1) != 1:
        return 0
    dilation = setting(layer, "dilation") or setting(layer, "dilation_rate")
    span = estimate(dilation, 1) * (estimate(kernel, 3) - 1)
    padding = setting(layer, "padding")
    left, right = _padded_by_hand(use.input)
    if "same" in [str(word).lower() for word in constants(padding)]:
        left, right = left + span // 2, right + span - span // 2
    elif padding is not None and not any(isinstance(word, str) for word in constants(padding)):
        if not _unknowns(kernel) <= _unknowns(padding) <= _unknowns(kernel, dilation):
            return 0
        left, right = left + estimate(padding, 0), right + estimate(padding, 0)
    if left and {"circular", "reflect"} & set(constants(layer.kwargs.get("padding_mode"))):
        return left  # the padding before the first step is copied from later ones
    dropped_left, dropped_right = _trimmed(use.result, axes)
    if not right or dropped_right:
        return 0
    return span - left + dropped_left


def _unknowns(*sizes: Value | None) -> set[object]:
    """The padding can be compared with the kernel only if it has no unknown of its own."""
    parts = reach(filter(None, sizes), lambda v: v.args if v.op in ("binop", "list", "phi") or v.is_call("int") else ())
    leaves = (each for each in parts if each.op not in ("binop", "list", "phi", "const") and not each.is_call("int"))
    return {each.name if each.op == "attr" else each for each in leaves}


def _padded_by_hand(given: Value | None) -> tuple[float, float]:
    for value in reach(filter(None, (given,)), _one_step_back):
        pad = value.base if value.op == "apply" else value
        if pad is not None and pad.is_call(*facts.PADDING):
            sizes = members(pad.arg(int(pad is value), "pad", "padding", "paddings"))
            if sizes and sizes[0].op == "list" and len(sizes) > 1:  # one pair for each axis
                sizes = members(sizes[1])
            if sizes:
                return estimate(sizes[0], 0), estimate(sizes[min(1, len(sizes) - 1)], 0)
    return 0, 0


def _one_step_back(value: Value) -> list[Value]:
    return (
        [value.subject] if value.subject and value.name in ("transpose", "permute", "expand_dims", "unsqueeze") else []
    )


def _trimmed(result: Value, axes: Axes) -> tuple[float, bool]:
    """The steps cut from the start of the result, and whether any are cut from its end."""
    near = reach(
        (result,), lambda v: (u for u in v.users if u.name in ("relu", "ReLU", "squeeze", "transpose") or u.op == "phi")
    )
    for user in (user for value in near for user in value.users if user.op == "index" and user.base is value):
        axis = axes.get(user.base or user)
        for n, part in positions(user.args[0], axis.rank) if axis else ():
            if axis and axis.at(n) and part.op == "slice" and not is_everything(part):
                return estimate(part.args[0], 0), sign(part.args[0]) != 1
    return 0, False
