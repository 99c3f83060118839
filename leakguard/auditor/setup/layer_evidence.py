"""What a model's layers show about its outputs, where their shape and influence leave it open."""

import re

import numpy as np

from leakguard.auditor.adapters.base import Call
from leakguard.auditor.arrays import Batch, pick, resized
from leakguard.auditor.harness.influence import changes
from leakguard.auditor.harness.runner import Runner
from leakguard.auditor.harness.timing import Timing
from leakguard.auditor.harness.unknown_inputs import UnknownInputs
from leakguard.core.arrays import Array, spread
from leakguard.experiment.rounding import distance, magnitude

_DENSE = re.compile(r"dense|timedistributed|linear|gemm|matmul|einsum|^(add|b)?mm$", re.IGNORECASE)
_WORKING = re.compile(rf"{_DENSE.pattern}|conv|lstm|gru|rnn|bidirectional|attention|norm", re.IGNORECASE)


def learned_diagonal(runner: Runner, unknowns: UnknownInputs, pool: Batch, timing: Timing) -> bool:
    """Is it only a dense layer's weights that tie each output to its step? A seasonal horizon learns such weights."""
    count, base = len(timing.issued), resized(pool, runner.small)
    before, other = runner.trace(base), pick(pool, np.s_[::-1])
    dense = [i for i, call in enumerate(before) if _DENSE.search(call.kind) and _units(call) % count == 0]
    if not dense:
        return _a_dense_map(runner, unknowns, pool, timing)
    outputs, hits = spread(count, 8), {index: np.zeros(2) for index in dense}
    for output in outputs:  # change its step, and see whether a layer's most moved unit keeps pace
        step = np.tile(np.arange(timing.steps) == timing.issued[output], (runner.small, 1))
        after = runner.trace(unknowns.splice(base, other, step, timing.inputs))
        for index in dense if len(after) == len(before) else ():
            first, second = before[index], after[index]
            if first.outputs[0].shape != second.outputs[0].shape:
                continue  # a model that routes its inputs
            if sum(not np.array_equal(*pair) for pair in zip(first.inputs, second.inputs, strict=False)) != 1:
                continue  # a product of two activations, as in attention
            moved = distance(first.outputs[0], second.outputs[0]).reshape(-1, _units(first)).sum(axis=0)
            places = np.array([moved.argmax() * count // len(moved), moved.argmax() % count])  # either way to flatten
            hits[index] += np.abs(places - output) <= (count >= 8)
    return bool(np.max(list(hits.values())) >= 0.75 * len(outputs))


def has_head(runner: Runner, pool: Batch, timing: Timing) -> bool:
    """Does a dense layer make a value for each of these outputs at once, as a horizon's head does?"""
    count = len(timing.issued)
    heads = [call.outputs[0] for call in runner.trace(pool) if _DENSE.search(call.kind) and _units(call) % count == 0]
    return any(not {count, timing.steps} & set(head.shape[:-1]) - {runner.small} for head in heads)


def is_tail_of_sequence(runner: Runner, pool: Batch, timing: Timing) -> bool:
    """Is the output, or some layer's input, the last steps of a sequence that is as long as the window?"""
    count, run = len(timing.issued), runner.trace(pool)
    tails = [
        np.moveaxis(output, axis, -1)[..., -count:]
        for call in _working(run)
        for output in call.outputs[:1]
        for axis in np.flatnonzero(np.equal(output.shape, timing.steps))
    ]
    parts = [runner.sample(pool)[timing.output], *(part for call in run for part in call.inputs)]
    shapes = [
        _shape_of(np.moveaxis(part, axis, -1))
        for part in parts
        for axis in np.flatnonzero(np.equal(part.shape, count))
        if part.dtype.kind == "f" and part.size in {tail.size for tail in tails}
    ]
    return any(
        tail.size == shape.size and shape.any() and np.allclose(_shape_of(tail), shape, 0, 1e-3 * magnitude(shape))
        for tail in tails
        for shape in shapes
    )


def _shape_of(sequences: Array) -> Array:
    """The values in any order, without the level and scale that a model may give back to each window."""
    centred = sequences - sequences.mean(axis=-1, keepdims=True, dtype=np.float64)
    if sequences.shape[-1] > 2:
        centred /= np.where((width := centred.std(axis=-1, keepdims=True)) > 0, width, 1)
    return np.sort(centred, axis=None)


def _units(call: Call) -> int:
    return call.outputs[0].shape[-1] if call.outputs and call.outputs[0].ndim and call.outputs[0].size else 1


def _a_dense_map(runner: Runner, unknowns: UnknownInputs, pool: Batch, timing: Timing) -> bool:
    """Is the whole model linear, with a weight of its own for each pair of steps? That needs no layers to see."""
    if any(array.dtype.kind != "f" for array in pool.values()):
        return False
    ends = [pool, pick(pool, np.s_[::-1])]
    middle = {name: (ends[0][name] + ends[1][name]) / 2 for name in pool}
    first, second, between = (runner.sample(batch)[timing.output].astype(np.float64) for batch in (*ends, middle))
    if distance((first + second) / 2, between).max() > 1e-3 * magnitude(first - second):
        return False
    base = pick(pool, [0])
    raised = {name: array + pool[name].std() for name, array in base.items()}
    steps = np.arange(timing.steps) == np.arange(timing.steps)[-64:, None]
    weights = changes(runner, unknowns, base, raised, steps, timing.inputs, timing.output, timing.axis)
    pace = int(timing.issued[-1] - timing.issued[0]) // (len(timing.issued) - 1) or 1
    shared = np.isclose(weights[pace:, 1:], weights[:-pace, :-1], 1e-2, 1e-5 * weights.max())
    return bool(shared.size and shared.mean() < 0.25)


def patch_sizes(runner: Runner, pool: Batch, timing: Timing) -> list[int]:
    """The steps in a patch, if the output's values come from a dense layer that makes several steps at once."""
    output = runner.sample(pool)[timing.output]
    last = next(reversed(_working(runner.trace(pool))), None)
    if not last or not last.outputs or not _DENSE.search(last.kind):
        return []
    if (head := last.outputs[0]).ndim < 3 or not output.size <= head.size < 2 * output.size:
        return []
    patches = head.shape[0 if runner.layout == "TBF" else -2]
    sizes = [round(timing.steps / patches), len(timing.issued) // patches, head.shape[-1]]
    return sizes if patches <= len(timing.issued) / 2 else []


def wide(output: Array, axis: int, window: Array) -> bool:
    """Has this output more values at each step than a forecast of every input channel would?"""
    return bool(output[0].size // output.shape[axis] > max(3, window[0, 0].size))


def hidden_sequences(runner: Runner, pool: Batch, outputs: Batch, axes: dict[str, int]) -> set[str]:
    """Of these outputs with a step axis, the wide ones that a further layer works on: whole, in part or averaged."""
    names = [name for name, axis in axes.items() if wide(outputs[name], axis, pool[runner.main])]
    run = _working(runner.trace(pool)) if names else []
    taken = [part for call in run for part in call.inputs if part.dtype.kind == "f"]
    return {name for name in names if any(_drawn_from(outputs[name], axes[name], part) for part in taken)}


def _working(run: list[Call]) -> list[Call]:
    """The calls of layers with weights, the model itself apart."""
    return [call for call in run if call.path and _WORKING.search(call.kind)]


def _drawn_from(sequence: Array, axis: int, part: Array) -> bool:
    values = np.unique(part[part != 0])  # an activation may have zeroed some
    if len(values) >= 8 and np.isin(values, sequence).mean() > 0.45:
        return True
    pooled = (sequence.mean(axis=axis), sequence.take(-1, axis=axis))  # which may have passed through an activation
    return any(each.size == part.size and np.corrcoef(each.ravel(), part.ravel())[0, 1] > 0.95 for each in pooled)
