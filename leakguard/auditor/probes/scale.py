"""Are the data on the scale that the model was trained on?"""

import numpy as np

from leakguard.auditor.arrays import pick, scaled, size
from leakguard.auditor.harness.runner import Runner
from leakguard.auditor.harness.scoring import Alignment
from leakguard.auditor.setup.forecast_output import forecasts, relative_error
from leakguard.auditor.setup.window_sample import WindowSample
from leakguard.core.arrays import spread
from leakguard.core.errors import LeakguardError
from leakguard.core.text import figure


def wrong_scale(runner: Runner, alignment: Alignment, sample: WindowSample) -> str | None:
    """A note on a model that loses to a constant, and is far off in level or does much better on rescaled windows."""
    if alignment.classes or runner.model.untrained or sample.inputs[runner.main].dtype.kind != "f":
        return None
    rows = spread(size(sample.inputs), 128)
    batch, targets = pick(sample.inputs, rows), sample.targets[rows].astype(np.float64)
    if not targets.std():
        return None
    made, window = forecasts(runner, alignment, batch).astype(np.float64), batch[runner.main]
    if (error := relative_error(alignment, made, targets)) < 0.9:
        return None
    advice = "Pass the data on the scale of training (for a table, --scale); until then the scores mean little."
    for scale in ("standard", "minmax"):
        rescaled = batch | {runner.main: scaled(window, scale, (0, 1)).astype(window.dtype)}
        try:
            remade = forecasts(runner, alignment, rescaled)
        except LeakguardError:
            continue
        for wanted in (targets, scaled(targets, scale, (0, 1))):
            if relative_error(alignment, remade, wanted) < 0.7 * min(error, 1):
                return f"The model seems trained on another scale: it fits far better on the {scale} one. {advice}"
    if error > 1 and (abs(made.mean() - targets.mean()) > 0.75 * targets.std() or made.std() > 3 * targets.std()):
        levels = [f"{figure(part.mean())} ± {figure(part.std())}" for part in (made, targets)]
        return f"The forecasts ({levels[0]}) are on another scale than the targets ({levels[1]}). {advice}"
    return None
