"""Windows for a model that came without data: their shape is declared, given, or guessed from the weights."""

from dataclasses import replace

import numpy as np

from leakguard.auditor.adapters.base import Model, Port
from leakguard.auditor.arrays import Batch
from leakguard.auditor.data import generated, input_roles
from leakguard.auditor.data.generated import Blank
from leakguard.auditor.harness.runner import Runner
from leakguard.auditor.options import AuditOptions
from leakguard.auditor.setup.feeding import WRAP_ADVICE, Fit, Misfit, batch_sizes, best_fit, first_cause, ways_to_feed
from leakguard.core.errors import LeakguardError, suggestion

_STEPS = (168, 128, 96, 64, 48, 32, 24, 16, 8)  # to try where the model declares none
_RARE_STEPS = (12, 6, 4, 256, 512, 1024)  # and then these, for a time axis with bounds
_LARGE = 5_000_000  # weights, from which generated windows are kept short


def fit_generated(model: Model, options: AuditOptions) -> tuple[Fit, bool]:
    """Also tells whether the window's shape was a guess."""
    inputs = _Inputs(model, options)
    is_open = not inputs.shapes[inputs.main]
    if is_open and (fit := inputs.as_wide_as_the_first_layer()):
        return fit, True
    errors: list[LeakguardError] = []
    for sizes in batch_sizes(model):
        for guess in _guesses(model, all(inputs.shapes.values()), len(sizes) > 1):
            patient = len(guess) == 1 and not model.vocabulary and is_open
            if fit := best_fit(inputs.trials(guess, sizes), errors, patient=patient):
                return fit, is_open
    needs = " ".join(f"--input-shape {port.name}=STEPS,FEATURES" for port in inputs.ports)
    needs = needs if len(inputs.ports) > 1 else "--input-shape STEPS,FEATURES"
    tried = "of that shape" if inputs.given else "that leakguard could think of"
    raise Misfit(
        f"the model takes no window {tried}: {first_cause(errors)}\n"
        f"Give the window's shape with {needs}, or pass --data.{WRAP_ADVICE}"
    )


class _Inputs:
    """The inputs to generate, the window first."""

    def __init__(self, model: Model, options: AuditOptions) -> None:
        self.model, self.options, self.rng = model, options, np.random.default_rng(options.seed)
        self.given = {
            name: shape for name, shape in _given_shapes(model, options).items() if name not in model.supplied
        }
        declared = [port.name for port in model.needed]
        ports = model.needed + [Port(name) for name in self.given if name not in declared]
        self.shapes = {p.name: (None, *self.given[p.name]) if p.name in self.given else p.shape for p in ports}
        self.main = input_roles.window_of(self.shapes)
        self.ports = sorted(ports, key=lambda port: port.name != self.main)
        for port in self.ports[1:]:
            if input_roles.is_mask(port.name) and not self.shapes[port.name]:
                raise LeakguardError(
                    f"the model needs a mask, '{port.name}', and the verdict depends on it: put yours in --data under "
                    "that name, or audit a module that makes it"
                )

    def as_wide_as_the_first_layer(self) -> Fit | None:
        steps = self.model.lookback
        if not steps or len(self.ports) > 1 or self.options.layout not in (None, "BTF"):
            return None
        pools = [generated.generate({self.main: Blank(shape)}, self.rng) for shape in ((steps, 1), (steps,))]
        return best_fit([(Runner(self.model, self.main), pool) for pool in pools], [], patient=True)

    def trials(self, guess: tuple[int, ...], sizes: list[int | None]) -> list[tuple[Runner, Batch]]:
        """Windows of one step run in many models, and show nothing, so they are left out."""
        trials = []
        for layout, fixed in ways_to_feed(self.model, self.main, self.options, sizes):
            blanks = {port.name: self._blank(port, guess, layout) for port in self.ports}
            shape, is_given = blanks[self.main].shape, self.main in self.given
            if shape[:1] == (1,) and not is_given and None in (self.model.port(self.main).shape or ())[1:]:
                continue
            runner, pool = Runner(self.model, self.main, layout, fixed=fixed), generated.generate(blanks, self.rng)
            trials.append((runner, pool))
            if is_given and len(shape) == 2 and len(self.model.port(self.main).shape or "BF") == 2:
                trials.append((replace(runner, flat=True, axes={}), pool))
        return trials

    def _blank(self, port: Port, guess: tuple[int, ...], layout: str) -> Blank:
        first = next(iter(self.given.values()), guess)
        shape = self.given.get(port.name) or (self._declared(port, layout) if port.shape else first)
        sizes = tuple(n or (1 if axis else first[0]) for axis, n in enumerate(shape))
        return Blank(sizes, self._tokens(port, len(shape) == 1 and shape != (1,)))

    def _declared(self, port: Port, layout: str) -> tuple[int | None, ...]:
        """One window, time first."""
        assert port.shape
        if layout == "TBF" and (len(port.shape) > 2 or port.name == self.main):
            return (port.shape[0], *port.shape[2:])
        return (port.shape[-1], *port.shape[1:-1]) if layout == "BFT" and len(port.shape) > 2 else port.shape[1:]

    def _tokens(self, port: Port, is_sequence: bool) -> int | None:
        """How many different whole numbers the input may hold; None for floats."""
        is_main, whole = port.name == self.main, (port.dtype or "").startswith(("int", "uint", "bool"))
        embedded = is_sequence and (whole or (self.model.reads_tokens and (is_main or not port.shape)))
        tokens = port.vocabulary or (self.model.vocabulary if embedded else None) or (2 if whole else None)
        return 16 if whole and is_main and tokens == 2 and port.dtype != "bool" else tokens


def _given_shapes(model: Model, options: AuditOptions) -> dict[str, tuple[int, ...]]:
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
        return [(steps,) for steps in (*lengths, *_RARE_STEPS)]
    hints = model.guesses() or [(None, 1), (None,), *((None, width) for width in range(2, 9))]
    shapes = [(hint[0] or lengths[0], *hint[1:]) for hint in hints]
    shapes += [(steps, *hint[1:]) for steps in lengths[1:] for hint in hints[:3] if not hint[0]]
    return [tuple(n or 1 for n in shape) for shape in dict.fromkeys(shapes)][: 4 if few else None]
