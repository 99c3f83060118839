"""The serving signature of a TensorFlow SavedModel."""

import sys
from typing import Any

import numpy as np

from leakguard.auditor.adapters.base import Model, Port, layouts_for
from leakguard.auditor.arrays import Batch, numeric_leaves
from leakguard.core.errors import LeakguardError


class SavedModel(Model):
    framework = "SavedModel"

    def __init__(self, loaded: Any) -> None:
        if not loaded.signatures:
            raise LeakguardError("this SavedModel has no serving signature; export it again with model.export()")
        self.loaded = loaded  # the signature does not keep the variables alive
        self.function = loaded.signatures.get("serving_default") or next(iter(loaded.signatures.values()))
        specs = self.function.structured_input_signature[1]
        ports = [Port(name, tuple(s.shape) if s.shape.rank else None, s.dtype.name) for name, s in specs.items()]
        order = [tensor.name.split(":")[0] for tensor in self.function.inputs]
        self.ports = sorted(ports, key=lambda port: order.index(port.name) if port.name in order else 0)
        self.layouts = tuple(layout for layout in layouts_for(self.ports[0].shape, None) if layout != "TBF")
        self.state = [(variable, variable.numpy()) for variable in self.function.variables if not variable.trainable]

    def run(self, inputs: dict[str, Any]) -> Batch:
        for variable, value in self.state:
            variable.assign(value)
        convert = sys.modules["tensorflow"].convert_to_tensor
        answer = self.function(**{port.name: convert(np.asarray(inputs[port.name], port.dtype)) for port in self.ports})
        return numeric_leaves(dict(sorted(answer.items())))
