"""Safe reading of HDF5 files, which can point to other files or declare arrays far larger than themselves."""

import json
import os
import re
from typing import Any

from leakguard.auditor.adapters.base import WeightsError
from leakguard.core.archives import MAX_INFLATION
from leakguard.core.errors import LeakguardError, require
from leakguard.core.files import shown


def datasets(file: Any, path: str) -> dict[str, Any]:
    """The arrays of an open file, unread. Refuses a file that does either of those things."""
    h5py, found = require("h5py", "keras"), {}
    links: list[tuple[str, Any]] = []
    file.visititems_links(lambda name, link: links.append((name, link)))
    for name, link in links:
        item = None if isinstance(link, h5py.ExternalLink) else file[name]
        if item is None or (isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)):
            raise LeakguardError(f"{shown(path)} takes its weights from other files; save it again with Keras")
        if isinstance(item, h5py.Dataset):
            found[name] = item
    if (total := sum(item.nbytes for item in found.values())) > os.path.getsize(path) + MAX_INFLATION:
        raise LeakguardError(f"{shown(path)} unpacks to {total / 2**30:,.1f} GiB; save it again with Keras")
    return found


def _shards(path: str) -> set[str]:
    """The files that an index of sharded weights names."""
    with open(path, "rb") as file:
        listed = json.load(file)["weight_map"].values()
    names = {name for entry in listed for name in ([entry] if isinstance(entry, str) else entry)}
    for name in names:
        is_beside = name == os.path.basename(name) and name.endswith(".h5")
        if not is_beside or not os.path.isfile(os.path.join(os.path.dirname(path), name)):
            raise WeightsError(f"{shown(path)} names the shard {name}, which is not beside it; copy every shard there")
    return {os.path.join(os.path.dirname(path), name) for name in names}


def matrices_in(path: str) -> int:
    """How many of a Keras file's weights have two axes or more; 0 if it is no HDF5."""
    h5py = require("h5py", "keras")
    if path.endswith(".weights.json"):
        return sum(map(matrices_in, _shards(path)))
    if not h5py.is_hdf5(path):
        return 0
    with h5py.File(path, "r") as file:
        return sum(
            item.ndim > 1 for name, item in datasets(file, path).items() if not re.search("optimizer|metric", name)
        )
