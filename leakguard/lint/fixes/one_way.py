"""Making a bidirectional layer run forward only, where the code around it still fits the halved width."""

import ast
from collections.abc import Iterator, Sequence

from leakguard.lint.analysis.axes import REDUCTIONS, positions
from leakguard.lint.analysis.keys import is_everything
from leakguard.lint.analysis.program import Program
from leakguard.lint.interpreter.arithmetic import add, linear
from leakguard.lint.interpreter.values import Node, Value, constant, descendants, members, options, reach, remembered
from leakguard.lint.libraries import layers as facts
from leakguard.lint.libraries.layers import setting, use_of
from leakguard.lint.rule import Change, switched_off

_ANY_WIDTH = frozenset(
    {"Dropout", "SpatialDropout1D", "GaussianNoise", "Activation", "ReLU", "LeakyReLU", "GELU", "ELU", "Tanh", "SiLU"}
    | {"Sigmoid", "Identity", "dropout", "relu", "leaky_relu", "gelu", "tanh", "sigmoid", "contiguous", "to", "float"}
    | {"transpose", "permute", "squeeze", "unsqueeze", "pad_packed_sequence"}
    | REDUCTIONS
)
# Keras layers size themselves. These pass the width on, and the next ones replace it.
_KERAS_PASSES = (
    *facts.GLOBAL_POOLING,
    *facts.KERAS_POOLING,
    "BatchNormalization",
    "LayerNormalization",
    "Flatten",
    "RepeatVector",
    "Concatenate",
    "concatenate",
)
_KERAS_ENDS = ("Dense", "TimeDistributed", "Bidirectional", "Conv1D", *facts.KERAS_RECURRENT)
_TORCH_SIZES = {"Linear": "in_features", "LayerNorm": "normalized_shape", "BatchNorm1d": "num_features"}
_TORCH_SIZES |= dict.fromkeys(facts.TORCH_RECURRENT, "input_size")
_MOVES = ("to", "cuda", "detach", "requires_grad_", "float", "double", "type_as", "Variable", "contiguous")
_UNWRAPS_WITHOUT = ("return_state", "go_backwards")


def one_way(program: Program, layer: Value) -> list[Change]:
    """The edits, or none if some size could not follow."""
    if layer.cause is not None and (off := switched_off(layer.cause)):  # the code has a branch for each setting
        return [off]
    if layer.name == "Bidirectional":
        return [Change(layer, "unwrap")] if _unwraps(program, layer) else []
    flag = setting(layer, "bidirectional")
    if flag is not None and flag.op == "phi":  # the code serves configs that differ, so its sizes follow the flag
        edits = [switched_off(each) for each in flag.args if each.data is not False]
        return list(filter(None, edits)) if all(edits) and any(each.data is False for each in flag.args) else []
    if flag is None or not isinstance(flag.node, ast.Constant) or flag.data is not True:
        return []
    resized = [change for each in _layers_by_flag(program).get(flag.node, ()) for change in _resized(program, each)]
    if None in resized or (resized and flag.frame is not layer.frame):  # another caller may still pass True
        return []
    return [switched_off(flag) or Change(flag, "replace", ("False",)), *filter(None, resized)]


@remembered
def _layers_by_flag(program: Program) -> dict[Node, list[Value]]:
    found: dict[Node, list[Value]] = {}
    for layer in program.calls(*facts.TORCH_RECURRENT):
        for node in {flag.node for flag in options(setting(layer, "bidirectional"))}:
            found.setdefault(node, []).append(layer)
    return found


def _looks_inside(layer: Value) -> bool:
    return any(user.op == "attr" and user.name.endswith(("_reverse", "ward_layer")) for user in layer.users)


def _unwraps(program: Program, layer: Value) -> bool:
    if constant(setting(layer, "merge_mode"), "") is None or any(
        facts.has_flag(layer, flag) for flag in _UNWRAPS_WITHOUT
    ):
        return False
    uses = [] if _looks_inside(layer) else program.uses_of(layer)
    fits = all(_keras_fits(each) for use in uses for each in _consumers(use.result))
    return bool(uses) and fits and not any("initial_state" in use.result.kwargs for use in uses)


def _resized(program: Program, layer: Value) -> Iterator[Change | None]:
    """The edits around a torch layer; None for each thing that cannot be made to fit."""
    if not (uses := program.uses_of(layer)) or _looks_inside(layer):
        yield None
    if any(linear(size) == add({}, linear(layer.arg(1, "hidden_size") or layer), 2) for size in _feeds_itself(layer)):
        yield None
    fed = {each for use in uses for each in descendants(use.result)}
    for use in uses:
        yield from _torch_states(layer, use.result)
        for user in use.result.users:
            if user.op == "index" and constant(user.args[0]) == 0:
                yield from (change for each in _consumers(user) for change in _torch_width(layer, each, fed))
            elif user.op != "index" or not all(map(_hands_on, descendants(user))):
                yield None  # the final states have one row for each direction


def _feeds_itself(layer: Value) -> Sequence[Value]:
    """The input sizes of a layer that one call builds for each level of a stack."""
    sizes = options(layer.arg(0, "input_size"))
    return sizes if len(sizes) > 1 else ()


def _hands_on(value: Value) -> bool:
    return value.op in ("index", "list", "output", "returned", "phi") and not (
        value.op == "index" and value.name != "unpacked"
    )


def _passes(value: Value) -> bool:
    """Whether the value keeps the width of its input, whatever that is."""
    if value.op == "index":
        return all(n < 2 or is_everything(part) for n, part in positions(value.args[0], 3))
    layer = value.base if value.op == "apply" else value
    keras = layer is not None and layer.lib == "keras" and layer.name in _KERAS_PASSES
    torch_norm = layer is not None and layer.lib == "torch" and layer.name in ("LayerNorm", "BatchNorm1d")
    return (
        value.op in ("phi", "list")
        or (value.op in ("apply", "call") and value.name in _ANY_WIDTH)
        or keras
        or torch_norm
    )


def _consumers(result: Value) -> Iterator[Value]:
    """Everything that sees the layer's width."""
    walk = reach((result,), lambda value: value.users if value is result or _passes(value) else ())
    return (value for value in walk if value is not result)


def _keras_fits(value: Value) -> bool:
    return _passes(value) or (
        value.op == "apply" and value.name in _KERAS_ENDS and not value.kwargs.keys() - {"training", "mask"}
    )


def _torch_width(layer: Value, value: Value, fed: set[Value]) -> Iterator[Change | None]:
    use = use_of(value) if value.op == "apply" else None
    if use and use.layer.lib == "torch" and use.layer.name in _TORCH_SIZES:
        if not fed.issuperset(user for user in use.layer.users if user.op == "apply"):
            yield None  # it takes something else too, which keeps its width
        yield from _halved(
            layer, use.layer.arg(0, _TORCH_SIZES[use.layer.name]), layer.arg(1, "hidden_size"), use.layer
        )
    elif not (_passes(value) or value.name == "LazyLinear"):
        yield None


def _torch_states(layer: Value, applied: Value) -> Iterator[Change | None]:
    for state in members(applied.arg(1, "hx")):
        chain = reach((state,), lambda value: value.inputs[:1] if value.name in _MOVES else ())
        made = next((each for each in chain if each.is_call("zeros", "randn", "new_zeros")), None)
        if made is not None and made.args:
            yield from _halved(layer, members(made.args[0])[0], setting(layer, "num_layers"), made)
        elif constant(state, 0) is not None:
            yield None


def _halved(layer: Value, size: Value | None, single: Value | None, owner: Value) -> Iterator[Change | None]:
    """The edit that turns `size` from twice `single` into `single`: none if it follows the flag, None if it cannot."""
    flag = setting(layer, "bidirectional")
    if size is not None and any(flag in (part, part.cause) for part in reach((size,), _operands)):
        return
    if size is None or not owner.holds(size) or add(linear(size), linear(single) if single else {1: 1}, -2):
        yield None
    elif isinstance(node := size.node, ast.BinOp) and isinstance(node.op, ast.Mult):
        kept = [a for a, b in ((node.left, node.right), (node.right, node.left)) if getattr(b, "value", None) == 2]
        yield Change(size, "replace", (ast.unparse(kept[0]),)) if kept else None
    else:
        yield Change(size, "replace", (str(size.data // 2),)) if type(size.data) is int else None


def _operands(size: Value) -> Sequence[Value]:
    return size.args if size.op == "binop" else ()
