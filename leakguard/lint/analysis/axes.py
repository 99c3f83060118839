"""Where the time axis lies in each tensor of a network, from its input to its output."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from leakguard.lint.interpreter.arithmetic import linear, sign, steps
from leakguard.lint.interpreter.values import Value, constant, members, options
from leakguard.lint.libraries import layers as facts
from leakguard.lint.libraries.layers import Use, is_keras, is_torch, use_of

REDUCTIONS = frozenset(
    prefix + name
    for prefix in ("", "reduce_")
    for name in ("mean", "sum", "max", "min", "amax", "amin", "std", "var", "variance", "median", "norm", "prod")
) | {"logsumexp", "moments", "var_mean", "std_mean", "argmax", "average", "nanmean"}
FLIPS = ("flip", "reverse", "reverse_sequence", "reverse_v2", "fliplr", "flipud")
PRODUCTS = ("matmul", "bmm", "MatMult", "batch_dot", "dot", "Dot", "mm")
_TENSOR_LIBRARIES = ("torch", "keras", "tensorflow", "numpy", "builtins")
_JOINS = ("cat", "concat", "concatenate")
_NOT_TENSORS = ("size", "shape", "get_shape", "len", "int_shape", "dim", "device", "dtype", "ndim", "item", "numel")
_LOSES_TIME = ("Flatten", "RepeatVector", "gather", "gather_nd", "take_along_dim", "select", "unfold", "rfft", "fft")
_TIME_LENGTH = (
    r"(?i)^(t|l|n|s|seq|steps?|length|.*(seq|time|window|step|look|context|block)_?(len|length|size|steps|back|s)?)$"
)
_HORIZON = r"(?i)pred|horizon|forecast|out|future|ahead|target"


class Axis(NamedTuple):
    origins: frozenset[Value]  # the network inputs whose steps it follows
    time: int = 1  # which axis
    rank: int = 3
    assumed: bool = False  # no layer has confirmed the layout yet
    moved: bool = False  # axes were exchanged since the input
    loose: bool = False  # a time-first layer was fed what may be batch-first data: time is on axis 0 or 1
    tuples: int = 0  # the tensor is first in this many nested tuples; -1: every member is such a tensor
    merged: bool = False  # batch and time share one axis
    single: bool = False  # one step of a loop over time; `time` is where its steps will be joined
    guessed: bool = False  # it went through code that cannot be seen, which is taken to keep the steps

    def at(self, dimension: object) -> bool:
        """Whether this `dim=` or `axis=` names the time axis."""
        if not isinstance(dimension, int) or self.single:
            return False
        return dimension % self.rank == self.time or (self.loose and dimension in (0, 1))


class Axes(dict[Value, Axis | None]):
    """The time axis of each value computed from a network's input; None where it is gone."""

    def __init__(self, values: Sequence[Value]) -> None:
        for value in values:
            use = use_of(value) if value.op in ("apply", "call") else None
            if value.op == "input":
                self[value] = self.get(value.args[0]) or Axis(frozenset((value,)), assumed=True)
            elif value.op == "call" and value.name in ("Input", "placeholder") and value.lib != "torch":
                self[value] = self._declared(value)
            elif use and use.input is not None and use.input not in self and self._is_sequential(use.layer):
                self[use.input] = Axis(frozenset((use.input,)), assumed=True)
                self[value] = self._layer(use)
            elif not self.keys().isdisjoint(value.inputs):
                self[value] = self._layer(use) if use and use.input is not None else self._operation(value)

    @staticmethod
    def _declared(value: Value) -> Axis | None:
        shape = value.arg(1, "shape") if value.name == "placeholder" else value.arg(0, "shape")
        rank = len(shape.args) + (value.name == "Input") if shape is not None and shape.op == "list" else 3
        if rank < 2 or (rank == 3 and shape is not None and shape.op == "list" and constant(shape.args[-2]) == 1):
            return None
        return Axis(frozenset((value,)), rank=rank)

    @staticmethod
    def _is_sequential(layer: Value) -> bool:
        return (
            facts.is_recurrent(layer)
            or is_keras(layer, *facts.KERAS_ATTENTION, "Conv1D")
            or is_torch(layer, *facts.TORCH_ATTENTION, *facts.TORCH_CONVOLUTION)
        )

    def runs_along_time(self, use: Use) -> bool:
        """Whether the axis that a layer slides or attends along is the time axis."""
        axis, layer = self.get(use.input) if use.input else None, use.layer
        if axis is None or axis.single or axis.merged or (axis.guessed and not self._is_sequential(layer)):
            return False
        if is_torch(layer, *facts.TORCH_GRIDS):
            return axis.moved and axis.time >= 2 and axis.rank == 2 + int(layer.name[-2])
        if facts.is_recurrent(layer) or (axis.assumed and not axis.moved):
            return True
        if is_torch(layer, *facts.TORCH_ATTENTION):
            return axis.time in (0, 1)
        if layer.name in ("scaled_dot_product_attention",):
            return axis.at(-2)
        channels_first = layer.lib == "torch" or constant(layer.kwargs.get("data_format")) == "channels_first"
        return axis.at(-1 if channels_first else 1)

    def _layer(self, use: Use) -> Axis | None:
        layer, name = use.layer, use.layer.name
        axis = self.get(use.input) if use.input else None
        if axis is None or name in _LOSES_TIME:
            return self._operation(use.result) if layer is use.result else None
        if facts.is_recurrent(layer):
            return None if axis.single else self._recurrent(layer, axis)
        if name in facts.GLOBAL_POOLING:
            return None if self.runs_along_time(use) else axis
        if is_torch(layer, *facts.TORCH_CONVOLUTION) and self.runs_along_time(use):
            return Axis(axis.origins, 2)
        if is_torch(layer, *facts.TORCH_ATTENTION):
            time_first = facts.batch_first(layer) is not True
            axis = axis._replace(loose=axis.loose or (time_first and axis.time == 1), assumed=False, guessed=False)
            return axis._replace(tuples=int(name == "MultiheadAttention"))
        if name in facts.DENSE:
            return None if axis.at(-1) else axis
        if name == "Embedding":
            return axis._replace(rank=max(axis.rank + (not axis.assumed), 3))
        if name == "Permute":
            return self._permuted(axis, [0, *map(constant, members(layer.arg(0, "dims")))])
        if name == "Reshape":
            return self._reshaped(axis, [layer, *members(layer.arg(0, "target_shape"))])
        if name == "Model":
            inner = self.get(layer)
            return inner and axis._replace(origins=axis.origins | inner.origins)
        if name in PRODUCTS or layer is use.result:
            return self._operation(use.result)
        return axis._replace(tuples=0)

    @staticmethod
    def _recurrent(layer: Value, axis: Axis) -> Axis | None:
        if layer.lib == "torch":
            first = facts.batch_first(layer)
            loose = first is None or (not first and (axis.loose or (axis.time == 1 and not axis.moved)))
            return Axis(axis.origins, int(first is not False), loose=loose, tuples=1, moved=axis.moved)
        if layer.name in facts.TF1_RECURRENT + facts.TF1_BIDIRECTIONAL:
            batch_major = "dynamic" in layer.name and not constant(layer.kwargs.get("time_major"))
            return Axis(axis.origins, int(batch_major), tuples=1 + (layer.name == "bidirectional_dynamic_rnn"))
        if not facts.has_flag(layer, "return_sequences"):
            return None
        apart = layer.name == "Bidirectional" and constant(facts.setting(layer, "merge_mode"), "") is None
        return Axis(axis.origins, rank=max(axis.rank, 3), tuples=1 if facts.has_flag(layer, "return_state") else -apart)

    def _operation(self, value: Value) -> Axis | None:
        name, subject = value.name, value.subject
        axis = self.get(subject) if subject else None
        if axis and name in ("gather", "take_along_dim") and not value.lib.startswith(("tensorflow", "keras")):
            along = constant(value.option(int(name != "gather"), "dim"))
            return axis if isinstance(along, int) and along and not axis.at(along) else None
        if axis and name in ("rearrange", "repeat") and value.lib == "einops":
            return _by_pattern(axis, constant(value.arg(1, "pattern")))
        if name in _NOT_TENSORS or name in _LOSES_TIME or name.endswith("_like"):
            return None
        if value.op == "index" and name == "unpacked" and subject is not None and subject.op == "input":
            return Axis(frozenset((value,)), assumed=True)  # one of several inputs
        if value.op == "item" and axis and axis.tuples < 0:
            return axis._replace(tuples=0)
        if value.op == "index":
            return axis and self._indexed(axis, value.args[0])
        if name in PRODUCTS and value.op != "attr":
            operands = members(value.args[0]) if len(value.inputs) == 1 or value.op == "apply" else value.inputs
            return self._product(*map(self.get, (*operands, value)[:2]))
        if name == "einsum" and isinstance(constant(subject), str):
            return self._einsum(value)
        if value.op == "apply" or (value.op == "call" and value.base is None and value.lib not in _TENSOR_LIBRARIES):
            given = self.get(value.args[0]) if value.args else None
            return given and given._replace(guessed=True, tuples=0)
        if axis is None or value.op != "call":
            return self._elementwise(value)
        dimension = value.option(0, "dim", "axis", "dims", "reduction_indices")
        if name in REDUCTIONS:
            return self._reduced(value, axis, dimension)
        if name in ("permute", "transpose", "swapaxes", "permute_dimensions"):
            order = [constant(d) for part in value.inputs[1:] for d in members(part)]
            return self._permuted(axis, order, swap=name != "permute" and len(order) == 2 and axis.rank > 2)
        if name in ("view", "reshape"):
            return self._reshaped(axis, [size for part in value.inputs[1:] for size in members(part)])
        if name == "flatten":
            first, last = constant(value.option(0, "start_dim"), 0), constant(value.option(1, "end_dim"), -1)
            if first == 0:
                return axis._replace(time=0, rank=1 if last == -1 else 2, merged=True)
            return axis._replace(rank=axis.rank - 1) if first % axis.rank > axis.time else None
        return self._rearranged(value, axis, constant(dimension))

    def _rearranged(self, value: Value, axis: Axis, dimension: object) -> Axis | None:
        name = value.name
        if name in ("unsqueeze", "expand_dims", "stack") and isinstance(dimension := dimension or 0, int):
            if axis.single:
                return axis._replace(time=dimension % 3, rank=3, single=name != "stack")
            rank = axis.rank - (axis.assumed and axis.rank == 3 and not axis.moved)
            shifted = dimension % (rank + 1) <= axis.time
            return axis._replace(time=axis.time + shifted, rank=rank + 1, moved=axis.moved or shifted, tuples=0)
        if name == "squeeze" and isinstance(dimension, int) and not axis.single:
            if dimension % axis.rank == axis.time:
                return None
            return axis._replace(time=axis.time - (dimension % axis.rank < axis.time), rank=max(axis.rank - 1, 1))
        if name in _JOINS:
            joined = axis.single and axis.rank == 3 and (dimension or 0) == axis.time
            return axis._replace(single=axis.single and not joined, tuples=0)
        if name in ("split", "chunk", "unbind"):
            return axis._replace(tuples=-1)
        if name == "unstack":
            return axis._replace(time=0)
        return axis._replace(tuples=1) if name == "pad_packed_sequence" else axis

    def _elementwise(self, value: Value) -> Axis | None:
        found = [axis for part in value.inputs if (axis := self.get(part))]
        if len(found) < 2:
            return found[0] if found else None
        surest = min(found, key=lambda axis: (axis.single, axis.assumed))
        guessed = any(axis.guessed for axis in found) if value.op == "phi" else all(axis.guessed for axis in found)
        return surest._replace(origins=frozenset().union(*(axis.origins for axis in found)), guessed=guessed)

    def _indexed(self, axis: Axis, key: Value) -> Axis | None:
        if isinstance(constant(key), str):
            return axis
        if axis.tuples:
            if axis.tuples < 0 or constant(key) == 0:
                return axis._replace(tuples=-1 if axis.tuples == 2 else 0)
            return None
        if axis.single:
            return axis
        index, rank = axis.time, axis.rank
        for dimension, part in positions(key, axis.rank):
            if constant(part, 0) is None or part.name == "newaxis":
                index, rank = index + (dimension <= axis.time), rank + 1
            elif part.op == "slice":
                if axis.at(dimension) and _takes_an_end(part):
                    return None
                if axis.at(dimension) and steps(linear(part.args[0])):
                    return axis._replace(single=True, rank=2)
            elif axis.at(dimension) or (axis.assumed and dimension == 0 and constant(part) == -1):
                return axis._replace(single=True, rank=2) if steps(linear(part)) else None
            else:
                index, rank = index - (dimension < axis.time), rank - 1
        return axis._replace(time=index, rank=max(rank, index + 1))

    @staticmethod
    def _reduced(value: Value, axis: Axis, dimension: Value | None) -> Axis | None:
        if dimension is not None and value.name in ("max", "min") and dimension.op not in ("const", "list"):
            return axis
        reduced = [constant(d) for d in members(dimension)]
        if not reduced or any(not isinstance(d, int) or axis.at(d) for d in reduced):
            return None
        paired = value.name in ("moments", "var_mean", "std_mean") or (
            value.name in ("max", "min") and value.lib in ("torch", "")
        )
        axis = axis._replace(tuples=-paired)
        if any(constant(value.kwargs.get(word)) for word in ("keepdim", "keepdims", "keep_dims")):
            return axis
        index = axis.time - sum(d % axis.rank < axis.time for d in reduced)
        return axis._replace(time=index, rank=max(axis.rank - len(reduced), index + 1))

    @staticmethod
    def _permuted(axis: Axis, order: Sequence[object], swap: bool = False) -> Axis | None:
        numbers = [d for d in order if isinstance(d, int)]
        if axis.single:
            return axis
        if not numbers or len(numbers) < len(order):
            return None
        rank = max(axis.rank, max(numbers) + 1) if swap else len(numbers)
        numbers = [d % rank for d in numbers]
        if swap:
            index = dict(zip(numbers, reversed(numbers), strict=True)).get(axis.time, axis.time)
        elif axis.time in numbers:
            index = numbers.index(axis.time)
        else:
            return None
        return axis._replace(time=index, rank=rank, moved=True, loose=axis.loose and index < 2)

    def _reshaped(self, axis: Axis, sizes: Sequence[Value]) -> Axis | None:
        if axis.single:
            return axis
        rank, free = len(sizes), [n for n, size in enumerate(sizes) if constant(size) == -1]
        named = [n for n, size in enumerate(sizes) if self._is_length(size)]
        if rank > 2 and named and (named[0] or not axis.time):
            return axis._replace(time=named[0], rank=rank, merged=False)
        if rank == 2 and named == [1] and (axis.merged or axis.rank == 2):
            return axis._replace(time=1, rank=2, merged=False)
        if rank <= 2:
            widened = rank == 2 and any(map(self._is_length, (sizes[1], *sizes[1].args)))
            first = sizes[0] if sizes else None
            joins = first is not None and (constant(first) == -1 or any(map(self._is_length, first.args)))
            return axis._replace(time=0, rank=rank, merged=True, loose=False) if joins and not widened else None
        if axis.assumed or (axis.rank == 2 and not axis.merged):
            return axis._replace(time=1, rank=rank)
        if (1 in free and (axis.merged or axis.time == 1)) and not re.search(_HORIZON, " ".join(sizes[2].names)):
            return axis._replace(time=1, rank=rank, merged=False)
        return None

    def _is_length(self, size: Value) -> bool:
        """Whether a size is the number of steps: read from a tensor's time axis, or named so."""
        tensor, dimension = dimension_read(size)
        if tensor is not None and (axis := self.get(tensor)) and not axis.assumed:
            return axis.at(dimension) and not (axis.loose and not dimension)
        if tensor is not None and not size.names:
            return dimension == 1
        names = (*size.names, size.name) if size.op != "binop" else size.names
        return any(re.search(_TIME_LENGTH, name) and not re.search(_HORIZON, name) for name in names)

    @staticmethod
    def _product(left: Axis | None, right: Axis | None) -> Axis | None:
        if left and not left.at(-1):
            return left._replace(origins=left.origins | right.origins) if right else left
        return right if right and right.at(-1) else None

    def _einsum(self, value: Value) -> Axis | None:
        given, _, result = value.args[0].data.replace(" ", "").partition("->")
        for letters, operand in zip(given.split(","), (m for a in value.args[1:] for m in members(a)), strict=False):
            if (axis := self.get(operand)) and len(letters) == axis.rank and letters[axis.time] in result:
                return axis._replace(time=result.index(letters[axis.time]), rank=len(result))
        return None


def _by_pattern(axis: Axis, pattern: object) -> Axis | None:
    """einops: "b n (h d) -> b h n d"."""
    given, result = (re.findall(r"\([^()]*\)|[^\s()]+", side) for side in str(pattern).partition("->")[::2])
    if "..." in given or axis.time >= len(given) or given[axis.time] not in result:
        return None
    index = result.index(given[axis.time])
    return axis._replace(time=index, rank=len(result), moved=axis.moved or index != axis.time, tuples=0)


def positions(key: Value, rank: int) -> list[tuple[int, Value]]:
    """Each part of an index, with the axis that it applies to."""
    parts = key.args if key.op == "list" and key.name == "tuple" else (key,)
    found, dimension = [], 0
    for n, part in enumerate(parts):
        if constant(part) is Ellipsis:
            dimension = rank - sum(constant(later, 0) is not None for later in parts[n + 1 :])
        else:
            found.append((dimension, part))
            dimension += constant(part, 0) is not None
    return found


def dimension_read(size: Value) -> tuple[Value | None, int | None]:
    """(x, n) for `x.size(n)` and `x.shape[n]`."""
    if size.is_call("size") and size.base is not None:
        return size.base, constant(size.arg(0, "dim"))
    if size.op == "index" and size.base is not None and size.base.name in ("shape", "size", "int_shape", "get_shape"):
        return size.base.subject, constant(size.args[0])
    return None, None


def _takes_an_end(part: Value) -> bool:
    """`[-1:]`, `[-horizon:]` and `[:horizon]` pick a forecast out of the steps; `[:-pad]` only trims them."""
    start, stop, _ = part.args
    if sign(start) == -1 or constant(stop) == 1:
        return True
    return sign(stop) == 1 and any(
        re.search(_HORIZON, name) for each in options(stop) for name in (*each.names, each.name)
    )
