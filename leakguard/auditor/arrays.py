"""The few array types and helpers that every part shares."""

import math
import sys
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from leakguard.core.arrays import Array

Batch = dict[str, Array]  # by input or output name, each with the batch axis first


def is_tensor(value: Any) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, type)


def to_numpy(value: Any) -> Array:
    """A tensor of any framework, on any device, as an array."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = (value.float() if "bfloat" in str(value.dtype) else value).numpy(force=True)
    array = np.asarray(value)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def leaves(value: Any, name: str = "") -> dict[str, Any]:
    """The tensors inside nested tuples, dicts, dataclasses and distributions, by dotted name."""
    torch = sys.modules.get("torch")
    if is_tensor(value):
        return {name or "0": value}
    if isinstance(value, Mapping):
        parts = list(value.items())
    elif isinstance(value, tuple | list):
        parts = list(zip(getattr(value, "_fields", range(len(value))), value, strict=True))
    elif is_dataclass(value):
        parts = [(part.name, getattr(value, part.name)) for part in fields(value)]
    elif torch and isinstance(value, torch.distributions.Distribution):
        base = getattr(value, "base_dist", value)
        parts = [(key, vars(base).get(key)) for key in sorted(base.arg_constraints, key=lambda key: key != "loc")]
    else:
        return {}
    return {k: v for key, part in parts for k, v in leaves(part, f"{name}.{key}" if name else str(key)).items()}


def numeric_leaves(value: Any) -> Batch:
    """Copies of the numeric tensors in a model's answer."""
    arrays = {name: to_numpy(leaf) for name, leaf in leaves(value).items()}
    return {name: array.copy() for name, array in arrays.items() if array.dtype.kind in "fiub"}


def arrays_in(value: Any) -> list[Array]:
    return list(numeric_leaves(value).values())


def size(batch: Batch) -> int:
    return len(next(iter(batch.values())))


def pick(batch: Batch, rows: Any) -> Batch:
    return {name: array[rows] for name, array in batch.items()}


def resized(batch: Batch, rows: int) -> Batch:
    """Exactly this many rows, repeated where there are too few."""
    return pick(batch, np.arange(rows) % size(batch))


def scaled(values: Array, scale: str, axes: tuple[int, ...] = (0,)) -> Array:
    """On the standard or the minmax scale, by statistics over these axes."""
    if scale == "none":
        return values
    low, width = (
        (values.mean(axes), values.std(axes)) if scale == "standard" else (values.min(axes), np.ptp(values, axes))
    )
    return np.asarray((values - low) / np.where(width > 0, width, 1))


def by_channel(array: Array) -> Array:
    """(batch, steps, channels), whatever axes follow the steps."""
    return array.reshape(*array.shape[:2], math.prod(array.shape[2:]))
