"""The causality probe: replace the inputs after a step, and the outputs issued up to that step must not change."""

from leakguard.auditor.data import input_roles
from leakguard.auditor.harness.timing import Timing, clocks
from leakguard.auditor.options import AuditOptions
from leakguard.auditor.probes import advice
from leakguard.auditor.probes.blame import blame, in_time
from leakguard.auditor.probes.causality_search import Causality, CausalityProbe, Leak
from leakguard.auditor.probes.rare_windows import rare_cuts
from leakguard.auditor.report import AuditReport
from leakguard.auditor.setup.prepare import Setup
from leakguard.core.finding import Finding
from leakguard.core.text import figure, listed
from leakguard.experiment.report import found


def check_causality(setup: Setup, options: AuditOptions, report: AuditReport) -> None:
    kind, runner = setup.kind, setup.runner
    if not kind.timing and not kind.doubt:
        report.not_checked.append("Causality: the forecast comes after the whole window, so no layer can see past it.")
    for timing in filter(None, (kind.timing, *setup.others)):
        if not any(setup.unknowns.open[name].any() for name in timing.inputs):
            continue
        rare = rare_cuts(setup, timing)
        result = CausalityProbe(
            runner, setup.unknowns, timing, options.allow_lookahead, setup.pools, options.seed, rare
        ).run()
        if not result.leak:
            _record_coverage(result, timing, setup, options, report)
        else:
            report.findings.insert(0, _finding(result.leak, setup, options))
            break
    _record_exemptions(setup, options, report)


def _finding(leak: Leak, setup: Setup, options: AuditOptions) -> Finding:
    timing, example, model = leak.timing, leak.example, leak.runner.model
    judge = in_time(timing.steps, example.issued_at + options.allow_lookahead + 1)
    culprit = blame(leak.runner, leak.before, leak.after, setup.unlike, timing.output, judge)
    reach = leak.lookahead
    words = f"up to {reach} steps ahead" if reach > 1 else "1 step ahead"
    if advice.reads_to_the_end(culprit) and reach > 2:
        reach = max(reach, timing.steps - 1 - int(timing.issued[timing.first]))
        fading = f"; measurably for {leak.lookahead}" * (leak.lookahead < reach)
        words = f"to the end of the window ({reach} steps ahead{fading})"
    what = f"output '{timing.output}' reads" if len(setup.runner.axes) > 1 else "outputs read"
    help_ = advice.for_future(culprit, model.framework)
    if example.input != setup.runner.main or example.channel is not None:
        name = example.input if example.input != setup.runner.main else "CHANNEL"
        help_ += f" If it reads ahead only what is known ahead, pass --known-future {name}."
    if 2 * len(timing.issued) <= timing.steps + 1 and not setup.sample and not options.outputs:
        help_ += " If the outputs are a horizon after the window, pass --outputs horizon."
    if timing.output != setup.alignment.output:
        help_ += f" If that output is no forecast, pass --output-key {setup.alignment.output}."
    if masks := [name for name in model.optional if name.endswith("mask") and not input_roles.supplied_as(name)]:
        help_ += f" The model was called without '{masks[0]}'; if your code passes one, put it in --data by that name."
    layer = culprit and (culprit.path or culprit.shown_at)
    return found(
        "reads-future",
        f"{what} {words}{advice.naming(culprit)}",
        help_,
        layer=layer or None,
        lookahead=reach,
        example=example,
    )


def _record_coverage(
    result: Causality, timing: Timing, setup: Setup, options: AuditOptions, report: AuditReport
) -> None:
    which = f" of output '{timing.output}'" * (len(setup.runner.axes) > 1)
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
        rare = f", and at {result.rare:,} more in windows with zeros, spikes and other rare values" * bool(result.rare)
        report.checked.append(
            f"Causality: with the future replaced at {cuts} cuts{rare}, no earlier step{which} changes{exactly}."
        )
    if result.cuts < result.possible:
        report.not_checked.append(
            f"A leak at one single step among the {result.possible - result.cuts:,} cuts not tried."
        )


def _record_exemptions(setup: Setup, options: AuditOptions, report: AuditReport) -> None:
    timing, pool, main = setup.kind.timing, setup.pools[0], setup.runner.main
    if ignored := sorted(setup.unknowns.ignored):
        report.notes.append(f"In inference, {listed(ignored)} has no effect on any output, so it cannot leak.")
    if options.known_future:
        report.not_checked.append(f"Declared known ahead: {', '.join(options.known_future)}.")
    if options.allow_lookahead and timing:
        report.not_checked.append(f"The first {options.allow_lookahead} steps of look-ahead, which were allowed.")
    probed = timing.inputs if timing else clocks(pool, main)[0]
    if others := [name for name in pool if name not in (main, *probed) and setup.unknowns.open[name].any()]:
        report.not_checked.append(f"Whether all of {', '.join(map(repr, others))} is known when the forecast is made.")
    if timing and main not in timing.inputs and any(map(input_roles.is_decoder, timing.inputs)):
        report.notes.append("If the decoder is fed true targets, the scores are those of one step ahead.")
    probed = (setup.alignment.output, *(other.output for other in setup.others))
    if left := [name for name in setup.lengths.timings if name not in probed]:
        report.not_checked.append(f"Outputs taken for no forecast: {', '.join(left):.200}.")
