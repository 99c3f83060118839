"""The options of `leakguard features`."""

from leakguard.core.options import Option, optional, text, whole
from leakguard.experiment.options import ExperimentOptions
from leakguard.timeline.options import columns


def _moment(value: object) -> str:
    return str(value) if hasattr(value, "year") or hasattr(value, "dtype") or isinstance(value, float) else text(value)


class FeatureOptions(ExperimentOptions):
    label = columns("a column of the result that may look ahead, as a label does", "")
    known_future = columns("a column of the table or the result that is known ahead, such as holidays", "")
    target = optional(text, "COLUMN", "the column that is forecast; no feature may give it away")
    horizon = Option(whole(1), 1, "N", "how many steps ahead the target is forecast (default: 1)")
    fitted_until = optional(_moment, "TIME", "statistics may be fitted on the rows up to this time")
    cuts = optional(whole(1), "N", "try this many cuts (default: as many as the data calls for)")
