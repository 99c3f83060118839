"""Are the data on the scale that the model was trained on?"""

import numpy as np

from leakguard.auditor.arrays import pick, scaled, size, spread
from leakguard.auditor.data.study import Study
from leakguard.auditor.forecast import forecasts, relative_error
from leakguard.auditor.result import figure
from leakguard.auditor.scoring import Alignment
from leakguard.auditor.subject import Subject
from leakguard.errors import LeakguardError


def wrong_scale(subject: Subject, alignment: Alignment, study: Study) -> str | None:
    """A note on a model that loses to a constant, and is far off in level or does much better on rescaled windows."""
    if alignment.classes or subject.model.untrained or study.inputs[subject.main].dtype.kind != "f":
        return None
    rows = spread(size(study.inputs), 128)
    batch, targets = pick(study.inputs, rows), study.targets[rows].astype(np.float64)
    if not targets.std():
        return None
    made, window = forecasts(subject, alignment, batch).astype(np.float64), batch[subject.main]
    if (error := relative_error(alignment, made, targets)) < 0.9:
        return None
    advice = "Pass the data on the scale of training (for a table, --scale); until then the scores mean little."
    for scale in ("standard", "minmax"):
        rescaled = batch | {subject.main: scaled(window, scale, (0, 1)).astype(window.dtype)}
        try:
            remade = forecasts(subject, alignment, rescaled)
        except LeakguardError:
            continue
        for wanted in (targets, scaled(targets, scale, (0, 1))):
            if relative_error(alignment, remade, wanted) < 0.7 * min(error, 1):
                return f"The model seems trained on another scale: it fits far better on the {scale} one. {advice}"
    if error > 1 and (abs(made.mean() - targets.mean()) > 0.75 * targets.std() or made.std() > 3 * targets.std()):
        levels = [f"{figure(part.mean())} ± {figure(part.std())}" for part in (made, targets)]
        return f"The forecasts ({levels[0]}) are on another scale than the targets ({levels[1]}). {advice}"
    return None
