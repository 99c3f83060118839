"""What kind of model a file holds, told by its content and before any framework is imported."""

import os
import zipfile

from leakguard.core.archives import DAMAGED, refuse_bomb
from leakguard.core.errors import LeakguardError
from leakguard.core.files import shown

WEIGHTS_ONLY = "{0} holds weights but no model; name the model's code: leakguard audit file.py:name --weights {0}"
RUNS_CODE = {"savedmodel": "a SavedModel", "torchscript": "TorchScript", "pt2": "an exported program"}


def refusal(path: str, what: str, other_way: str = "") -> LeakguardError:
    return LeakguardError(
        f"{shown(path)} is {what}, which can run code when loaded, so it was not loaded; "
        f"{other_way}pass --trust if you trust whoever made it"
    )


def identify(path: str, trust: bool) -> str:
    """One of keras, hdf5, shards, savedmodel, torch, torchscript, pt2, safetensors and onnx."""
    if not os.path.exists(path):
        remote = "; leakguard opens local files only" if ":/" in path else ""
        raise LeakguardError(f"{shown(path)}: no such file{remote}")
    try:
        kind = _folder(path) if os.path.isdir(path) else _file(path)
    except DAMAGED as error:
        raise LeakguardError(f"cannot read {shown(path)}: it is damaged or cut short ({error})") from error
    if kind in RUNS_CODE and not trust:
        raise refusal(path, RUNS_CODE[kind])
    return kind


def _folder(path: str) -> str:
    names = set(os.listdir(path))
    if "saved_model.pb" in names:
        return "savedmodel"
    if {"config.json", "model.weights.h5"} <= names:
        return "keras"
    raise LeakguardError(f"{shown(path)} is a folder, but not a SavedModel; name the model's file")


def _file(path: str) -> str:
    with open(path, "rb") as file:
        start = file.read(9)
    if start.startswith(b"\x89HDF"):
        return "hdf5"
    if start.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            refuse_bomb(archive, path)
            names = archive.namelist()
        inner = {name.partition("/")[2] for name in names}
        marks = {"archive_format": "pt2", "serialized_exported_program.json": "pt2", "constants.pkl": "torchscript"}
        for mark, kind in (*marks.items(), ("data.pkl", "torch")):
            if mark in inner or mark in names:
                return kind
        if "config.json" in names:
            return "keras"
    elif path.endswith(".weights.json"):
        return "shards"
    elif start[8:] == b"{":
        return "safetensors"
    elif start.startswith(b"\x80"):
        return "torch"
    elif start.startswith(b"\x08"):
        return "onnx"
    what = {b"": "empty", b"version h": "a Git LFS pointer; run git lfs pull"}.get(start)
    raise LeakguardError(
        f"{shown(path)} is {what}"
        if what
        else f"{shown(path)} is damaged or is no model; name a Keras, PyTorch or ONNX file, or code as file.py:name"
    )
