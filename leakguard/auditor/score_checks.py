"""The scores: with the window cut, beside naive forecasts, and whether they mean anything."""

import math

import numpy as np

from leakguard.auditor import scoring
from leakguard.auditor.arrays import pick, size
from leakguard.auditor.options import Options
from leakguard.auditor.probes.baselines import Baselines, baselines
from leakguard.auditor.probes.scale import wrong_scale
from leakguard.auditor.probes.truncation import BASELINE, Cutter, Tally
from leakguard.auditor.progress import tracked
from leakguard.auditor.result import METRIC_NAMES, AuditReport, Finding, Scores, Truncation, figure
from leakguard.auditor.setting import Setting


def cuts_for(setting: Setting, options: Options) -> list[int]:
    timing, windows = setting.reading.timing, setting.windows
    steps = timing.steps if timing else setting.pools[0][setting.subject.main].shape[1]
    return options.cuts(steps, windows.step_seconds if windows else None)


def check_scores(setting: Setting, options: Options, cuts: list[int], report: AuditReport) -> None:
    subject, alignment, timing = setting.subject, setting.alignment, setting.reading.timing
    windows, study = setting.windows, setting.study
    cutter = Cutter(subject, setting.exposure, alignment, timing, setting.lengths.free, options.allow_lookahead)
    live = bool(timing and cutter.remaining(1) > timing.first)  # the last step left at k = 1 stands for production
    metric = options.metric or ("accuracy" if alignment.classes else "mae")
    tally = Tally(cutter, sorted({*cuts, 1}) if live else cuts, metric, study.link if study else None)
    if not study or not windows:
        pool = pick(setting.pools[0], slice(subject.rows))
        tally.add(pool, None)
        report.truncation = [tally.row(k, 1, True) for k in cuts]
        report.forecast = cutter.picture(pool, None, cuts[-1]) if cuts else None
        if options.max_collapse:
            report.undecided.append("--max-collapse needs a score: pass --data with targets.")
        return
    steps = np.array([cutter.remaining(1) - 1 - timing.first]) if live and timing else np.arange(alignment.steps)
    seen = int(timing.issued[timing.first + steps[0]]) if timing and windows.main in timing.inputs else None
    window = study.inputs[windows.main]
    naive = baselines(study.link, window, study.targets, window.shape[1] - 1 if seen is None else seen, steps)
    rows = windows.scored(options.seed)
    for chunk in tracked(list(subject.chunks(len(rows))), "scoring"):
        batch, targets = windows.take(rows[chunk]), alignment.targets(windows.targets(rows[chunk]))
        tally.add(batch, targets)
        for name, made in naive.forecasts(batch[windows.main]).items() if naive else ():
            tally.count(name, BASELINE, made, targets[:, steps])
    report.windows = len(rows)
    if len(rows) < len(windows):
        report.notes.append(
            f"A sample of {len(rows):,} of the {len(windows):,} windows was scored, by seed {options.seed}."
        )
    span = (window.shape[1] + (0 if timing else alignment.steps)) / study.overlap.distinct * len(rows) / len(windows)
    report.truncation = [tally.row(k, max(span, 1), bool(study.overlap.stride)) for k in cuts]
    middle = [size(study.inputs) // 2]
    report.forecast = cutter.picture(pick(study.inputs, middle), study.targets[middle], cuts[-1]) if cuts else None
    _judge_skill(tally, ("like after", 1) if live else ("evaluation", 0), naive, setting, report)
    _judge_collapse(options.max_collapse, report)


def _judge_skill(
    tally: Tally, production: tuple[str, int], naive: Baselines | None, setting: Setting, report: AuditReport
) -> None:
    names = [name for name, k in tally.losses if k == BASELINE]
    scores = [tally.score(*key) for key in (("evaluation", 0), production, *((name, BASELINE) for name in names))]
    evaluation, real, *others = (math.nan if value is None else value for value in scores)
    report.scores = Scores(tally.metric, evaluation, real, dict(zip(names, others, strict=True)))
    ours = np.concatenate(tally.losses[production])
    if not np.isfinite(ours).all():
        report.undecided.append("The model's forecasts are not finite for some windows. Check the scale of --data.")
    misfed = wrong_scale(setting.subject, setting.alignment, setting.study) if setting.study else None
    report.notes[:0] = filter(None, [misfed])
    if not naive:
        report.not_checked.append(
            "Skill against naive forecasts: the targets were not found as later values of an input."
        )
        return
    theirs = {name: np.concatenate(tally.losses[name, BASELINE]) for name in names}
    best = (max if tally.metric == "accuracy" else min)(names, key=lambda name: theirs[name].mean())
    ratio = scoring.worsening(tally.metric, ours, theirs[best])
    if (ratio or 0) > 1.001 or (ratio is None and np.isfinite(ours).all() and ours.mean() != theirs[best].mean()):
        metric = METRIC_NAMES[tally.metric]
        beaten = f"{best} ({figure(report.scores.baselines[best])})"
        message = f"in production the model ({metric} {figure(real)}) loses to {beaten}"
        help_ = (
            "Mend the leak and retrain."
            if report.leaks
            else "Train it further, or check that the data is as it was in training."
        )
        report.findings.append(Finding("no-skill", message, misfed or help_))


def _judge_collapse(limit: float | None, report: AuditReport) -> None:
    def collapse(row: Truncation) -> float:
        from_perfect = row.collapse is None and row.full is not None and row.full != row.truncated
        return math.inf if from_perfect else row.collapse or 0

    if limit and (worst := max(report.truncation, key=collapse, default=None)) and collapse(worst) > limit:
        times = "from perfect" if worst.collapse is None else f"{figure(worst.collapse)} times"
        message = f"without its last {worst.k} steps the score collapses {times}, beyond the limit of {limit:g}"
        help_ = "An honest model also collapses without its latest steps; the like-for-like figure tells them apart."
        report.findings.append(Finding("collapse", message, help_))
