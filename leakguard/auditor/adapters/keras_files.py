"""Keras 2 and 3 files. The configuration is read first, so that nothing that runs code is loaded unasked."""

import builtins
import json
import os
import pathlib
import re
import shutil
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

from leakguard.auditor.adapters.base import Model
from leakguard.auditor.adapters.files import WEIGHTS_ONLY, refusal
from leakguard.auditor.adapters.hdf5 import datasets
from leakguard.auditor.adapters.keras_layers import nodes
from leakguard.auditor.adapters.keras_model import KerasModel
from leakguard.auditor.adapters.saved_model import SavedModel
from leakguard.errors import LeakguardError, require
from leakguard.files import shown
from leakguard.usercode import describe

_RUN_CODE = ("Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer", "TensorFlowOpLayer")
_STOCK = {"layers", "models", "ops", "activations", "initializers", "regularizers", "constraints", "dtype_policies"}
_STOCK |= {"engine", "mixed_precision", "backend", "legacy", "quantizers"}
_STOCK_FUNCTIONS = {"activations", "ops", "initializers"}
_TF_ACTIVATIONS = re.compile(r"tensorflow\.(nn|math|python\.ops\.(gen_)?(nn_ops|math_ops|nn_impl))")
_TF_ARITHMETIC = re.compile(
    r"(compat\.v1\.)?((__operators__|math|nn|linalg|signal)\.\w+|concat|stack|unstack|split|reshape|transpose|squeeze"
    r"|expand_dims|reverse|roll|pad|tile|repeat|cast|shape|where|gather|identity|zeros_like|ones_like|range|einsum"
    r"|clip_by_value|broadcast_to|convert_to_tensor|stop_gradient|zeros|ones|slice|cumsum)"
)


def open_file(path: str, kind: str, trust: bool, imported: list[ModuleType]) -> Model:
    if kind == "savedmodel":
        return SavedModel(require("tensorflow", "keras").saved_model.load(path))
    config, version = _read_config(path, kind)
    own = {name: value for module in imported for name, value in vars(module).items() if _is_own(value)}
    if not trust and (what := next(_code_in(config, own), None)):
        way = "name the file that defines it with --import, or " * what.startswith("the custom")
        raise refusal(path, f"a Keras file with {what}", way)
    with ExitStack() as stack:
        local, suffix = os.path.abspath(path), ".h5" if kind == "hdf5" else ".keras"
        if os.path.isfile(path) and not path.endswith(suffix):  # Keras goes by the name
            local = shutil.copy(path, os.path.join(stack.enter_context(TemporaryDirectory()), f"model{suffix}"))
        keras = _keras_for(version)
        own = (_operations(keras) if kind == "hdf5" else {}) | own
        try:
            return KerasModel(keras.models.load_model(local, own, compile=False, safe_mode=not trust), keras)
        except Exception as error:
            raise LeakguardError(f"cannot load {shown(path)}: {_cause(error, version, keras)}") from error


def _keras_for(version: str) -> ModuleType:
    if version.startswith("2."):
        try:
            return require("tf_keras", "all")
        except LeakguardError:
            pass  # Keras 3 reads the simpler files of Keras 2
    return require("keras", "keras")


def _operations(keras: ModuleType) -> dict[str, Any]:
    """Keras 3 writes operations, such as those of a mask, into an `.h5`, and does not find them again by itself."""
    module = sys.modules.get("keras.src.ops.numpy") if keras.__name__ == "keras" else None
    classes = {name: value for name, value in vars(module).items() if isinstance(value, type)} if module else {}
    return {
        name: value
        for name, value in classes.items()
        if issubclass(value, keras.Operation) and not hasattr(keras.layers, name)
    }


def _is_own(value: Any) -> bool:
    home = str(getattr(value, "__module__", "")).split(".")[0]
    return callable(value) and home not in ("keras", "tf_keras", "tensorflow")


def _read_config(path: str, kind: str) -> tuple[Any, str]:
    """The model's configuration, and the version of Keras that wrote it."""
    if kind == "hdf5":
        with require("h5py", "keras").File(path, "r") as file:
            datasets(file, path)
            if "model_config" not in file.attrs:
                raise LeakguardError(WEIGHTS_ONLY.format(shown(path)))
            version = file.attrs.get("keras_version", "")
            return json.loads(file.attrs["model_config"]), version.decode() if isinstance(version, bytes) else version
    root: Any = pathlib.Path(path) if os.path.isdir(path) else zipfile.Path(path)
    metadata = json.loads((root / "metadata.json").read_bytes())
    return json.loads((root / "config.json").read_bytes()), str(metadata.get("keras_version", ""))


def _code_in(config: Any, own: dict[str, Any]) -> Iterator[str]:
    """Whatever in the configuration makes Keras run, or import, something other than its own layers and the user's."""
    loaded = [sys.modules[name] for name in ("keras", "tf_keras") if name in sys.modules]
    known = {*own, *(name for keras in loaded for name in keras.utils.get_custom_objects())}
    for node in nodes({key: value for key, value in config.items() if key != "compile_config"}):
        kind, module, inner = str(node.get("class_name")), node.get("module"), node.get("config")
        name = str(inner) if kind == "function" else kind
        package, *inside = [part for part in str(module).split(".") if part != "src"]
        if kind in _RUN_CODE:
            yield f"a {kind.strip('_').replace('lambda', 'Lambda')} layer"
        called = str(inner.get("function")) if isinstance(inner, dict) else ""
        if kind in ("TFOpLambda", "SlicingOpLambda") and not _TF_ARITHMETIC.fullmatch(called):
            yield f"a call of tf.{called}"
        if package in ("keras", "tf_keras"):
            if (inside or ["models"])[0] not in (_STOCK_FUNCTIONS if kind == "function" else _STOCK):
                yield f"a reference to {module}.{name}"
        elif module == "builtins" and not hasattr(builtins, name):
            continue  # a function by the name that Keras, or the user, has registered
        elif module and not {name, node.get("registered_name")} & known and not _TF_ACTIVATIONS.fullmatch(str(module)):
            yield f"the custom object {module}.{name}"


def _cause(error: BaseException, version: str, keras: ModuleType) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    text = describe(error)
    if any(
        words in text
        for words in (
            "Could not locate",
            "Unknown layer",
            "Unknown activation",
            "Could not interpret",
            "No module named",
        )
    ):
        return f"{text.split('. ')[0]}. Name the file that defines your custom layers with --import."
    if version.startswith("2.") and keras.__name__ == "keras":
        return f'Keras {version} wrote it, and tf-keras is not installed: pip install ".[all]" in a clone ({text})'
    return f"it is damaged, or Keras {keras.__version__} cannot read what Keras {version} wrote ({text})"
