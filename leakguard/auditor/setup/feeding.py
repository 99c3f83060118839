"""How to call the model: the window's shape, its layout and the batch size, found by trying them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from leakguard.auditor.adapters.base import Model, WeightsError
from leakguard.auditor.arrays import Batch, resized
from leakguard.auditor.data import generated
from leakguard.auditor.data.windows import Recast, Windows
from leakguard.auditor.harness import sensitivity
from leakguard.auditor.harness.mixing import find_mixing
from leakguard.auditor.harness.runner import Runner
from leakguard.auditor.options import AuditOptions
from leakguard.core.arrays import Array
from leakguard.core.errors import LeakguardError

WRAP_ADVICE = "\nIf it takes anything but arrays, audit a function of the window that calls it."
_MIXES = "; fed time first it runs but mixes samples, so if that is its layout, pass --layout TBF"
_BATCH_SIZES = (1, 32, 64, 16, 128, 8, 256, 4, 10, 20, 50, 100, 512)


class Fit(NamedTuple):
    runner: Runner
    pool: Batch  # a few windows that it takes
    rival: Runner | None = None  # a likelier layout, which runs but mixes the samples


class Misfit(LeakguardError):
    """The model takes these windows in no layout."""


def fit_windows(model: Model, windows: Windows, options: AuditOptions) -> Fit:
    """Leaves `windows` in the shape and type that the model takes."""
    main, errors = windows.main, list[LeakguardError]()
    pool = resized(windows.take(windows.sample(generated.POOL)), generated.POOL)
    for sizes, dtype in product(batch_sizes(model), _types(model, main, pool[main])):
        for shape, flat in _shapes(model, main, pool[main].shape[1:]):
            shaped = pool | {main: pool[main].reshape(-1, *shape).astype(dtype)}
            ways = ways_to_feed(model, main, options, sizes)
            trials = [(Runner(model, main, layout, flat, fixed, windows.constants), shaped) for layout, fixed in ways]
            if fit := best_fit(trials, errors):
                windows.inputs[main] = Recast(windows.inputs[main], (len(windows), *shape), dtype)
                return fit
    shapes = ", ".join(f"{name} {array.shape}" for name, array in windows.inputs.items())
    declared = ", ".join(f"{port.name} {port.shape}" for port in model.ports if port.shape)
    raise Misfit(
        f"{windows.name}: the model does not take windows of shape {shapes}"
        f"{f'; it declares {declared}' if declared else ''}: {first_cause(errors)}\n"
        f"Arrays are batch, time, features.{WRAP_ADVICE}"
    )


def _shapes(model: Model, main: str, shape: tuple[int, ...]) -> list[tuple[tuple[int, ...], bool]]:
    """A window's shape, and whether the model takes it as one row."""
    forms = [(shape, False), ((*shape, 1), False) if len(shape) == 1 else (shape, True)]
    if declared := model.port(main).shape:
        return [form for form in forms if (2 if form[1] else len(form[0]) + 1) == len(declared)] or forms[:1]
    if len(shape) == 1 and not model.reads_tokens and model.framework != "callable":
        forms.reverse()  # a recurrent layer would take a table of windows for one long sequence
    return forms


def _types(model: Model, main: str, window: Array) -> list[np.dtype[Any]]:
    """Tokens may be stored as floats, and counts as whole numbers."""
    real, whole = window.dtype if window.dtype.kind == "f" else np.dtype(np.float32), np.dtype(np.int64)
    if not np.array_equal(window, window.astype(np.float64).round()):
        return [real]
    if (model.port(main).dtype or "").startswith(("int", "uint")):
        return [whole]
    return [whole, real] if model.reads_tokens and window[0, 0].size == 1 else [real, whole]


def batch_sizes(model: Model) -> list[list[int | None]]:
    """Any size first; then, for code with a size written into it, the usual ones."""
    if all(port.shape for port in model.ports):
        return [[None], [1]]
    own: list[list[int | None]] = [[model.batch_size]] if model.batch_size else []
    return [[None], *own, list(_BATCH_SIZES)]


def ways_to_feed(
    model: Model, main: str, options: AuditOptions, sizes: list[int | None]
) -> Iterator[tuple[str, int | None]]:
    declared = model.port(main).shape
    for fixed, layout in product(sizes, [options.layout] if options.layout else model.layouts):
        yield layout, (declared[int(layout == "TBF")] if declared and len(declared) > 1 else None) or fixed


def first_cause(errors: list[LeakguardError]) -> str:
    return str(errors[0]) if errors else "it takes a table of windows for one sequence"


def best_fit(trials: list[tuple[Runner, Batch]], errors: list[LeakguardError], *, patient: bool = False) -> Fit | None:
    """The first way that runs and keeps the samples apart; else, unless `patient`, the first that runs."""
    mixing = None
    trials = trials + [
        (replace(runner, swapped=True, axes={}), pool)
        for runner, pool in trials
        if runner.layout == "BFT" and pool[runner.main].ndim == 4 and not runner.flat
    ]
    for runner, pool in trials:
        if mixing and (mixing.runner.fixed is None) != (runner.fixed is None):
            continue
        try:
            _check_declared(runner, pool)
            runner.start(pool)
            sensitivity.noise(runner, pool)
            runner.mixes = find_mixing(runner, pool, list(runner.axes)) is not None
        except WeightsError:
            raise
        except LeakguardError as error:
            errors.append(error)
            continue
        if not runner.mixes:
            return Fit(runner, pool, mixing.runner if mixing else None)
        if runner.layout == "TBF" and len({other.layout for other, _ in trials}) > 1 and not runner.fixed:
            errors.insert(0, LeakguardError(f"{first_cause(errors).removesuffix(_MIXES)}{_MIXES}"))
        elif not patient:
            mixing = mixing or Fit(runner, pool)
    return mixing


def _check_declared(runner: Runner, pool: Batch) -> None:
    """A graph with unknown sizes swallows windows that the model itself would refuse."""
    for port in runner.model.ports:
        if port.shape and port.name in pool:
            fed = runner.arranged(port.name, pool[port.name][: runner.small], pool[runner.main][: runner.small]).shape
            sizes = list(zip(port.shape, fed, strict=False))
            del sizes[int(runner.layout == "TBF" and len(sizes) > 1)]
            if len(fed) == len(port.shape) and any(wanted not in (None, given) for wanted, given in sizes):
                raise LeakguardError(f"the shape of '{port.name}' differs")
