"""Keras 2 and 3 models on any backend."""

import copy
import inspect
import math
import os
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial, wraps
from itertools import islice
from typing import Any

import numpy as np

from leakguard.auditor.adapters import keras_layers
from leakguard.auditor.adapters.base import Call, Model, Signature, WeightsError, seeded
from leakguard.auditor.adapters.hdf5 import matrices_in
from leakguard.auditor.arrays import Array, Batch, leaves, numeric_leaves, to_numpy
from leakguard.files import shown
from leakguard.usercode import describe

Record = tuple[str, str, Any, Any]  # path, kind, inputs, outputs
Runner = Callable[[Batch], tuple[Any, list[Record]]]
_PLAIN = re.compile(
    "Sequential|Functional|InputLayer|Dense|LSTM|GRU|SimpleRNN|Bidirectional|Conv1D|Embedding|MultiHeadAttention|Add"
    "|Concatenate|Flatten|Activation|ReLU|(Spatial)?Dropout(1D)?|(Batch|Layer)?Normalization"
)


class KerasModel(Model):
    def __init__(self, model: Any, keras: Any, weights: str | None = None) -> None:
        self.model, self.keras, self.weights = model, keras, weights
        self.framework = "Keras" if keras.__name__ == "keras" else "Keras 2"
        self.tf = sys.modules["tensorflow"] if keras.backend.backend() == "tensorflow" else None
        self.layers = list(keras_layers.walk(model))
        self.signature = Signature(model.call)
        self.nesting, self.ports = keras_layers.declared(model)
        if not self.ports:
            self.ports = self.signature.ports
        every = [layer for _, layer in self.layers]
        self.plain = all(
            keras_layers.is_stock(layer) and _PLAIN.fullmatch(type(layer).__name__) for layer in (model, *every)
        )
        self.unknown: list[tuple[int, ...]] | None = None  # sets of axes whose sizes a graph may leave open
        kinds = {str(getattr(layer, "compute_dtype", "")) for layer in every}
        self.epsilon = next((e for kind, e in _EPSILON.items() if kind in kinds), self.epsilon)
        self.floatx = "float64" if self.epsilon == _EPSILON["float64"] else keras.backend.floatx()
        self.vocabulary = next((layer.input_dim for layer in every if type(layer).__name__ == "Embedding"), None)
        self.reads_tokens = self.vocabulary is not None
        self.ports = [port._replace(vocabulary=keras_layers.vocabulary(port, every)) for port in self.ports]
        self.weights_count = sum(math.prod(weight.shape) for weight in model.weights) if model.built else 0
        self.layouts = keras_layers.layouts(every)
        self.graphs: dict[Any, Runner | None] = {}
        self.found: list[tuple[Any, Array]] | None = None  # the state that a call may change, as it was
        self.stateless: dict[Runner, bool] = {}
        self.workers = min(4, os.cpu_count() or 1) if self.tf and self.floatx == keras.backend.floatx() else 1
        self.moving: list[tuple[Any, Array]] = []
        self.pinned = False
        self.undo = ExitStack()
        if weights and model.built:
            self._load_weights()

    def run(self, inputs: dict[str, Any]) -> Batch:
        return numeric_leaves(self._execute(inputs)[0])

    def trace(self, inputs: dict[str, Any]) -> list[Call]:
        return [
            Call(path, kind, list(numeric_leaves(given).values()), list(numeric_leaves(answer).values()))
            for path, kind, given, answer in self._execute(inputs)[1]
        ]

    def run_together(self, batches: list[dict[str, Any]]) -> list[Batch]:
        """A recurrent layer keeps only one core busy, and a graph that has no state can run in several threads."""
        arrays = [self._typed(inputs) for inputs in batches]
        runs = [self._compiled(each) for each in arrays]
        if not all(map(self.stateless.get, runs)):
            return super().run_together(batches)
        with ThreadPoolExecutor(len(runs)) as threads:
            return list(threads.map(lambda run, each: numeric_leaves(run(each)[0]), runs, arrays))

    def _typed(self, inputs: dict[str, Any]) -> Batch:
        dtypes = {port.name: port.dtype for port in self.ports}
        return {
            name: np.array(value, dtypes.get(name) or (self.floatx if value.dtype.kind == "f" else value.dtype))
            for name, value in ((name, np.asarray(value)) for name, value in inputs.items())
        }

    def _execute(self, inputs: dict[str, Any]) -> tuple[Any, list[Record]]:
        arrays = self._typed(inputs)
        with _set(self.keras.backend.floatx, self.keras.backend.set_floatx, self.floatx), seeded(self.seed):
            if self.found is None:
                self._prepare(arrays)
            return self._from_rest(self._compiled(arrays), arrays)

    def _from_rest(self, run: Runner, arrays: Batch) -> tuple[Any, list[Record]]:
        for variable, value in self.moving:
            variable.assign(value)
        if self.pinned and self.tf:
            self.tf.random.set_seed(self.seed)
        return run(arrays)

    def _prepare(self, arrays: Batch) -> None:
        """Build the model if need be, and note the state that each call must start from."""
        if not self.model.built or (self.weights and not self.model.weights):
            self._eager(arrays)
            self.layers = list(keras_layers.walk(self.model))
        if self.weights:
            self._load_weights()
        every = list(self.model._flatten_layers())
        states = [
            s
            for layer in every
            if getattr(layer, "stateful", False)
            for s in leaves(getattr(layer, "states", None)).values()
        ]
        fixed = {id(weight) for weight in self.model.trainable_weights}
        others = [v for v in self.model.variables if id(v) not in fixed and hasattr(v, "assign")]
        self.found = [(variable, to_numpy(variable.numpy()).copy()) for variable in (*others, *states)]
        self.moving = self.found[: len(others)] + [
            (state, np.zeros_like(value)) for state, value in self.found[len(others) :]
        ]

    def _load_weights(self) -> None:
        path, self.weights = self.weights, None
        assert path is not None
        try:
            stored = matrices_in(path)
            self.model.load_weights(path)
            if stored > (own := sum(len(variable.shape) > 1 for variable in self.model.variables)):
                raise ValueError(f"the file has {stored} weight matrices, and the model {own}")  # Keras skips the rest
        except Exception as error:
            raise WeightsError(
                f"the weights in {shown(path)} do not fit the model: {describe(error)}\n"
                "Pass the constructor's arguments with --init, as they were in training."
            ) from error

    def _forward(self, tensors: dict[str, Any]) -> tuple[Any, list[Record]]:
        records: list[Record] = []
        with ExitStack() as patches:
            for path, layer in self.layers:
                patches.enter_context(_recording(layer, path, records))
            if self.nesting is None:
                answer = self.signature.call(
                    lambda *given, **named: self.model(*given, **named, training=False), tensors
                )
            else:
                answer = self.model(self.nesting([tensors[port.name] for port in self.ports]), training=False)
        names = getattr(self.model, "output_names", None)
        if isinstance(answer, list | tuple) and names and len(set(names)) == len(answer):
            answer = dict(zip(names, answer, strict=True))
        return answer, [*records, ("", type(self.model).__name__, tensors, answer)]

    def _eager(self, arrays: Batch) -> tuple[Any, list[Record]]:
        convert = self.tf.convert_to_tensor if self.tf else self.keras.ops.convert_to_tensor
        with ExitStack() as stack:
            if self.keras.backend.backend() == "torch":
                stack.enter_context(sys.modules["torch"].no_grad())
            return self._forward({name: convert(array) for name, array in arrays.items()})

    def _compiled(self, arrays: Batch) -> Runner:
        """One graph for every batch size and length, where the layers allow it.

        Unknown sizes pass Keras's checks of declared shapes, which frees the time axis without a rebuild. A layer may
        compute something else when a size is unknown, so beyond the plain ones such a graph must first prove itself.
        """
        if not self.tf:
            return self._eager
        if self.unknown is None:
            time = -1 if self.layouts[0] == "BFT" else 1
            ways = [(0, time), (time,), (0,)]
            if not self.plain:
                exact = numeric_leaves(self._from_rest(self._graph_for(arrays, ()) or self._eager, arrays)[0])
                ways = list(islice((axes for axes in ways if self._agrees(arrays, axes, exact)), 1))
            self.unknown = ways
        return next(filter(None, (self._graph_for(arrays, axes) for axes in (*self.unknown, ()))), self._eager)

    def _agrees(self, arrays: Batch, axes: tuple[int, ...], exact: Batch) -> bool:
        with suppress(Exception):
            if graph := self._graph_for(arrays, axes):
                ours = numeric_leaves(self._from_rest(graph, arrays)[0])
                close = partial(np.allclose, rtol=100 * self.epsilon, atol=100 * self.epsilon, equal_nan=True)
                return all(
                    ours[name].shape == value.shape and close(ours[name], value) for name, value in exact.items()
                )
        return False

    def _graph_for(self, arrays: Batch, axes: tuple[int, ...]) -> Runner | None:
        """With the sizes of these axes unknown. None where the model cannot be traced so."""

        def blurred(array: Array) -> tuple[int | None, ...]:
            stepped = array.ndim > 2 or (array.ndim == 2 and self.vocabulary and array.shape[1] > 1)
            unknown = {axis % array.ndim for axis in axes if array.ndim and (axis == 0 or stepped)}
            return tuple(None if axis in unknown else n for axis, n in enumerate(array.shape))

        key = tuple((name, blurred(array), array.dtype.name) for name, array in arrays.items())
        if key not in self.graphs:
            self.graphs[key] = None
            with suppress(Exception):
                self.graphs[key] = self._graph(key)
        return self.graphs[key]

    def _graph(self, key: Any) -> Runner:
        tf: Any = self.tf
        labels: list[tuple[str, str]] = []
        names: list[str] = []

        def forward(*tensors: Any) -> Any:
            answer, records = self._forward({name: tensor for (name, _, _), tensor in zip(key, tensors, strict=True)})

            def reachable(value: Any) -> list[Any]:  # not those inside a loop's body
                return [t for t in leaves(value).values() if getattr(t, "graph", None) is tensors[0].graph]

            labels[:] = [(path, kind) for path, kind, _, _ in records]
            names[:] = leaves(answer)
            return list(leaves(answer).values()), [(reachable(given), reachable(made)) for _, _, given, made in records]

        specs = [tf.TensorSpec(shape, dtype) for _, shape, dtype in key]
        graph = tf.function(forward, autograph=False).get_concrete_function(*specs)

        def run(arrays: Batch) -> tuple[Any, list[Record]]:
            outputs, inner = graph(*map(tf.convert_to_tensor, arrays.values()))
            return dict(zip(names, outputs, strict=True)), [
                (a[0], a[1], b[0], b[1]) for a, b in zip(labels, inner, strict=True)
            ]

        operations = graph.graph.as_graph_def()
        kinds = {
            node.op
            for part in (operations, *operations.library.function)
            for node in getattr(part, "node", None) or part.node_def
        }
        self.stateless[run] = not any(re.search("Assign|Random|Scatter|PyFunc|Multinomial|Rng", kind) for kind in kinds)
        return run

    def pin(self) -> None:
        self.pinned = True
        self.graphs.clear()
        if self.tf:
            context = sys.modules["tensorflow.python.eager.context"]
            self.undo.callback(self.tf.random.set_seed, context.global_seed())
        if generators := sys.modules.get("keras.src.random.seed_generator"):
            state = generators.global_seed_generator().state
            self.undo.callback(state.assign, to_numpy(state.numpy()).copy())
            self.moving.append((state, np.array([self.seed % 2**31, 0], state.dtype)))

    def precise(self) -> Model:
        config = copy.deepcopy(self.model.get_config())
        for node in keras_layers.nodes(config):
            if "float" in str(node.get("dtype")):
                node["dtype"] = "float64"
        own = {
            type(layer).__name__: type(layer)
            for layer in self.model._flatten_layers()
            if not keras_layers.is_stock(layer)
        }
        with (
            _set(self.keras.backend.floatx, self.keras.backend.set_floatx, "float64"),
            self.keras.utils.custom_object_scope(own),
        ):
            twin = type(self.model).from_config(config)
        twin.set_weights(self.model.get_weights())
        return KerasModel(twin, self.keras)

    def guesses(self) -> list[tuple[int | None, ...]]:
        widths = [int(weight.shape[-2]) for weight in self.model.weights[:1] if len(weight.shape) > 1]
        return [(None,)] if self.vocabulary else [(None, width) for width in (*widths, 1)]

    def statistics(self) -> list[tuple[Array, Array]]:
        found = []
        for _, layer in self.layers[:4]:
            kind = type(layer).__name__
            if kind in ("Normalization", "BatchNormalization") and layer.built:
                names = ("mean", "variance") if kind == "Normalization" else ("moving_mean", "moving_variance")
                mean, variance = (to_numpy(getattr(layer, name)).astype(float).squeeze() for name in names)
                found.append((mean, np.sqrt(variance)))
            elif kind == "Rescaling" and np.all(layer.scale):
                found.append((-np.divide(layer.offset, layer.scale), np.abs(np.divide(1, layer.scale))))
        return found

    def close(self) -> None:
        for variable, value in self.found or ():
            variable.assign(value)
        self.undo.close()


_EPSILON = {"bfloat16": 2.0**-7, "float16": 2.0**-10, "float32": 2.0**-23, "float64": 2.0**-52}


@contextmanager
def _set(read: Callable[[], Any], write: Callable[[Any], None], value: Any) -> Iterator[None]:
    before = read()
    write(value)
    try:
        yield
    finally:
        write(before)


@contextmanager
def _recording(layer: Any, path: str, records: list[Record]) -> Iterator[None]:
    original, own = layer.call, vars(layer).get("call")
    kind = type(layer).__name__ + (" go_backwards" if getattr(layer, "go_backwards", False) else "")

    @wraps(original)
    def call(*given: Any, **named: Any) -> Any:
        looped = kind == "TimeDistributed" and type(layer).__module__.startswith("keras.") and given[0].shape[1] is None
        answer = _each_step(layer.layer, *given, **named) if looped else original(*given, **named)
        records.append((path, kind, (given, named), answer))
        return answer

    vars(layer)["call"] = call
    try:
        yield
    finally:
        if own is None:
            del vars(layer)["call"]
        else:
            vars(layer)["call"] = own


def _each_step(layer: Any, inputs: Any, training: Any = None, mask: Any = None) -> Any:
    """For an unknown number of steps, Keras 3.16's TimeDistributed makes as many as the batch has windows."""
    tf = sys.modules["tensorflow"]
    takes = inspect.signature(layer.call).parameters

    def step(index: Any) -> Any:
        given = {"training": training, "mask": None if mask is None else mask[:, index]}
        return layer.call(inputs[:, index], **{name: value for name, value in given.items() if name in takes})

    steps = tf.map_fn(step, tf.range(tf.shape(inputs)[1]), fn_output_signature=layer.compute_dtype)
    return tf.transpose(steps, [1, 0, *range(2, steps.shape.rank)])
