"""Everything that the probes need to know first: how to call the model, on which windows, and what its output means."""

from dataclasses import dataclass, replace

import numpy as np

from leakguard.auditor.arrays import Batch
from leakguard.auditor.data import generated
from leakguard.auditor.data.study import Study, study_windows
from leakguard.auditor.data.windows import Windows
from leakguard.auditor.exposure import Exposure, exposure
from leakguard.auditor.feeding import Fit
from leakguard.auditor.forecast import find_forecast
from leakguard.auditor.layout import trained_layout
from leakguard.auditor.options import Options
from leakguard.auditor.probes import vitals
from leakguard.auditor.reading import Reader, Reading
from leakguard.auditor.scoring import Alignment
from leakguard.auditor.subject import Subject
from leakguard.auditor.timing import Lengths, Timing, try_lengths
from leakguard.errors import LeakguardError


@dataclass
class Setting:
    subject: Subject
    windows: Windows | None
    pools: list[Batch]  # windows to probe with, the liveliest first
    response: float
    exposure: Exposure
    lengths: Lengths
    alignment: Alignment
    reading: Reading
    others: list[Timing]  # further outputs with a step axis
    study: Study | None
    assumption: str  # about the layout
    doubts: list[str]  # beside the reading's


def prepare(fit: Fit, windows: Windows | None, options: Options) -> Setting:
    layout = trained_layout(fit, windows, options)
    subject = layout.subject
    lengths = try_lengths(subject, fit.pool)
    alignment = find_forecast(subject, fit.pool, lengths, windows, options)
    pools, response = _pools(subject, fit.pool, alignment.output, windows is not None, options.seed)
    unknown = exposure(pools[0], subject.main, windows.columns if windows else (), options.known_future)
    study = None
    if windows and windows.y is not None:
        study, alignment = study_windows(windows, alignment, lengths.timings.get(alignment.output))
    reader = Reader(subject, unknown, pools[0], lengths, options)
    reading = reader.forecast(alignment, study)
    if reading.timing and alignment.axis is None:
        found = Lengths({alignment.output: reading.timing})
        alignment = find_forecast(subject, fit.pool, found, windows, replace(options, output_key=alignment.output))
    others, doubt = ([], "") if options.output_key else reader.others(alignment.output, reading)
    doubts = [doubt for doubt in (layout.doubt, doubt) if doubt]
    return Setting(
        subject,
        windows,
        pools,
        response,
        unknown,
        lengths,
        alignment,
        reading,
        others,
        study,
        layout.assumption,
        doubts,
    )


def _pools(subject: Subject, first: Batch, output: str, is_data: bool, seed: int) -> tuple[list[Batch], float]:
    """The user's windows, and generated ones: a model fed on the wrong scale saturates, and hides what it reads."""
    rng, blanks, window = np.random.default_rng(seed), generated.blanks_of(first), first[subject.main]
    found = [(vitals.response(subject, first, output), first)]
    if window.dtype.kind != "f" and not is_data:
        return [first], found[0][0]
    likely = [*generated.own_scales(subject.model.statistics(), window.shape[1:]), *[generated.UNIT] * is_data]
    for index, scale in enumerate([*likely, *generated.OTHER_SCALES]):
        if index >= len(likely) and max(response for response, _ in found) >= vitals.LIVELY:
            break
        pool = generated.generate(blanks, rng, scale)
        pool |= {name: array for name, array in first.items() if name != subject.main and is_data}
        try:
            found.append((vitals.response(subject, pool, output), pool))
        except LeakguardError:
            continue  # values that the model refuses
    lively = [pool for response, pool in found if response >= vitals.LIVELY]
    response, best = max(found, key=lambda pair: pair[0])
    pools = lively[:3] or [best]
    return pools + [first] * (is_data and all(pool is not first for pool in pools)), response
