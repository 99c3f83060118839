"""What a feature audit checked, what it did not, and what leaves it undecided."""

from leakguard.core.text import listed
from leakguard.features.options import FeatureOptions
from leakguard.features.report import FeatureReport
from leakguard.features.search import Search
from leakguard.features.trials import Trials
from leakguard.timeline.cells import varies


def state_coverage(report: FeatureReport, search: Search, options: FeatureOptions) -> None:
    trials = search.trials
    if report.exempt:
        report.not_checked.append(f"Declared exempt: {listed(report.exempt)}.")
    _cuts(report, search)
    _columns(report, search)
    _table(report, trials, options)
    if fitted := [name for name in trials.watched if name in trials.fitted and name not in search.leaks]:
        report.not_checked.append(f"Leaks in {listed(fitted)} within the training period, on which they are fitted.")
    if coded := [name for name in trials.watched if name in trials.codes.renumbered and name not in search.leaks]:
        report.notes.append(
            f"The codes in {listed(coded)} shift when a new category appears. That is no leak, "
            "but production needs a fixed list of categories."
        )


def _cuts(report: FeatureReport, search: Search) -> None:
    runner, timeline = search.trials.runner, search.trials.timeline
    possible = timeline.count - 1
    if len(report.cuts) == possible:
        report.checked.append("Earlier rows, at every cut.")
    else:
        report.checked.append(
            f"Earlier rows, at {len(report.cuts):,} of {possible:,} cuts: in the warm-up, at gaps and odd values, "
            "and spread between."
        )
        report.not_checked.append(f"The other cuts: --cuts {possible} tries them all.")
    if search.unchecked:
        cause = f"raised {runner.failure}" if runner.failure else "returned rows that could not be matched"
        report.undecided.append(
            f"at {len(search.unchecked)} cuts, first before {timeline.describe_step(min(search.unchecked))}, "
            f"the function {cause} on every other future; let it accept a shorter table or other values"
        )


def _columns(report: FeatureReport, search: Search) -> None:
    trials, harmless = search.trials, search.harmless
    if copies := [name for name in trials.alignment.copies if name in trials.watched and name in trials.futures.free]:
        report.not_checked.append(f"How {listed(copies)} came to be in the table: the function only passes them on.")
    settled = {*trials.alignment.copies, *search.leaks, *trials.responsive}
    unmoved = [name for name in trials.watched if name not in settled and varies(trials.base.columns[name])]
    if unmoved:
        explained = harmless.from_clock | harmless.from_known | harmless.from_structure
        unmoved = [name for name in unmoved if name not in explained]
    if trials.reads_elsewhere or (unmoved and len(unmoved) == len(trials.watched)):
        report.undecided.append(
            "the result does not follow the table passed in; compute it from the function's argument"
        )
    elif unmoved:
        report.not_checked.append(f"Where {listed(unmoved)} came from: no change to the table's values had any effect.")
    if not trials.watched:
        report.undecided.append("every column of the result is exempt; declare fewer with --label and --known-future")


def _table(report: FeatureReport, trials: Trials, options: FeatureOptions) -> None:
    timeline = trials.timeline
    if not timeline.distinct and options.time:
        report.not_checked.append("Leaks among rows with the same time, which count as one step.")
    elif not timeline.distinct:
        report.undecided.append(
            f"'{timeline.time_columns[0]}' repeats, and nothing orders the rows that share a time; "
            "pass --time for each column that does, or --group, or --file-order"
        )
    if not any(varies(values) for name, values in timeline.columns.items() if name not in timeline.time_columns):
        report.undecided.append("no value in the table ever changes, so a leak would not show; give real data")
    if not (trials.steps < timeline.count - 1).any():
        report.undecided.append("no row of the result has a later row to read; return features for every row")
