"""The probes that need only the model, and what each adds to the report."""

import numpy as np

from leakguard.auditor.arrays import Batch, pick
from leakguard.auditor.data import roles
from leakguard.auditor.options import Options
from leakguard.auditor.probes import advice, vitals
from leakguard.auditor.probes.batch import find_mixing
from leakguard.auditor.probes.blame import blame, in_batch, in_time
from leakguard.auditor.probes.causality import Causality, CausalityProbe, Leak
from leakguard.auditor.probes.influence import influence_map, looks_ahead
from leakguard.auditor.result import AuditReport, Finding, figure
from leakguard.auditor.setting import Setting
from leakguard.auditor.timing import Timing, clocks


def check_vitals(setting: Setting, report: AuditReport) -> None:
    if setting.response < vitals.ALIVE:
        fault = "are not finite" if setting.response < 0 else "barely move when the inputs change"
        way = "Check its weights" + (
            "" if setting.windows else ", or pass --data with windows on the scale of training"
        )
        report.undecided.append(f"The model's outputs {fault}, at every scale tried, so a leak could not show. {way}.")
    elif noise := vitals.noise(setting.subject, setting.pools[0]):
        report.undecided.append(
            f"Two runs on the same windows differ by {figure(noise)} with every seed held, which could hide a leak. "
            "Switch off the model's randomness or state for inference, or draw from the framework's global generator."
        )


def check_batch(setting: Setting, report: AuditReport) -> None:
    subject = setting.subject
    outputs = [setting.alignment.output, *(timing.output for timing in setting.others)]
    mixing = find_mixing(subject, setting.pools[0], outputs)
    subject.mixes = mixing is not None
    if subject.small == 1:
        report.checked.append("Batch: the model takes one window at a time.")
    elif not mixing:
        report.checked.append("Batch: a window's output does not change with the other windows.")
    else:
        judge = in_batch(subject.small, mixing.row)
        culprit = blame(subject, mixing.before, mixing.after, _unlike(setting), mixing.output, judge)
        message = (
            "a window's output changes with the other windows of its batch, and later windows hold its future"
            + advice.naming(culprit)
        )
        report.findings.append(
            Finding("mixes-batch", message, advice.for_batch(culprit), (culprit and culprit.path) or None)
        )


def _unlike(setting: Setting) -> Batch:
    """Windows other than those that a probe starts from."""
    return pick(setting.pools[0], slice(None, None, -1))


def check_causality(setting: Setting, options: Options, report: AuditReport) -> None:
    reading, subject = setting.reading, setting.subject
    if not reading.timing and not reading.doubt:
        report.checked.append("Causality: the forecast comes after the whole window, so no layer can see past it.")
    for timing in filter(None, (reading.timing, *setting.others)):
        if not any(setting.exposure.open[name].any() for name in timing.inputs):
            continue
        result = CausalityProbe(
            subject, setting.exposure, timing, options.allow_lookahead, setting.pools, options.seed
        ).run()
        if not result.leak:
            _record_coverage(result, timing, setting, options, report)
        else:
            report.findings.insert(0, _finding(result.leak, setting, options))
            break
    _record_exemptions(setting, options, report)


def _finding(leak: Leak, setting: Setting, options: Options) -> Finding:
    timing, example, model = leak.timing, leak.example, leak.subject.model
    judge = in_time(timing.steps, example.issued_at + options.allow_lookahead + 1)
    culprit = blame(leak.subject, leak.before, leak.after, _unlike(setting), timing.output, judge)
    reach = leak.lookahead
    words = f"up to {reach} steps ahead" if reach > 1 else "1 step ahead"
    if advice.reads_to_the_end(culprit) and reach > 2:
        reach = max(reach, timing.steps - 1 - int(timing.issued[timing.first]))
        fading = f"; measurably for {leak.lookahead}" * (leak.lookahead < reach)
        words = f"to the end of the window ({reach} steps ahead{fading})"
    subject = f"output '{timing.output}' reads" if len(setting.subject.axes) > 1 else "outputs read"
    help_ = advice.for_future(culprit, model.framework)
    if example.input != setting.subject.main or example.channel is not None:
        name = example.input if example.input != setting.subject.main else "CHANNEL"
        help_ += f" If it reads ahead only what is known ahead, pass --known-future {name}."
    if 2 * len(timing.issued) <= timing.steps + 1 and not setting.study and not options.outputs:
        help_ += " If the outputs are a horizon after the window, pass --outputs horizon."
    if timing.output != setting.alignment.output:
        help_ += f" If that output is no forecast, pass --output-key {setting.alignment.output}."
    if masks := [name for name in model.optional if name.endswith("mask") and not roles.is_supplied(name)]:
        help_ += f" The model was called without '{masks[0]}'; if your code passes one, put it in --data by that name."
    layer = culprit and (culprit.path or culprit.shown_at)
    return Finding("reads-future", f"{subject} {words}{advice.naming(culprit)}", help_, layer or None, reach, example)


def _record_coverage(
    result: Causality, timing: Timing, setting: Setting, options: Options, report: AuditReport
) -> None:
    which = f" of output '{timing.output}'" * (len(setting.subject.axes) > 1)
    if result.unclear:
        report.undecided.append(
            f"Earlier outputs move by {figure(result.unclear)} when the future changes, and at this precision that "
            "could be rounding. Audit the model as Keras or PyTorch code that also runs in float64."
        )
    elif not result.possible:
        report.undecided.append(
            f"--allow-lookahead {options.allow_lookahead} leaves nothing to check; use longer windows."
        )
    else:
        cuts = (
            f"each of {result.cuts:,}" if result.cuts == result.possible else f"{result.cuts:,} of {result.possible:,}"
        )
        proof = "it vanishes in float64" if result.in_float64 else "a far smaller change stirs up as much"
        exactly = f" beyond rounding ({figure(result.rounding)}; {proof})" if result.rounding else ", to the last bit"
        report.checked.append(
            f"Causality: with the future replaced at {cuts} cuts, no earlier step{which} changes{exactly}."
        )
    if result.cuts < result.possible:
        report.not_checked.append(
            f"A leak at one single step among the {result.possible - result.cuts:,} cuts not tried."
        )


def _record_exemptions(setting: Setting, options: Options, report: AuditReport) -> None:
    timing, pool, main = setting.reading.timing, setting.pools[0], setting.subject.main
    if options.known_future:
        report.not_checked.append(f"Declared known ahead: {', '.join(options.known_future)}.")
    if options.allow_lookahead and timing:
        report.not_checked.append(f"The first {options.allow_lookahead} steps of look-ahead, which were allowed.")
    probed = timing.inputs if timing else clocks(pool, main)[0]
    if others := [name for name in pool if name not in (main, *probed) and setting.exposure.open[name].any()]:
        report.not_checked.append(f"Whether all of {', '.join(map(repr, others))} is known when the forecast is made.")
    if timing and main not in timing.inputs and any(map(roles.is_decoder, timing.inputs)):
        report.notes.append("If the decoder is fed true targets, the scores are those of one step ahead.")
    probed = (setting.alignment.output, *(other.output for other in setting.others))
    if left := [name for name in setting.lengths.timings if name not in probed]:
        report.not_checked.append(f"Outputs taken for no forecast: {', '.join(left):.200}.")


def draw_influence(setting: Setting, options: Options, report: AuditReport) -> None:
    timing = setting.reading.timing
    leaking = {finding.example.output for finding in report.findings if finding.example}
    timing = next((other for other in setting.others if other.output in leaking), timing)
    pool, subject = setting.pools[0], setting.subject
    if timing:
        drawn = influence_map(subject, setting.exposure, pool, timing.inputs, timing.output, timing.axis)
        future = looks_ahead(drawn, timing.issued + options.allow_lookahead) & (drawn.outputs >= timing.first)[:, None]
        report.influence = drawn._replace(future=future, change=np.where(future & (not leaking), 0, drawn.change))
    else:
        inputs, alignment = clocks(pool, subject.main)[0], setting.alignment
        drawn = influence_map(subject, setting.exposure, pool, inputs, alignment.output, alignment.axis)
        scored = drawn.outputs > drawn.outputs[-1] - alignment.steps if alignment.axis else slice(None)
        report.influence = drawn._replace(
            change=drawn.change[scored], outputs=drawn.outputs[scored], future=drawn.future[scored]
        )
