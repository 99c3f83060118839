"""Which files are checked, which project each belongs to, and under which settings."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache

import rignore

from leakguard.core.errors import LeakguardError
from leakguard.core.files import shown

SUFFIXES = (".py", ".ipynb")
CONFIGS = (".yaml", ".yml", ".json", ".toml")
# What pre-commit also hands over as Python.
_ALSO_PYTHON = (".pyi", ".pyw", ".pyt", ".wsgi", ".tac", ".gyp", ".gypi")
_PYTHON_NAMES = ("wscript", ".pdbrc", "SConstruct", "SConscript", "SCsub")
_ROOT_MARKS = ("pyproject.toml", "setup.py")
_NEVER_SOURCE = (
    *(".git", ".hg", ".svn", ".tox", ".nox", ".eggs", ".venv", ".ipynb_checkpoints", ".virtual_documents"),
    *("__pycache__", "__MACOSX", "node_modules", "site-packages", ".mypy_cache", ".ruff_cache", ".pytest_cache"),
)


def walk(folder: str) -> list[str]:
    """The scripts, notebooks and configs under a folder, less what git ignores. An unreadable folder is an error."""
    entries = rignore.walk(
        folder,  # type: ignore[arg-type]  # it takes text too
        ignore_hidden=False,
        read_ignore_files=False,
        read_global_git_ignore=False,
        read_parents_ignores=_repository(folder) is not None,
        require_git=_repository(folder) is not None,
        overrides=[f"!{name}/" for name in _NEVER_SOURCE],
    )
    try:
        paths = [str(entry) for entry in entries]
    except OSError as error:
        raise LeakguardError(f"cannot list {shown(folder)}: {error}; mend its permissions, or ignore it") from error
    environments = tuple(path[: -len("pyvenv.cfg")] for path in paths if path.endswith(os.sep + "pyvenv.cfg"))
    environments = tuple(each for each in environments if each != os.path.join(folder, ""))
    return sorted(
        p
        for p in paths
        if p.lower().endswith(SUFFIXES + CONFIGS) and not p.startswith(environments) and os.path.isfile(p)
    )


def is_config(path: str) -> bool:
    return path.lower().endswith(CONFIGS)


def is_source(path: str) -> bool:
    """Whether a file that was named outright is Python or a config: by its suffix, or its first line."""
    if path.lower().endswith((*SUFFIXES, *CONFIGS, *_ALSO_PYTHON)) or os.path.basename(path).startswith(_PYTHON_NAMES):
        return True
    try:
        with open(path, "rb") as file:
            first = file.readline(200)
    except OSError:
        return True  # reading it will say why
    return first.startswith(b"#!") and b"python" in first


def is_excluded(path: str, patterns: Sequence[str], base: str) -> bool:
    """As in .gitignore: a pattern with a slash is a path from `base`; one without is any file or folder so named."""
    if not patterns:
        return False
    parts = os.path.relpath(path, base).split(os.sep)
    prefixes = ["/".join(parts[: n + 1]) for n in range(len(parts))]
    for pattern in patterns:
        pattern = (os.path.relpath(pattern, base) if _is_inside(pattern, base) else pattern).replace(os.sep, "/")
        anchored, glob = "/" in pattern.rstrip("/"), pattern.removeprefix("./").strip("/")
        for form in (glob, glob.replace("**/", "")):
            if any(fnmatchcase(each, form) for each in (prefixes if anchored else parts)):
                return True
    return False


def _is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def _upwards(folder: str) -> Iterator[str]:
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def _repository(folder: str) -> str | None:
    return next((each for each in _upwards(folder) if os.path.exists(os.path.join(each, ".git"))), None)


class Roots:
    """A file's project: its repository or package, else the working directory, else the folder that was named."""

    def __init__(self, named: Sequence[str]) -> None:
        self._shared = {
            os.path.expanduser("~"),
            os.path.abspath(os.sep),
            "/tmp",
            *map(os.environ.get, ("TMPDIR", "TEMP")),
        }
        self._fallbacks = [os.getcwd(), *sorted(filter(os.path.isdir, named), key=len)]
        self.of = cache(self._find)

    def _find(self, folder: str) -> str:
        above = [each for each in _upwards(folder) if each not in self._shared]
        library = next((n for n, each in enumerate(above) if os.path.basename(each) in _NEVER_SOURCE), None)
        if library is not None:  # an installed package is a project of its own
            return above[max(library - 1, 0)]
        for marks in ((".git",), _ROOT_MARKS):
            for each in above:
                if any(os.path.exists(os.path.join(each, mark)) for mark in marks):
                    return each
        root = next((each for each in self._fallbacks if each in above), folder)
        while os.path.exists(os.path.join(root, "__init__.py")) and os.path.dirname(root) not in self._shared:
            root = os.path.dirname(root)
        return root

    def is_shared(self, root: str) -> bool:
        """A home or temporary folder is not walked in search of a project."""
        return root in self._shared
