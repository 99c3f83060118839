"""How to call the model: the window's shape, its layout and the batch size, found by trying them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from leakguard.auditor.adapters.base import Model, Port, WeightsError
from leakguard.auditor.arrays import Array, Batch, resized
from leakguard.auditor.data import generated, roles
from leakguard.auditor.data.generated import Blank
from leakguard.auditor.data.windows import Recast, Windows
from leakguard.auditor.options import Options
from leakguard.auditor.probes import vitals
from leakguard.auditor.probes.batch import find_mixing
from leakguard.auditor.subject import Subject
from leakguard.errors import LeakguardError, suggestion

_STEPS = (168, 128, 96, 64, 48, 32, 24, 16, 8)  # to try where the model declares none
_LARGE = 5_000_000  # weights, from which generated windows are kept short
_WRAP = "\nIf it takes anything but arrays, audit a function of the window that calls it."
_MIXES = "; fed time first it runs but mixes samples, so if that is its layout, pass --layout TBF"
_BATCH_SIZES = (1, 32, 64, 16, 128, 8, 256, 4, 10, 20, 50, 100, 512)


class Fit(NamedTuple):
    subject: Subject
    pool: Batch  # a few windows that it takes
    rival: Subject | None = None  # a likelier layout, which runs but mixes the samples


class Misfit(LeakguardError):
    """The model takes these windows in no layout."""


def fit_windows(model: Model, windows: Windows, options: Options) -> Fit:
    """Leaves `windows` in the shape and type that the model takes."""
    main, errors = windows.main, list[LeakguardError]()
    pool = resized(windows.take(windows.sample(generated.POOL)), generated.POOL)
    for sizes, dtype in product(_batch_sizes(model), _types(model, main, pool[main])):
        for shape, flat in _shapes(model, main, pool[main].shape[1:]):
            shaped = pool | {main: pool[main].reshape(-1, *shape).astype(dtype)}
            ways = _ways(model, main, options, sizes)
            trials = [(Subject(model, main, layout, flat, fixed, windows.constants), shaped) for layout, fixed in ways]
            if fit := _best(trials, errors):
                windows.inputs[main] = Recast(windows.inputs[main], (len(windows), *shape), dtype)
                return fit
    shapes = ", ".join(f"{name} {array.shape}" for name, array in windows.inputs.items())
    declared = ", ".join(f"{port.name} {port.shape}" for port in model.ports if port.shape)
    raise Misfit(
        f"{windows.name}: the model does not take windows of shape {shapes}"
        f"{f'; it declares {declared}' if declared else ''}: {_cause(errors)}\nArrays are batch, time, features.{_WRAP}"
    )


def _shapes(model: Model, main: str, shape: tuple[int, ...]) -> list[tuple[tuple[int, ...], bool]]:
    """A window's shape, and whether the model takes it as one row."""
    forms = [(shape, False), ((*shape, 1), False) if len(shape) == 1 else (shape, True)]
    if declared := _port(model, main).shape:
        return [form for form in forms if (2 if form[1] else len(form[0]) + 1) == len(declared)] or forms[:1]
    if len(shape) == 1 and not model.reads_tokens and model.framework != "callable":
        forms.reverse()  # a recurrent layer would take a table of windows for one long sequence
    return forms


def _types(model: Model, main: str, window: Array) -> list[np.dtype[Any]]:
    """Tokens may be stored as floats, and counts as whole numbers."""
    real, whole = window.dtype if window.dtype.kind == "f" else np.dtype(np.float32), np.dtype(np.int64)
    if not np.array_equal(window, window.astype(np.float64).round()):
        return [real]
    if (_port(model, main).dtype or "").startswith(("int", "uint")):
        return [whole]
    return [whole, real] if model.reads_tokens and window[0, 0].size == 1 else [real, whole]


def fit_generated(model: Model, options: Options, rng: np.random.Generator) -> tuple[Fit, bool]:
    """Also tells whether the window's shape was a guess."""
    ports = [port for port in model.ports if not roles.is_supplied(port.name)] or model.ports
    given = _given_shapes(model, ports, options)
    given = {name: shape for name, shape in given.items() if not roles.is_supplied(name) or name in model.optional}
    ports += [Port(name) for name in given if name not in {port.name for port in ports}]
    shapes = {port.name: (None, *given[port.name]) if port.name in given else port.shape for port in ports}
    main = roles.window_of(shapes)
    ports.sort(key=lambda port: port.name != main)
    if masks := [port.name for port in ports if roles.is_mask(port.name) and not shapes[port.name]]:
        raise LeakguardError(
            f"the model needs a mask, '{masks[0]}', and the verdict depends on it: put yours in --data under that "
            "name, or audit a module that makes it"
        )
    if model.lookback and len(ports) == 1 and not shapes[main] and options.layout in (None, "BTF"):
        spans = [generated.generate({main: Blank(shape)}, rng) for shape in ((model.lookback, 1), (model.lookback,))]
        if fit := _best([(Subject(model, main), pool) for pool in spans], [], patient=True):
            return fit, True
    errors: list[LeakguardError] = []
    for sizes in _batch_sizes(model):
        for guess in _guesses(model, all(shapes.values()), len(sizes) > 1):
            trials = []
            for layout, fixed in _ways(model, main, options, sizes):
                blanks = {port.name: _blank(model, port, given, guess, layout, port.name == main) for port in ports}
                trials.append((Subject(model, main, layout, fixed=fixed), generated.generate(blanks, rng)))
                shape = blanks[main].shape
                if main in given and len(shape) == 2 and len(_port(model, main).shape or "BF") == 2:
                    trials.append((replace(trials[-1][0], flat=True, axes={}), trials[-1][1]))
            if fit := _best(trials, errors, patient=len(guess) == 1 and not model.vocabulary and not shapes[main]):
                return fit, not shapes[main]
    needs = " ".join(f"--input-shape {port.name}=STEPS,FEATURES" for port in ports)
    way = f"Give the window's shape with {needs if len(ports) > 1 else '--input-shape STEPS,FEATURES'}, or pass --data."
    tried = "of that shape" if given else "that leakguard could think of"
    raise Misfit(f"the model takes no window {tried}: {_cause(errors)}\n{way}{_WRAP}")


def _given_shapes(model: Model, ports: list[Port], options: Options) -> dict[str, tuple[int, ...]]:
    names = [*(port.name for port in model.ports), *model.optional]
    given = {}
    for key, shape in options.input_shape.items():
        if key not in names and not key.isdigit():
            raise LeakguardError(f"--input-shape: the model has no input '{key}'; {suggestion(key, names)}")
        given[names[int(key)] if key not in names and int(key) < len(names) else key] = shape
    return given


def _guesses(model: Model, declared: bool, few: bool) -> list[tuple[int, ...]]:
    lengths = sorted(_STEPS, key=lambda steps: steps > 32) if model.weights_count > _LARGE else _STEPS
    if declared:
        return [(steps,) for steps in lengths]
    hints = model.guesses() or [(None, 1), (None,), *((None, width) for width in range(2, 9))]
    shapes = [(hint[0] or lengths[0], *hint[1:]) for hint in hints]
    shapes += [(steps, *hint[1:]) for steps in lengths[1:] for hint in hints[:3] if not hint[0]]
    return [tuple(n or 1 for n in shape) for shape in dict.fromkeys(shapes)][: 4 if few else None]


def _blank(
    model: Model, port: Port, given: dict[str, tuple[int, ...]], guess: tuple[int, ...], layout: str, main: bool
) -> Blank:
    shape: tuple[int | None, ...] = guess
    if port.name in given:
        shape = given[port.name]
    elif port.shape:
        shape = port.shape[1:]
        if layout == "TBF" and (len(port.shape) > 2 or main):
            shape = (port.shape[0], *port.shape[2:])
        elif layout == "BFT" and len(port.shape) > 2:
            shape = (port.shape[-1], *port.shape[1:-1])
    elif given:
        shape = next(iter(given.values()))
    steps = next(iter(given.values()), guess)[0]
    whole = (port.dtype or "").startswith(("int", "uint", "bool"))
    tokens = model.vocabulary if len(shape) == 1 and (main or whole or not port.shape) and shape != (1,) else None
    tokens = port.vocabulary or (tokens if whole or model.reads_tokens else None) or (2 if whole else None)
    if whole and main and tokens == 2 and port.dtype != "bool":
        tokens = 16
    return Blank(tuple(n or (1 if axis else steps) for axis, n in enumerate(shape)), tokens)


def _port(model: Model, name: str) -> Port:
    return next((port for port in model.ports if port.name == name), Port(name))


def _batch_sizes(model: Model) -> list[list[int | None]]:
    """Any size first; then, for code with a size written into it, the usual ones."""
    if all(port.shape for port in model.ports):
        return [[None], [1]]
    own: list[list[int | None]] = [[model.batch_size]] if model.batch_size else []
    return [[None], *own, list(_BATCH_SIZES)]


def _ways(model: Model, main: str, options: Options, sizes: list[int | None]) -> Iterator[tuple[str, int | None]]:
    declared = _port(model, main).shape
    for fixed, layout in product(sizes, [options.layout] if options.layout else model.layouts):
        yield layout, (declared[int(layout == "TBF")] if declared and len(declared) > 1 else None) or fixed


def _cause(errors: list[LeakguardError]) -> str:
    return str(errors[0]) if errors else "it takes a table of windows for one sequence"


def _best(trials: list[tuple[Subject, Batch]], errors: list[LeakguardError], *, patient: bool = False) -> Fit | None:
    """The first way that runs and keeps the samples apart; else, unless `patient`, the first that runs."""
    mixing = None
    trials = trials + [
        (replace(subject, swapped=True, axes={}), pool)
        for subject, pool in trials
        if subject.layout == "BFT" and pool[subject.main].ndim == 4 and not subject.flat
    ]
    for subject, pool in trials:
        if mixing and (mixing.subject.fixed is None) != (subject.fixed is None):
            continue
        try:
            _check_declared(subject, pool)
            subject.start(pool)
            vitals.noise(subject, pool)
            subject.mixes = find_mixing(subject, pool, list(subject.axes)) is not None
        except WeightsError:
            raise
        except LeakguardError as error:
            errors.append(error)
            continue
        if not subject.mixes:
            return Fit(subject, pool, mixing.subject if mixing else None)
        if subject.layout == "TBF" and len({other.layout for other, _ in trials}) > 1 and not subject.fixed:
            errors.insert(0, LeakguardError(f"{_cause(errors).removesuffix(_MIXES)}{_MIXES}"))
        elif not patient:
            mixing = mixing or Fit(subject, pool)
    return mixing


def _check_declared(subject: Subject, pool: Batch) -> None:
    """A graph with unknown sizes swallows windows that the model itself would refuse."""
    for port in subject.model.ports:
        if port.shape and port.name in pool:
            fed = subject.arranged(
                port.name, pool[port.name][: subject.small], pool[subject.main][: subject.small]
            ).shape
            sizes = list(zip(port.shape, fed, strict=False))
            del sizes[int(subject.layout == "TBF" and len(sizes) > 1)]
            if len(fed) == len(port.shape) and any(wanted not in (None, given) for wanted, given in sizes):
                raise LeakguardError(f"the shape of '{port.name}' differs")
