"""The options of one audit, checked once whether they come from the command line, settings or Python."""

import json
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from leakguard.errors import LeakguardError, suggestion
from leakguard.report import SEVERITIES, Severity

CHOICES = {
    "metric": ("mae", "rmse", "mse", "smape", "r2", "accuracy"),
    "layout": ("BTF", "TBF", "BFT"),
    "outputs": ("per-step", "horizon"),
    "scale": ("standard", "minmax", "none"),
    "fail_on": SEVERITIES,
}
MAX_WINDOW = 50_000_000  # values in one window
_SECONDS = {"ms": 0.001, "s": 1, "min": 60, "m": 60, "t": 60, "h": 3600, "d": 86400, "w": 604800}


@dataclass(frozen=True)
class Options:
    data: Any = None
    targets: Any = None
    target: str | None = None
    columns: tuple[str, ...] = ()
    time: str | None = None
    scale: str | None = None
    freq: float | None = None  # seconds
    k: tuple[int | str, ...] = ()
    metric: str | None = None
    max_collapse: float | None = None
    weights: str | None = None
    init: Mapping[str, Any] = field(default_factory=dict)
    input_shape: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # by input name, or by position
    layout: str | None = None
    outputs: str | None = None
    output_key: str | None = None
    scored_steps: int | None = None
    known_future: tuple[str, ...] = ()
    allow_lookahead: int = 0
    imports: tuple[str, ...] = ()
    trust: bool = False
    seed: int = 0
    fail_on: Severity = "error"
    folder: str = "."  # where relative paths start
    configured: bool = False  # listed in the settings, where more must be checked

    def path(self, name: str | os.PathLike[str]) -> str:
        return os.path.normpath(os.path.join(self.folder, os.path.expanduser(name)))

    def cuts(self, steps: int, step_seconds: float | None) -> list[int]:
        """The values of k, in steps."""
        cuts = sorted({k if isinstance(k, int) else _in_steps(k, self.freq or step_seconds) for k in self.k})
        if cuts and cuts[-1] >= steps:
            raise LeakguardError(f"-k {cuts[-1]} leaves nothing of a window of {steps} steps; choose k below {steps}")
        return cuts or [k for k in (1, 6, 24) if k < steps]


def parse(given: Mapping[str, Any], *, folder: str = ".", configured: bool = False) -> Options:
    """Check options spelled with hyphens or underscores. None means absent."""
    values = {}
    for spelled, value in given.items():
        name = spelled.replace("-", "_").removesuffix("_")
        name = "import" if name == "imports" else name
        if name not in _READERS:
            known = (known.replace("_", "-") if configured else known for known in _READERS)
            raise LeakguardError(f"there is no option '{spelled}'; {suggestion(spelled, known)}")
        if value is not None:
            try:
                values["imports" if name == "import" else name] = _READERS[name](value)
            except (TypeError, ValueError, RecursionError) as error:
                flag = "-k" if name == "k" else f"--{name.replace('_', '-')}"
                raise LeakguardError(f"{flag} cannot be {value!r:.80}: {error}") from error
    return Options(**values, folder=folder, configured=configured)


def _seconds(text: object) -> float:
    match = re.fullmatch(r"(\d*\.?\d+)?\s*([a-z]+)", str(text).strip().lower())
    if not match or match[2] not in _SECONDS or not float(match[1] or 1):
        raise ValueError("write a length of time as in 30s, 15min, 24h, 7d or 1w")
    return float(match[1] or 1) * _SECONDS[match[2]]


def _in_steps(span: str, step: float | None) -> int:
    if not step:
        raise LeakguardError(f"-k {span} needs the length of a step: pass --freq (as in --freq 1h), or k in steps")
    steps = _seconds(span) / step
    if not math.isclose(steps, round(steps)):
        raise LeakguardError(f"-k {span} is not a whole number of steps of {step:g} seconds")
    return round(steps)


def _whole(least: int) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        if not re.fullmatch(r"\d{1,18}", str(value).strip()) or int(value) < least:
            raise ValueError(f"it takes whole numbers from {least}")
        return int(value)

    return read


def _text(value: Any) -> str:
    if isinstance(value, bool) or not (isinstance(value, str | os.PathLike) or hasattr(value, "__index__")):
        raise TypeError("it takes a name")
    return str(value)


def _items(value: Any) -> tuple[str, ...]:
    """One value or several, each perhaps a list with commas."""
    if isinstance(value, str):
        return tuple(part.strip() for part in value.split(",") if part.strip())
    if hasattr(value, "__iter__") and not isinstance(value, Mapping):
        return tuple(item for part in value for item in _items(part))
    return (_text(value),)


def _cuts(value: Any) -> tuple[int | str, ...]:
    return tuple(k if k[-1].isalpha() and _seconds(k) else _whole(1)(k) for k in _items(value))


def _shapes(value: Any) -> dict[str, tuple[int, ...]]:
    if not isinstance(value, Mapping):
        several = not isinstance(value, str) and hasattr(value, "__iter__")
        listed = value if several and any(hasattr(part, "__iter__") for part in value) else [value]
        named: list[Any] = [
            part.split("=", 1) if isinstance(part, str) and "=" in part else (i, part) for i, part in enumerate(listed)
        ]
        value = dict(named)
    shapes = {str(name): tuple(map(_whole(1), _items(shape))) for name, shape in value.items()}
    if not all(shape and math.prod(shape) <= MAX_WINDOW for shape in shapes.values()):
        raise ValueError(f"write STEPS,FEATURES, with at most {MAX_WINDOW:,} values in a window")
    return shapes


def _arguments(value: Any) -> Mapping[str, Any]:
    arguments = json.loads(value) if isinstance(value, str) else value
    if not isinstance(arguments, Mapping):
        raise TypeError('it takes a JSON object, as in {"hidden": 32}')
    return arguments


def _ratio(value: Any) -> float:
    if isinstance(value, bool) or not 0 < float(value) < math.inf:
        raise ValueError("it takes a ratio above 0")
    return float(value)


def _flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise TypeError("it is true or false")
    return value


def _choice(words: tuple[str, ...]) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        for word in words:
            if word.lower() == str(value).lower().replace("_", "-"):
                return word
        raise ValueError(suggestion(str(value), words))

    return read


_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("data", "targets"), lambda value: value),
    **dict.fromkeys(("target", "time", "weights", "output_key"), _text),
    **dict.fromkeys(("columns", "known_future", "import"), _items),
    **{name: _choice(words) for name, words in CHOICES.items()},
    "freq": _seconds,
    "k": _cuts,
    "max_collapse": _ratio,
    "init": _arguments,
    "input_shape": _shapes,
    "scored_steps": _whole(1),
    "allow_lookahead": _whole(0),
    "trust": _flag,
    "seed": _whole(0),
}
