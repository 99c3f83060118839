"""A `torch.export` program, which declares its inputs and remembers its modules' names."""

from collections.abc import Callable
from typing import Any

import torch

from leakguard.auditor.adapters.base import Call, Port, layouts_for
from leakguard.auditor.adapters.pytorch import TorchModel, operation_kind
from leakguard.auditor.arrays import arrays_in


class ExportedModel(TorchModel):
    def __init__(self, program: Any) -> None:
        super().__init__(program.module())
        nodes = [node for node in self.module.graph.nodes if node.op == "placeholder"]
        examples = {node.name: node.meta.get("val") for node in nodes}
        self.ports = [
            Port(name, tuple(n if isinstance(n, int) else None for n in value.shape), str(value.dtype).split(".")[1])
            for name, value in examples.items()
            if torch.is_tensor(value)
        ]
        self.constants = {name: value for name, value in examples.items() if not torch.is_tensor(value)}
        self.order, self.nesting = list(examples), program.call_spec.in_spec
        self.optional = ()
        self.layouts = layouts_for(
            self.ports[0].shape, next(filter(None, map(_steps_seen, self.module.graph.nodes)), None)
        )
        tables = [node.args[0].meta["val"] for node in self.module.graph.nodes if "aten.embedding" in str(node.target)]
        self.vocabulary, self.reads_tokens = (len(tables[0]) if tables else None), bool(tables)

    def _apply(self, function: Callable[..., Any], tensors: dict[str, Any]) -> Any:
        arguments, keywords = self.nesting.unflatten([(self.constants | tensors)[name] for name in self.order])
        return function(*arguments, **keywords)

    def trace(self, inputs: dict[str, Any]) -> list[Call]:
        calls: list[Call] = []

        class Recorder(torch.fx.Interpreter):
            def run_node(self, node: Any) -> Any:
                before = arrays_in([self.env[source] for source in node.all_input_nodes])
                answer = super().run_node(node)
                if node.op == "call_function":
                    path = [("", ""), *node.meta.get("nn_module_stack", {}).values()][-1][0]
                    kind = operation_kind(str(node.target), node.args)
                    calls.append(Call(path or node.name, kind, before, arrays_in(answer)))
                return answer

        self._call(Recorder(self.module).run, inputs)
        return calls


def _steps_seen(node: Any) -> int | None:
    operation = str(node.target).split(".")[1] if str(node.target).startswith("aten.") else ""
    if operation in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
        axis = int(node.args[-1] is True)  # batch_first
    elif operation in ("conv1d", "conv2d", "convolution", "softmax", "scaled_dot_product_attention"):
        axis = -2 if "attention" in operation else -1
    else:
        return None
    steps = node.args[0].meta["val"].shape[axis]
    return steps if isinstance(steps, int) else None
