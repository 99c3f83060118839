"""Which of a model's outputs is the forecast, and how well it fits the targets."""

from dataclasses import replace

import numpy as np

from leakguard.auditor.arrays import Batch, pick, size
from leakguard.auditor.data.windows import Windows
from leakguard.auditor.harness import scoring
from leakguard.auditor.harness.runner import Runner
from leakguard.auditor.harness.scoring import Alignment
from leakguard.auditor.harness.timing import Lengths, try_lengths
from leakguard.auditor.options import AuditOptions
from leakguard.auditor.setup.layer_evidence import hidden_sequences
from leakguard.core.arrays import Array
from leakguard.core.errors import LeakguardError, suggestion


def find_forecast(
    runner: Runner, pool: Batch, lengths: Lengths, windows: Windows | None, options: AuditOptions
) -> Alignment:
    """The one that the user names, or that matches the targets, or the only one not hidden, or the first."""
    names = [_named_output(runner, options.output_key)] if options.output_key else list(runner.axes)
    axes, steps = {name: timing.axis for name, timing in lengths.timings.items()}, pool[runner.main].shape[1]
    if windows is None or windows.y is None:
        outputs = runner.sample(pool)
        stepped = {name: 1 for name in names if outputs[name].shape[1:2] == (steps,)} | axes
        hidden = hidden_sequences(runner, pool, outputs, stepped) if len(names) > 1 and names[0] in stepped else set()
        name = shown[0] if len(shown := [name for name in names if name not in hidden]) == 1 else names[0]
        return scoring.alone(name, outputs[name], axes.get(name), options.scored_steps)
    rows = windows.sample(max(16, min(64, runner.rows)))
    parts = [runner.run(windows.take(rows[chunk])) for chunk in runner.chunks(len(rows))]
    outputs, y = {name: np.concatenate([part[name] for part in parts]) for name in names}, windows.targets(rows)
    found = [
        a for name in names if (a := scoring.align(name, outputs[name], axes.get(name), y, steps, options.scored_steps))
    ]
    if not found:
        shapes = ", ".join(str((len(windows), *outputs[name].shape[1:])) for name in names)
        raise LeakguardError(
            f"{windows.name}: y has the shape {(len(windows), *y.shape[1:])}, but the model's output has {shapes}; "
            "--output-key picks an output, and --scored-steps N scores only the last N steps"
        )
    return min(found, key=lambda alignment: not alignment.exact)


def _named_output(runner: Runner, key: str) -> str:
    names = list(runner.axes)
    tops = list(dict.fromkeys(name.split(".")[0] for name in names))
    for wanted in (key, *(tops[int(key) : int(key) + 1] if key.isdigit() else ())):
        if found := [name for name in names if name == wanted or name.startswith(f"{wanted}.")]:
            return found[0]
    raise LeakguardError(f"--output-key: the model has no output '{key}'; {suggestion(key, names)}")


def misfit(runner: Runner, windows: Windows, rows: Array, options: AuditOptions, *, warm: bool = False) -> float:
    """The relative error on these windows. `warm` leaves out the first half of the steps, which have little past."""
    batch = windows.take(rows)
    alignment = find_forecast(runner, batch, try_lengths(runner, batch), windows, options)
    if warm and alignment.axis:
        alignment = replace(alignment, steps=(alignment.steps + 1) // 2)
    return relative_error(alignment, forecasts(runner, alignment, batch), alignment.targets(windows.targets(rows)))


def forecasts(runner: Runner, alignment: Alignment, batch: Batch) -> Array:
    parts = [
        alignment.forecasts(runner.run(pick(batch, rows))[alignment.output]) for rows in runner.chunks(size(batch))
    ]
    return np.concatenate(parts)[:, -alignment.steps :]


def relative_error(alignment: Alignment, made: Array, targets: Array) -> float:
    """The error of these forecasts as a share of a constant forecast's."""
    targets = targets.astype(np.float64)
    if alignment.classes:
        return float(
            (made != targets).mean() / max(1 - np.unique(targets, return_counts=True)[1].max() / targets.size, 1e-9)
        )
    constant = np.abs(targets - targets.mean(axis=(0, 1))).mean()
    return float(np.nan_to_num(np.abs(made - targets).mean() / max(constant, 1e-30), nan=np.inf))
