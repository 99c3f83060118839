"""The influence map that the report draws."""

import numpy as np

from leakguard.auditor.harness.influence import influence_map, looks_ahead
from leakguard.auditor.harness.timing import clocks
from leakguard.auditor.options import AuditOptions
from leakguard.auditor.report import AuditReport
from leakguard.auditor.setup.prepare import Setup


def draw_influence(setup: Setup, options: AuditOptions, report: AuditReport) -> None:
    timing = setup.kind.timing
    leaking = {finding.example.output for finding in report.findings if finding.example}
    timing = next((other for other in setup.others if other.output in leaking), timing)
    pool, runner = setup.pools[0], setup.runner
    if timing:
        drawn = influence_map(runner, setup.unknowns, pool, timing.inputs, timing.output, timing.axis)
        future = looks_ahead(drawn, timing.issued + options.allow_lookahead) & (drawn.outputs >= timing.first)[:, None]
        report.influence = drawn._replace(future=future, change=np.where(future & (not leaking), 0, drawn.change))
    else:
        inputs, alignment = clocks(pool, runner.main)[0], setup.alignment
        drawn = influence_map(runner, setup.unknowns, pool, inputs, alignment.output, alignment.axis)
        scored = drawn.outputs > drawn.outputs[-1] - alignment.steps if alignment.axis else slice(None)
        report.influence = drawn._replace(
            change=drawn.change[scored], outputs=drawn.outputs[scored], future=drawn.future[scored]
        )
