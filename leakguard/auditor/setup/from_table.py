"""A table fitted to a model: which columns, how many steps, which targets and on what scale."""

from dataclasses import replace

import numpy as np

from leakguard.auditor.adapters.base import Model
from leakguard.auditor.arrays import scaled
from leakguard.auditor.data.table import Selection, SourceTable
from leakguard.auditor.data.windows import Windows
from leakguard.auditor.options import AuditOptions
from leakguard.auditor.setup import feeding
from leakguard.auditor.setup.forecast_output import misfit
from leakguard.auditor.setup.prepare import Setup, prepare
from leakguard.auditor.setup.window_shape import fit_generated
from leakguard.core.arrays import Array
from leakguard.core.errors import LeakguardError


def table_setup(model: Model, source: SourceTable, options: AuditOptions) -> Setup:
    needed = [port.name for port in model.needed]
    if len(needed) > 1:
        raise LeakguardError(f"a table feeds one input, and the model takes {', '.join(needed)}; pass them in an .npz")
    steps, guessed = _steps(model, options, int(np.bincount(source.timeline.series).max()))
    selection = _columns(model, source, needed[0], steps, options)
    columns, notes = selection.columns, source.timeline.notes()
    notes += [f"The windows hold {', '.join(columns):.200}."] * (not options.columns)
    notes += [f"The model takes any length, so the windows have {steps} steps; --input-shape sets another."] * guessed

    def cut(scale: str, due: Array | None = None) -> tuple[feeding.Fit, Windows]:
        windows = source.windows(needed[0], _scaled(selection, scale), steps, due)
        return feeding.fit_windows(model, windows, options), windows

    first = prepare(*cut(options.scale or "standard"), options)
    due = _due(first, steps, len(columns))
    fits = {scale: cut(scale, due) for scale in ([options.scale] if options.scale else ("none", "standard", "minmax"))}
    errors = {
        scale: misfit(fit.runner, windows, _tried(fit, windows), options) if len(fits) > 1 else 0
        for scale, (fit, windows) in fits.items()
    }
    scale = min(errors, key=lambda scale: errors[scale] * (0.8 if scale == "none" else 1))
    fit, windows = fits[scale]
    if scale != "none":
        chosen = "" if options.scale else ", which suits the model best (--scale sets another)"
        notes.append(f"Each column was put on the {scale} scale of the whole table{chosen}; scores are on that scale.")
    windows.notes += [*notes, "Every window of the table was scored, with any that the model was trained on."]
    windows.cut_here = True
    kind = None if first.kind.doubt and not first.kind.timing else first.kind.name
    setup = prepare(fit, windows, options.replace(outputs=kind))
    setup.kind = replace(first.kind, timing=setup.kind.timing if kind else None)
    return setup


def _tried(fit: feeding.Fit, windows: Windows) -> Array:
    """The windows to compare scales on; neighbours, for a model that mixes them."""
    return windows.stretches(256) if fit.runner.mixes else windows.sample(256)


def _steps(model: Model, options: AuditOptions, rows: int) -> tuple[int, bool]:
    if options.input_shape:
        return next(iter(options.input_shape.values()))[0], False
    fit, _ = fit_generated(model, options)
    steps, declared = fit.pool[fit.runner.main].shape[1], model.ports[0].shape or ()
    if steps in declared[1:] or (declared and fit.runner.layout == "TBF" and declared[0]):
        return steps, False
    free = prepare(fit, None, options.replace(known_future=())).lengths.free
    return (min(steps, max(2, rows // 4)) if free else steps), free


def _scaled(selection: Selection, scale: str) -> Selection:
    return selection._replace(values=scaled(selection.values, scale))


def _columns(model: Model, source: SourceTable, name: str, steps: int, options: AuditOptions) -> Selection:
    """The target alone if the model takes it; else every column of numbers."""
    width = next((shape[1] for shape in options.input_shape.values() if len(shape) == 2), None)
    cause = f"--input-shape has {width} features"
    for columns in source.choices:
        if width in (None, len(columns)):
            selection = source.select(columns)
            try:
                feeding.fit_windows(model, source.windows(name, _scaled(selection, "standard"), steps), options)
            except feeding.Misfit as error:
                cause = str(error).split("\n")[0].removeprefix(f"{source.table.name}: ")
                continue
            return selection
    raise LeakguardError(f"{source.table.name}: {cause}\nName the model's input columns, in order, with --columns A,B.")


def _due(setup: Setup, steps: int, columns: int) -> Array:
    """The step of each target: the next one after each output, or those after the window."""
    if timing := setup.kind.timing:
        return timing.issued + 1
    count, channels = setup.alignment.output_shape
    if setup.alignment.axis:
        count = setup.alignment.steps
    elif count == columns > 1 and channels == 1:
        count = 1  # the next value of every column
    elif (count == 1 or (setup.runner.layout == "BFT" and count == columns)) and channels != columns:
        count = channels
    return steps + np.arange(count)
