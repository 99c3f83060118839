"""From a path, a reference to code or a live object to a `Model`. Frameworks are imported only when needed."""

import inspect
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from types import ModuleType
from typing import Any

from leakguard.auditor.adapters.base import Model
from leakguard.auditor.adapters.files import WEIGHTS_ONLY, identify
from leakguard.auditor.adapters.function import FunctionModel, within
from leakguard.auditor.options import AuditOptions
from leakguard.core.errors import LeakguardError, require
from leakguard.core.files import shown
from leakguard.experiment import user_code
from leakguard.experiment.seeds import seeded


@contextmanager
def opened(source: Any, options: AuditOptions) -> Iterator[Model]:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    imported = [user_code.load_module(name, options.folder) for name in options.import_]
    is_file = isinstance(source, os.PathLike) or (isinstance(source, str) and not user_code.is_reference(source))
    if is_file:
        if options.init or options.weights:
            raise LeakguardError("--weights and --init go with a model named by code, as in file.py:name")
        model = _from_file(options.path(source), options.trust, imported)
    else:
        model = _from_code(source, options, imported)
    model.seed = options.seed
    try:
        yield model
    finally:
        with user_code.silenced():
            model.close()


def _from_file(path: str, trust: bool, imported: list[ModuleType]) -> Model:
    kind = identify(path, trust)
    if kind in ("safetensors", "shards"):
        raise LeakguardError(WEIGHTS_ONLY.format(shown(path)))
    if trust:  # the file may name modules beside it
        user_code.search_in(os.path.dirname(path), os.curdir)
    with user_code.running(f"{shown(path)} is damaged, or needs other versions: loading it"):
        if kind == "onnx":
            for package in ("onnx", "onnxruntime"):
                require(package, "onnx")
            from leakguard.auditor.adapters.onnx_graph import OnnxModel

            return OnnxModel(path)
        if kind in ("keras", "hdf5", "savedmodel"):
            from leakguard.auditor.adapters import keras_files

            return keras_files.open_file(path, kind, trust, imported)
        require("torch", "torch")
        from leakguard.auditor.adapters import pytorch_files

        return pytorch_files.open_file(path, kind, trust, imported)


def _from_code(source: Any, options: AuditOptions, imported: list[ModuleType]) -> Model:
    weights = options.path(options.weights) if options.weights else None
    kind = identify(weights, options.trust) if weights else ""
    found = source
    if isinstance(source, str):
        _import_torch_first(options.path(source.rpartition(":")[0]))
        with seeded(options.seed):
            found = user_code.load(source, options.folder)
        imported = [*imported, *filter(None, [inspect.getmodule(found)])]
    made = _is_maker(found, options)
    with user_code.running(f"building {source if isinstance(source, str) else 'the model'}"), seeded(options.seed):
        if made:
            found = found(**options.init)
        elif options.init:
            raise LeakguardError("--init goes with a class or function that makes a model, and this is one already")
        if weights and not made and not isinstance(source, str):
            raise LeakguardError("weights would overwrite the live model's; load them yourself, or pass its class")
        model = _adapt(found, weights, kind, options, imported)
    model.untrained = made and not weights
    return model


def _import_torch_first(path: str) -> None:
    """A file may build its model as it is imported, and PyTorch can be seeded only once it is loaded."""
    with suppress(OSError, ImportError), open(path, "rb") as file, user_code.silenced():
        if re.search(rb"^\s*(import|from) torch\b", file.read(), re.MULTILINE):
            import_module("torch")


def _is_maker(found: Any, options: AuditOptions) -> bool:
    """A class, or a function that can be called with --init alone. Any other function is itself the model."""
    if not (inspect.isclass(found) or inspect.isroutine(found)):
        return False
    try:
        signature = inspect.signature(found)
        signature.bind(**options.init)
    except ValueError:
        return False
    except TypeError as error:
        if inspect.isclass(found) or options.init or options.weights:
            raise LeakguardError(
                f"cannot build {found.__name__}: {error}; give its arguments with --init JSON"
            ) from error
        return False
    spread = any(p.kind == p.VAR_POSITIONAL for p in signature.parameters.values())
    return inspect.isclass(found) or not (spread or getattr(found, "__name__", "") == "forward")


def _adapt(found: Any, weights: str | None, kind: str, options: AuditOptions, imported: list[ModuleType]) -> Model:
    for name in ("keras", "tf_keras"):  # before torch: on that backend a Keras model is a module too
        owner = found.__self__ if inspect.ismethod(found) and found.__name__.startswith("predict") else found
        if (
            (keras := sys.modules.get(name))
            and isinstance(owner, keras.layers.Layer)
            and (owner is found or found.__module__.startswith(name))
        ):
            from leakguard.auditor.adapters.keras_model import KerasModel

            return KerasModel(owner, keras, weights)
    if torch := sys.modules.get("torch"):
        from leakguard.auditor.adapters import pytorch, pytorch_exported, pytorch_files

        if isinstance(found, torch.nn.Module):
            if weights:
                pytorch_files.load_weights(found, weights, kind, options.trust, imported)
            return pytorch.TorchModel(found)
        if type(found).__name__ == "ExportedProgram" and not weights:
            return pytorch_exported.ExportedModel(found)
    function = found if callable(found) else getattr(found, "predict", None)
    if weights or not callable(function):
        wanted = "a Keras or PyTorch model, which --weights needs" if weights else "a model or a callable"
        raise LeakguardError(f"a {type(found).__name__} is not {wanted}")
    if torch and (modules := within(function, torch.nn.Module)):
        from leakguard.auditor.adapters.pytorch_function import TorchFunction

        return TorchFunction(function, modules)
    return FunctionModel(function)
