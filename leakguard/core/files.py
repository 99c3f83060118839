"""Paths as reports show them, and writes that lose nothing."""

import os
from contextlib import suppress
from types import ModuleType

from leakguard.core.errors import LeakguardError


def shown(path: str | os.PathLike[str]) -> str:
    """The path relative to the working directory, with `/`."""
    with suppress(ValueError):  # on another Windows drive
        path = os.path.relpath(path)
    return os.fspath(path).replace(os.sep, "/")


def modules_in(package: ModuleType) -> list[str]:
    """The names of a package's modules, without importing them."""
    return sorted(name[:-3] for name in os.listdir(package.__path__[0]) if name.endswith(".py") and name[0] != "_")


def write_atomically(path: str | os.PathLike[str], data: bytes, *, durable: bool = True) -> None:
    """Replace the file whole or not at all, keeping its permissions and any link that points to it."""
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".leakguard-{os.urandom(6).hex()}.tmp")
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe cannot be replaced
            with open(path, "wb") as file:
                file.write(data)
            return
        with open(draft, "xb") as file:
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            os.chmod(draft, os.stat(target).st_mode)
        os.replace(draft, target)
    except OSError as error:
        raise LeakguardError(f"cannot write {shown(path)}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            os.unlink(draft)
