"""Attention over time that lets a step see later ones: the libraries' layers, and `softmax(q @ k.T)` by hand."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from leakguard.lint.analysis.axes import PRODUCTS
from leakguard.lint.analysis.heads import is_trained_on_next_steps
from leakguard.lint.analysis.masks import HIDDEN, UNKNOWN, fault, mask_of
from leakguard.lint.analysis.program import Program
from leakguard.lint.interpreter.values import Value, constant, members, options, reach
from leakguard.lint.libraries import layers as facts
from leakguard.lint.libraries.layers import Use
from leakguard.lint.rule import Change

SDPA = "scaled_dot_product_attention"

# The mask's keyword and position in each torch call, and the keyword that declares the mask causal.
_TORCH_MASKS = {
    "MultiheadAttention": ("attn_mask", 5, "is_causal"),
    "TransformerEncoder": ("mask", 1, "is_causal"),
    "TransformerEncoderLayer": ("src_mask", 1, "is_causal"),
    "TransformerDecoder": ("tgt_mask", 2, "tgt_is_causal"),
    "TransformerDecoderLayer": ("tgt_mask", 2, "tgt_is_causal"),
    "Transformer": ("tgt_mask", 3, "tgt_is_causal"),
    SDPA: ("attn_mask", 3, "is_causal"),
}
_OTHER_MASKS = {
    "Transformer": (("src", 2), ("memory", 4)),
    **dict.fromkeys(("TransformerDecoder", "TransformerDecoderLayer"), (("memory", 3),)),
}
_SCALES = ("Div", "Mult", "div", "mul", "divide", "multiply", "float", "scale")


class Unmasked(NamedTuple):
    at: Value
    keys: Value | None  # the sequence that is attended to
    fault: str
    story: Sequence[tuple[Value | None, str]] = ()
    fix: Sequence[Change] = ()


def unmasked(program: Program) -> Iterator[Unmasked]:
    for use in program.uses(*facts.KERAS_ATTENTION, *_TORCH_MASKS):
        if "**" not in use.result.kwargs and program.axes.runs_along_time(use):
            if use.layer.lib == "torch" and use.layer.name in _TORCH_MASKS:
                yield from _in_torch(program, use)
            elif facts.is_keras(use.layer, *facts.KERAS_ATTENTION):
                yield from _in_keras(program, use)
    for use in program.uses("softmax", "Softmax"):
        yield from _by_hand(program, use.result, use.input)


def _may_be_on(flag: Value | None) -> bool:
    return any(option.op != "const" or option.data for option in options(flag))


def _in_keras(program: Program, use: Use) -> Iterator[Unmasked]:
    call, layer = use.result, use.layer
    if any(_may_be_on(each.kwargs.get(word)) for each in (call, layer) for word in ("use_causal_mask", "causal")):
        return
    listed = layer.name in ("Attention", "AdditiveAttention")
    keys = members(call.arg(0, "inputs"))[-1] if listed else call.arg(1, "value")
    mask = None if listed else call.kwargs.get("attention_mask")
    if found := fault(mask, true_hides=False, additive=False):
        fix = [Change(call, "argument", ("use_causal_mask", "True"))] * (mask is None and call.node is not layer.node)
        yield Unmasked(
            call,
            _steps_read(program, use, keys),
            found,
            [(layer, "the layer is built here"), (_made(mask), "the mask")],
            fix,
        )


def _in_torch(program: Program, use: Use) -> Iterator[Unmasked]:
    call, layer = use.result, use.layer
    keyword, position, declared = _TORCH_MASKS[layer.name]
    mask = call.arg(position, keyword)
    # With its weights asked for, as by default, this layer takes the flag for a hint and uses the mask.
    only_hints = layer.name == "MultiheadAttention" and constant(call.kwargs.get("need_weights"), True)
    is_declared = _may_be_on(call.arg(5 if layer.name == SDPA else None, declared))
    is_causal = is_declared and not (only_hints and mask_of(mask))
    if others := list(_other_ways_in(program, use)):
        yield others[0]
    elif not is_causal and (found := fault(mask, true_hides=layer.name != SDPA)):
        keys = call.arg(1, "key") if layer.name in ("MultiheadAttention", SDPA) else use.input
        story = [(layer, "the layer is built here"), (_made(mask), "the mask")]
        yield Unmasked(
            call, _steps_read(program, use, keys), found, story, _torch_fix(use, keys) if mask is None else ()
        )


def _other_ways_in(program: Program, use: Use) -> Iterator[Unmasked]:
    """An encoder or a memory that holds the decoder's own steps needs its own mask."""
    call, name = use.result, use.layer.name
    other = call.arg(int(name != "Transformer"), "src", "memory") if name in _OTHER_MASKS else None
    ours, theirs = (program.axes.get(each) if each else None for each in (use.input, other))
    if ours and theirs and (ours.origins == theirs.origins or is_trained_on_next_steps(program, other)):
        for word, position in _OTHER_MASKS[name]:
            found = fault(call.arg(position, f"{word}_mask"), true_hides=True)
            if found and not _may_be_on(call.kwargs.get(f"{word}_is_causal")):
                yield Unmasked(call, use.input, f"{found} for its `{word}`" if found != UNKNOWN else found)


def _steps_read(program: Program, use: Use, keys: Value | None) -> Value | None:
    """Keys from the sequence whose next steps are predicted share the queries' timeline."""
    return use.input if is_trained_on_next_steps(program, keys) else keys


def _made(mask: Value | None) -> Value | None:
    return None if mask is None or constant(mask, 0) is None else mask


def _torch_fix(use: Use, keys: Value | None) -> list[Change]:
    call, layer = use.result, use.layer
    if layer.name == SDPA:
        return [Change(call, "argument", ("is_causal", "True", 5))]
    if not isinstance(call.node, ast.Call) or call.node is layer.node or (first := facts.batch_first(layer)) is None:
        return []
    if layer.name == "MultiheadAttention" and keys is not use.input:
        return []
    written = {node.id for node in ast.walk(call.node) if isinstance(node, ast.Name)}
    as_long = reach(filter(None, (use.input,)), _as_many_steps)
    if (name := next((name for each in as_long for name in each.names if name in written), None)) is None:
        return []
    steps = f"{name}.size({int(first)})"  # made from a tensor in the call, so that it needs no import
    mask = f"{name}.new_ones({steps}, {steps}).triu(1).bool()"
    return [Change(call, "argument", (_TORCH_MASKS[layer.name][0], mask))]


def _as_many_steps(value: Value) -> Sequence[Value]:
    return (
        value.args[:1] if value.name in ("Linear", "Embedding", "Dropout", "LayerNorm", "Add", "Mult", "relu") else ()
    )


def _by_hand(program: Program, softmax: Value, scores: Value | None) -> Iterator[Unmasked]:
    """Scores that come from a product of two sequences, with nothing but scaling, or a mask that fails, since."""
    found: str | None = "has no causal mask"
    is_unknown = False
    while scores is not None and found and scores.name not in (*PRODUCTS, "einsum"):
        is_unknown |= found == UNKNOWN
        timed = [part for part in scores.inputs if program.axes.get(part)]
        if scores.is_call("masked_fill", "masked_fill_"):
            found = fault(scores.arg(0, "mask"), true_hides=True, additive=False)
            fill = mask_of(scores.arg(1, "value"))
            if fill and fill.future > HIDDEN:
                found = f"fills the hidden scores with {fill.future:g}, which hides nothing"
            timed = scores.inputs[:1]
        elif scores.is_call("where") and len(scores.args) == 3:
            found = _where(program, scores)
            timed = [part for part in scores.args[1:] if program.axes.get(part)]
        elif scores.name == "Add":
            timed = sorted(timed, key=lambda part: mask_of(part) is not None)[:1]
            found = fault(next((part for part in scores.args if part not in timed), scores), true_hides=True)
        elif scores.op == "phi":  # `if mask is not None:` around a mask that may be absent
            timed = sorted(timed, key=lambda part: part.name not in ("masked_fill", "masked_fill_", "where", "Add"))
        elif scores.name not in _SCALES:
            return
        scores = timed[0] if timed else None
    if scores is None or not found:
        return
    operands = [each for part in scores.inputs for each in members(part) if program.axes.get(each)]
    if len(operands) == 2 and program.axes.get(scores) and _keys_run_along_time(program, scores, operands[1]):
        yield Unmasked(
            softmax,
            operands[1],
            UNKNOWN if is_unknown else found,
            [(scores, "every step is scored against every other here")],
        )


def _where(program: Program, call: Value) -> str | None:
    """A padding mask is computed from the data, and hides no later step; a triangle is worked out."""
    condition = call.args[0]
    triangular = any(
        "tri" in each.name.lower() or each.name in ("band_part", "range", "arange")
        for each in reach((condition,), lambda v: () if program.axes.get(v) else v.inputs)
    )
    if triangular or condition not in program.axes:
        return fault(condition, true_hides=not program.axes.get(call.args[1]), additive=False)
    return "has no causal mask"


def _keys_run_along_time(program: Program, product: Value, keys: Value) -> bool:
    axis = program.axes.get(keys)
    transposed = constant(product.kwargs.get("transpose_b")) or product.name in ("einsum", "Dot", "dot", "batch_dot")
    return axis is not None and axis.at(
        -2 if transposed and product.name != "einsum" else axis.time if transposed else -1
    )
