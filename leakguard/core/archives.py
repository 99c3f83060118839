"""Zip archives, which models, arrays and workbooks all are."""

import os
import zipfile
import zlib

from leakguard.core.errors import LeakguardError
from leakguard.core.files import shown

DAMAGED = (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)  # as reading raises them
MAX_INFLATION = 2 * 2**30  # bytes by which an archive may grow when unpacked


def refuse_bomb(archive: zipfile.ZipFile, path: str) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > os.path.getsize(path) + MAX_INFLATION:
        raise LeakguardError(
            f"{shown(path)} unpacks to {unpacked / 2**30:,.1f} GiB, past the limit for compressed files; "
            "save it uncompressed"
        )
