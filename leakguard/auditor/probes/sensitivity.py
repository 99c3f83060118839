"""The sensitivity probe: silence proves nothing of a model that is dead, or answers differently each time."""

from leakguard.auditor.harness import sensitivity
from leakguard.auditor.report import AuditReport
from leakguard.auditor.setup.prepare import Setup
from leakguard.core.text import figure


def check_sensitivity(setup: Setup, report: AuditReport) -> None:
    if setup.response < sensitivity.ALIVE:
        fault = "are not finite" if setup.response < 0 else "barely move when the inputs change"
        way = "Check its weights" + ("" if setup.windows else ", or pass --data with windows on the scale of training")
        report.undecided.append(f"The model's outputs {fault}, at every scale tried, so a leak could not show. {way}.")
    elif noise := sensitivity.noise(setup.runner, setup.pools[0]):
        report.undecided.append(
            f"Two runs on the same windows differ by {figure(noise)} with every seed held, which could hide a leak. "
            "Switch off the model's randomness or state for inference, or draw from the framework's global generator."
        )
