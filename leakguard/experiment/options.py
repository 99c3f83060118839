"""The options of every command that reruns something."""

from leakguard.core.options import Option, whole
from leakguard.timeline.options import TimelineOptions


class ExperimentOptions(TimelineOptions):
    seed = Option(whole(0), 0, "N", "same seed, same report (default: 0)")
