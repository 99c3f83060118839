"""Windows for a model that came without data: their shape is declared, given, or guessed from the weights."""

from dataclasses import replace

import numpy as np

from leakguard.auditor.adapters.base import Model, Port
from leakguard.auditor.data import generated, roles
from leakguard.auditor.data.generated import Blank
from leakguard.auditor.feeding import WRAP_ADVICE, Fit, Misfit, batch_sizes, best_fit, first_cause, ways_to_feed
from leakguard.auditor.options import Options
from leakguard.auditor.subject import Subject
from leakguard.errors import LeakguardError, suggestion

_STEPS = (168, 128, 96, 64, 48, 32, 24, 16, 8)  # to try where the model declares none
_LARGE = 5_000_000  # weights, from which generated windows are kept short


def fit_generated(model: Model, options: Options) -> tuple[Fit, bool]:
    """Also tells whether the window's shape was a guess."""
    rng = np.random.default_rng(options.seed)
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
        if fit := best_fit([(Subject(model, main), pool) for pool in spans], [], patient=True):
            return fit, True
    errors: list[LeakguardError] = []
    for sizes in batch_sizes(model):
        for guess in _guesses(model, all(shapes.values()), len(sizes) > 1):
            trials = []
            for layout, fixed in ways_to_feed(model, main, options, sizes):
                blanks = {port.name: _blank(model, port, given, guess, layout, port.name == main) for port in ports}
                trials.append((Subject(model, main, layout, fixed=fixed), generated.generate(blanks, rng)))
                shape = blanks[main].shape
                if main in given and len(shape) == 2 and len(model.port(main).shape or "BF") == 2:
                    trials.append((replace(trials[-1][0], flat=True, axes={}), trials[-1][1]))
            if fit := best_fit(trials, errors, patient=len(guess) == 1 and not model.vocabulary and not shapes[main]):
                return fit, not shapes[main]
    needs = " ".join(f"--input-shape {port.name}=STEPS,FEATURES" for port in ports)
    way = f"Give the window's shape with {needs if len(ports) > 1 else '--input-shape STEPS,FEATURES'}, or pass --data."
    tried = "of that shape" if given else "that leakguard could think of"
    raise Misfit(f"the model takes no window {tried}: {first_cause(errors)}\n{way}{WRAP_ADVICE}")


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
