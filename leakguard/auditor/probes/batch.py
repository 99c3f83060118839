"""The batch probe: replace the other windows of a batch, and this one's output must not change."""

from leakguard.auditor.harness.mixing import find_mixing
from leakguard.auditor.probes import advice
from leakguard.auditor.probes.blame import blame, in_batch
from leakguard.auditor.report import AuditReport
from leakguard.auditor.setup.prepare import Setup
from leakguard.experiment.report import found


def check_batch(setup: Setup, report: AuditReport) -> None:
    runner = setup.runner
    outputs = [setup.alignment.output, *(timing.output for timing in setup.others)]
    mixing = find_mixing(runner, setup.pools[0], outputs)
    runner.mixes = mixing is not None
    if runner.small == 1:
        report.not_checked.append("Batch: the model takes one window at a time.")
    elif not mixing:
        report.checked.append("Batch: a window's output does not change with the other windows.")
    else:
        judge = in_batch(runner.small, mixing.row)
        culprit = blame(runner, mixing.before, mixing.after, setup.unlike, mixing.output, judge)
        message = (
            "a window's output changes with the other windows of its batch, and later windows hold its future"
            + advice.naming(culprit)
        )
        report.findings.append(
            found("mixes-batch", message, advice.for_batch(culprit), layer=(culprit and culprit.path) or None)
        )
