"""Everything that the probes need to know first: how to call the model, on which windows, and what its output means."""

from dataclasses import dataclass, replace

import numpy as np

from leakguard.auditor import feeding, scoring
from leakguard.auditor.arrays import Array, Batch, pick, resized, size
from leakguard.auditor.data import generated, roles
from leakguard.auditor.data.copies import Cells
from leakguard.auditor.data.link import Link, find_link, presumed_link
from leakguard.auditor.data.runs import Overlap, overlap
from leakguard.auditor.data.windows import Windows
from leakguard.auditor.exposure import Exposure, exposure
from leakguard.auditor.options import Options
from leakguard.auditor.probes import vitals
from leakguard.auditor.scoring import Alignment
from leakguard.auditor.subject import Subject
from leakguard.auditor.timing import Lengths, Reader, Reading, Timing, try_lengths
from leakguard.errors import LeakguardError, suggestion

_STUDIED = 3000  # windows, for the probes that look at the data


@dataclass
class Study:
    """Some windows and their targets, (windows, steps, channels), and how they lie in their series."""

    inputs: Batch
    targets: Array
    overlap: Overlap
    link: Link | None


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
    study: Study | None = None
    assumption: str = ""  # about the layout
    doubt: str = ""


def prepare(fit: feeding.Fit, windows: Windows | None, options: Options) -> Setting:
    subject, assumption, doubt = _trained_layout(fit, windows, options)
    lengths = try_lengths(subject, fit.pool)
    alignment = _forecast(subject, fit.pool, lengths, windows, options)
    pools, response = _pools(subject, fit.pool, alignment.output, windows is not None, options.seed)
    open_ = exposure(pools[0], subject.main, windows.columns if windows else (), options.known_future)
    reader = Reader(subject, open_, pools[0], lengths, options)
    study = None
    if windows and windows.y is not None:
        study, alignment = _study(windows, alignment, lengths.timings.get(alignment.output))
    reading = reader.read(alignment.output, alignment if study else None, study.link if study else None)
    if reading.timing and subject.main not in reading.timing.inputs:
        reading = _without_covariates(reading, pools[0], open_, alignment, study)
    if reading.timing and alignment.axis is None:
        axes = Lengths({alignment.output: reading.timing})
        alignment = _forecast(subject, fit.pool, axes, windows, replace(options, output_key=alignment.output))
    others = [] if options.output_key else _other_timings(reader, alignment.output, reading)
    return Setting(
        subject, windows, pools, response, open_, lengths, alignment, reading, others, study, assumption, doubt
    )


def _without_covariates(
    reading: Reading, pool: Batch, open_: Exposure, alignment: Alignment, study: Study | None
) -> Reading:
    """Inputs that cover the horizon may be read in any order, unless they hold the targets, as a decoder's do."""
    assert reading.timing

    def holds_targets(name: str) -> bool:
        if study and len(study.targets) >= 20:
            if any(Cells(study.inputs[name]).copies(study.targets[:, (alignment.steps - 1) // 2, 0], 0)):
                return True
            if study.link and not study.link.doubtful:
                return False
        if roles.is_decoder(name) != roles.is_covariate(name):
            return roles.is_decoder(name)
        like_targets = pool[name].dtype.kind != "f" or pool[name][0, 0].size == alignment.y_shape[1]
        return like_targets and not roles.is_covariate(name)

    unknown = [name for name in reading.timing.inputs if open_.open[name].any()]
    decoded = tuple(filter(holds_targets, unknown))
    assumed = [f"'{name}' is known ahead" for name in unknown if name not in decoded]
    assumed += [f"'{name}' holds earlier targets" for name in decoded if not roles.is_decoder(name) and not study]
    if not decoded:
        return Reading("horizon", "the outputs follow covariates that cover the horizon", None, " and ".join(assumed))
    for name in set(unknown) - set(decoded):
        open_.assumed.add(name)
    return replace(reading, assumption=" and ".join(filter(None, (reading.assumption, *assumed))))


def _other_timings(reader: Reader, forecast: str, reading: Reading) -> list[Timing]:
    """Further outputs with a step axis; but what an encoder makes of a finished past is no forecast."""
    timings = []
    for name in reader.outputs:
        if name != forecast and reader.has_steps(name) and (timing := reader.read(name).timing):
            same_clock = reading.timing and timing.inputs == reading.timing.inputs
            on_window = reader.subject.main in timing.inputs
            if same_clock or (not reading.timing and on_window and not roles.is_inner(name)):
                timings.append(timing)
    return timings


def _forecast(subject: Subject, pool: Batch, lengths: Lengths, windows: Windows | None, options: Options) -> Alignment:
    """The output to score: the one that the user names, or that matches the targets, or the first."""
    names = [_named_output(subject, options.output_key)] if options.output_key else list(subject.axes)
    axes = {name: timing.axis for name, timing in lengths.timings.items()}
    if windows is None or windows.y is None:
        output = subject.run(resized(pool, subject.small))[names[0]]
        return scoring.alone(names[0], output, axes.get(names[0]), options.scored_steps)
    rows, steps = windows.sample(max(16, min(64, subject.rows))), pool[subject.main].shape[1]
    parts = [subject.run(windows.take(rows[chunk])) for chunk in subject.chunks(len(rows))]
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


def _named_output(subject: Subject, key: str) -> str:
    names = list(subject.axes)
    tops = list(dict.fromkeys(name.split(".")[0] for name in names))
    for wanted in (key, *(tops[int(key) : int(key) + 1] if key.isdigit() else ())):
        if found := [name for name in names if name == wanted or name.startswith(f"{wanted}.")]:
            return found[0]
    raise LeakguardError(f"--output-key: the model has no output '{key}'; {suggestion(key, names)}")


def _study(windows: Windows, alignment: Alignment, timing: Timing | None) -> tuple[Study, Alignment]:
    rows = windows.stretches(_STUDIED)
    inputs, targets = windows.take(rows), alignment.targets(windows.targets(rows))
    window = inputs[windows.main]
    own_clock = timing and windows.main in timing.inputs
    expected = int(timing.issued[-alignment.steps]) + 1 if timing and own_clock else window.shape[1]
    how = overlap(window)
    link = find_link(window, targets, how, expected) or presumed_link(window, targets, expected)
    if link and not link.pace and alignment.output_shape == alignment.y_shape == (alignment.steps, 1) and not timing:
        across = find_link(window, targets.swapaxes(1, 2), how, expected)  # one step of several channels?
        if across and len(across.channels) == alignment.steps:
            row = (1, alignment.steps)
            return Study(inputs, targets.swapaxes(1, 2), how, across), replace(
                alignment, output_shape=row, y_shape=row, steps=1
            )
    return Study(inputs, targets, how, link), alignment


def misfit(subject: Subject, windows: Windows, options: Options, *, shuffled: bool = False) -> float:
    """The model's error on a few windows, as a share of a constant forecast's."""
    rows = windows.stretches(256) if subject.mixes and not shuffled else windows.sample(256)
    rows = np.random.default_rng(0).permutation(rows) if shuffled else rows
    batch = windows.take(rows)
    alignment = _forecast(subject, batch, try_lengths(subject, batch), windows, options)
    return relative_error(subject, alignment, batch, alignment.targets(windows.targets(rows)))


def forecasts(subject: Subject, alignment: Alignment, batch: Batch) -> Array:
    parts = [
        alignment.forecasts(subject.run(pick(batch, rows))[alignment.output]) for rows in subject.chunks(size(batch))
    ]
    return np.concatenate(parts)[:, -alignment.steps :]


def relative_error(subject: Subject, alignment: Alignment, batch: Batch, targets: Array) -> float:
    made, targets = forecasts(subject, alignment, batch), targets.astype(np.float64)
    if alignment.classes:
        return float(
            (made != targets).mean() / max(1 - np.unique(targets, return_counts=True)[1].max() / targets.size, 1e-9)
        )
    constant = np.abs(targets - targets.mean(axis=(0, 1))).mean()
    return float(np.nan_to_num(np.abs(made - targets).mean() / max(constant, 1e-30), nan=np.inf))


def _trained_layout(fit: feeding.Fit, windows: Windows | None, options: Options) -> tuple[Subject, str, str]:
    """The layout, what is assumed about it, and what is in doubt.

    One that mixes samples is how the model was trained only if it fits clearly better, and beats a constant.
    """
    apart, mixing = fit.subject, fit.rival
    assumption = "your code feeds it time first" if mixing and apart.layout == "TBF" else ""
    if not mixing or windows is None or windows.y is None:
        return apart, assumption, ""
    try:
        in_order, shuffled = (misfit(mixing, windows, options, shuffled=shuffled) for shuffled in (False, True))
    except LeakguardError:
        return apart, "", ""
    try:
        ours = misfit(apart, windows, options)
    except LeakguardError:
        return mixing, "", ""
    if min(in_order, shuffled) < 0.9 * min(ours, 1):
        return mixing, "", ""
    if shuffled < min(1.03 * ours, 0.75):
        doubt = (
            "The model is built time first, but fits as well when it runs across shuffled windows, as does one "
            "trained without batch_first=True. Say how your code feeds it, with --layout BTF or --layout TBF."
        )
        return apart, assumption, doubt
    return apart, "" if ours < 0.9 * min(in_order, shuffled) else assumption, ""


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
