"""A Keras model's call as one TensorFlow graph, which runs many times faster than the call itself."""

import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from leakguard.auditor.adapters.keras_hooks import Record, remembering
from leakguard.auditor.arrays import Batch, leaves

Answer = tuple[Any, list[Record]]  # the outputs, and every layer's call
Inputs = tuple[tuple[str, tuple[int | None, ...], str], ...]  # the name, shape and type of each
_STATEFUL = re.compile("Assign|Random|Scatter|PyFunc|Multinomial|Rng")


class Graph:
    def __init__(self, forward: Callable[[dict[str, Any]], Answer], inputs: Inputs, recurrences: list[Any]) -> None:
        """`recurrences` are the layers that may reuse their last answer."""
        self.tf = tf = sys.modules["tensorflow"]
        self.labels: list[tuple[str, str]] = []
        self.names: list[str] = []

        def traced(tensors: list[Any], remembered: list[list[Any]]) -> Any:
            memories = [list(pair) for pair in remembered]
            with ExitStack() as hooks:
                for layer, memory in zip(recurrences, memories, strict=True):
                    hooks.enter_context(remembering(layer, memory))
                answer, records = forward({name: tensor for (name, _, _), tensor in zip(inputs, tensors, strict=True)})

            def reachable(value: Any) -> list[Any]:  # not those inside a loop's body
                return [t for t in leaves(value).values() if getattr(t, "graph", None) is tensors[0].graph]

            self.labels, self.names = [(path, kind) for path, kind, _, _ in records], list(leaves(answer))
            inner = [(reachable(given), reachable(made)) for _, _, given, made in records]
            return list(leaves(answer).values()), inner, memories

        types = [layer.compute_dtype for layer in recurrences]
        self.blank = [[tf.zeros((0, 0, 0), dtype)] * 2 for dtype in types]
        self.function = tf.function(traced, autograph=False).get_concrete_function(
            [tf.TensorSpec(shape, dtype) for _, shape, dtype in inputs],
            [[tf.TensorSpec([None] * 3, dtype) for _ in range(2)] for dtype in types],
        )
        whole = self.function.graph.as_graph_def()
        nodes = [*whole.node, *(node for function in whole.library.function for node in function.node_def)]
        self.stateless = not any(_STATEFUL.search(node.op) for node in nodes)
        self.memories: dict[int, Any] = {}

    def __call__(self, arrays: Batch, part: int | None = None) -> Answer:
        """What was computed for one `part` of a batch is remembered until that part comes again."""
        tensors = [self.tf.convert_to_tensor(array) for array in arrays.values()]
        outputs, inner, memory = self.function(
            tensors, self.blank if part is None else self.memories.get(part, self.blank)
        )
        if part is not None:
            self.memories[part] = memory
        records = [(path, kind, given, made) for (path, kind), (given, made) in zip(self.labels, inner, strict=True)]
        return dict(zip(self.names, outputs, strict=True)), records
