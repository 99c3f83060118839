"""A table fitted to a model: which columns, how many steps, which targets and on what scale."""

from dataclasses import replace

import numpy as np

from leakguard.auditor import feeding
from leakguard.auditor.adapters.base import Model
from leakguard.auditor.arrays import Array, scaled
from leakguard.auditor.data import roles, table
from leakguard.auditor.data.windows import Windows
from leakguard.auditor.forecast import misfit
from leakguard.auditor.guessing import fit_generated
from leakguard.auditor.options import Options
from leakguard.auditor.setting import Setting, prepare
from leakguard.errors import LeakguardError


def table_setting(model: Model, options: Options) -> Setting:
    series = table.Series(options)
    needed = [port.name for port in model.ports if not roles.is_supplied(port.name)] or [model.ports[0].name]
    if len(needed) > 1:
        raise LeakguardError(f"a table feeds one input, and the model takes {', '.join(needed)}; pass them in an .npz")
    steps, guessed = _steps(model, options, len(series.table))
    columns, values, notes = _columns(model, series, needed[0], steps, options)
    notes += [f"The model takes any length, so the windows have {steps} steps; --input-shape sets another."] * guessed

    def cut(scale: str, due: Array | None = None) -> tuple[feeding.Fit, Windows]:
        windows = series.windows(needed[0], scaled(values, scale), columns, steps, due)
        return feeding.fit_windows(model, windows, options), windows

    first = prepare(*cut(options.scale or "standard"), options)
    due = _due(first, steps, len(columns))
    fits = {scale: cut(scale, due) for scale in ([options.scale] if options.scale else ("none", "standard", "minmax"))}
    errors = {
        scale: misfit(fit.subject, windows, _tried(fit, windows), options) if len(fits) > 1 else 0
        for scale, (fit, windows) in fits.items()
    }
    scale = min(errors, key=lambda scale: errors[scale] * (0.8 if scale == "none" else 1))
    fit, windows = fits[scale]
    if scale != "none":
        chosen = "" if options.scale else ", which suits the model best (--scale sets another)"
        notes.append(f"Each column was put on the {scale} scale of the whole table{chosen}; scores are on that scale.")
    windows.notes += [*notes, "Every window of the table was scored, with any that the model was trained on."]
    kind = None if first.reading.doubt and not first.reading.timing else first.reading.kind
    setting = prepare(fit, windows, replace(options, outputs=kind))
    setting.reading = replace(first.reading, timing=setting.reading.timing if kind else None)
    return setting


def _tried(fit: feeding.Fit, windows: Windows) -> Array:
    """The windows to compare scales on; neighbours, for a model that mixes them."""
    return windows.stretches(256) if fit.subject.mixes else windows.sample(256)


def _steps(model: Model, options: Options, rows: int) -> tuple[int, bool]:
    if options.input_shape:
        return next(iter(options.input_shape.values()))[0], False
    fit, _ = fit_generated(model, options)
    steps, declared = fit.pool[fit.subject.main].shape[1], model.ports[0].shape or ()
    if steps in declared[1:] or (declared and fit.subject.layout == "TBF" and declared[0]):
        return steps, False
    free = prepare(fit, None, replace(options, known_future=())).lengths.free
    return (min(steps, max(2, rows // 4)) if free else steps), free


def _columns(
    model: Model, series: table.Series, name: str, steps: int, options: Options
) -> tuple[list[str], Array, list[str]]:
    """The target alone if the model takes it; else every column of numbers."""
    width = next((shape[1] for shape in options.input_shape.values() if len(shape) == 2), None)
    cause = f"--input-shape has {width} features"
    for columns in series.choices:
        if width in (None, len(columns)):
            values, notes = series.values(columns)
            try:
                feeding.fit_windows(model, series.windows(name, scaled(values, "standard"), columns, steps), options)
            except feeding.Misfit as error:
                cause = str(error).split("\n")[0].removeprefix(f"{series.table.name}: ")
                continue
            return columns, values, notes + [f"The windows hold {', '.join(columns):.200}."] * (not options.columns)
    raise LeakguardError(f"{series.table.name}: {cause}\nName the model's input columns, in order, with --columns A,B.")


def _due(setting: Setting, steps: int, columns: int) -> Array:
    """The step of each target: the next one after each output, or those after the window."""
    if timing := setting.reading.timing:
        return timing.issued + 1
    count, channels = setting.alignment.output_shape
    if setting.alignment.axis:
        count = setting.alignment.steps
    elif count == columns > 1 and channels == 1:
        count = 1  # the next value of every column
    elif (count == 1 or (setting.subject.layout == "BFT" and count == columns)) and channels != columns:
        count = channels
    return steps + np.arange(count)
