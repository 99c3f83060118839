"""The audit of a feature pipeline, from the user's options to the report."""

from collections.abc import Callable
from typing import Any

import numpy as np

from leakguard.core.errors import LeakguardError
from leakguard.core.text import listed
from leakguard.experiment import cuts, table_cuts
from leakguard.experiment.table_futures import Futures
from leakguard.experiment.user_code import silenced
from leakguard.features import findings
from leakguard.features.align import Alignment, align, renamed_groups
from leakguard.features.coverage import state_coverage
from leakguard.features.harmless_changes import HarmlessChanges
from leakguard.features.options import FeatureOptions
from leakguard.features.pipeline import Pipeline, load_pipeline, load_tables, misread_numbers
from leakguard.features.report import FeatureReport
from leakguard.features.result_cuts import result_clues
from leakguard.features.runner import Runner
from leakguard.features.search import Search
from leakguard.features.target_rebuilt import check_rebuilds
from leakguard.features.target_use import check_target_use
from leakguard.features.trials import Trials
from leakguard.timeline.frames import PlainTable, find_column
from leakguard.timeline.timeline import Timeline

FEWEST_STEPS = 3
FEWEST_CUTS, MOST_CUTS = 24, 96  # by default
_CELLS = 1_000_000  # of the result, over all cuts, that a default run may compare
_SLOW = 0.2  # seconds for one call, from which the fewest cuts must do
_UNALIGNED = (
    "the function changes the number of rows, and its result does not say which row is which; "
    "keep the time column (and name it with --time), the --group columns, or the pandas index"
)


def run_audit(function: Callable[[Any], Any] | str, source: Any, options: FeatureOptions) -> FeatureReport:
    if options.horizon != 1 and options.target is None:
        raise LeakguardError("--horizon needs --target, the column that is forecast")
    pipeline = load_pipeline(function)
    with np.errstate(all="ignore"):
        timeline, runner, base = _first_run(pipeline, source, options)
        options = _with_exact_names(options, timeline, base)
        report = FeatureReport(
            pipeline.name, len(timeline.rows), timeline.count, timeline.series_count, span=pipeline.span
        )
        report.fail_on = options.fail_on or "error"
        report.notes = timeline.notes() + misread_numbers(timeline.table)
        with silenced():
            base, alignment = _aligned(report, runner, timeline, base)
            if alignment:
                _probe(report, _trials(runner, timeline, base, alignment, options), options)
    report.runs = runner.runs
    return report


def _first_run(pipeline: Pipeline, source: Any, options: FeatureOptions) -> tuple[Timeline, Runner, PlainTable]:
    """On the first form of the table that the function accepts."""
    failures = []
    for table in load_tables(source, pipeline.wants, options):
        target = next((name for name in table.fields if name.casefold() == str(options.target).casefold()), None)
        timeline = Timeline(table, options, target)
        if not (timeline.distinct or options.time or timeline.newest_first) and timeline.in_order:
            table.notes.append(f"'{timeline.time_columns[0]}' repeats, so each row was taken as the next step.")
            timeline = timeline.by_row()
        if timeline.count < FEWEST_STEPS:
            raise LeakguardError(f"the table has {timeline.count} steps in time; at least {FEWEST_STEPS} are needed")
        runner = Runner(pipeline, table, options.seed)
        try:
            return timeline, runner, runner.whole()
        except LeakguardError as error:
            failures.append(error)
    lacking = isinstance(failures[0].__cause__, KeyError | AttributeError)
    columns = [f"The table's columns: {listed(list(table.plain.columns), 20)}."] * lacking
    raise LeakguardError("\n".join([str(failures[0]), *misread_numbers(table), *columns])) from failures[0].__cause__


def _with_exact_names(options: FeatureOptions, timeline: Timeline, base: PlainTable) -> FeatureOptions:
    def find(name: str) -> str:
        where = f"{timeline.table.name}, like the function's result,"
        return find_column(name, {**timeline.fields, **base.columns}, where)

    target = None if options.target is None else find(options.target)
    times = [name for name, values in timeline.fields.items() if values.dtype.kind == "M"]
    if target in (*times, *timeline.time_columns, *timeline.groups):
        raise LeakguardError(f"'{target}' tells rows apart, so it cannot be --target; name the column to forecast")
    label, known = (tuple(map(find, names)) for names in (options.label, options.known_future))
    return options.replace(target=target, label=label, known_future=known)


def _aligned(
    report: FeatureReport, runner: Runner, timeline: Timeline, base: PlainTable
) -> tuple[PlainTable, Alignment | None]:
    runner.renamed = renamed_groups(timeline, base)
    base = runner.with_old_names(base)
    alignment = align(timeline, base, runner.renumbered)
    if alignment is None or not alignment.sure:
        from leakguard.features.dropna import keep_rows  # its imports take longer than a small audit

        if kept := keep_rows(runner, timeline, base):
            return kept
        report.undecided.append(_UNALIGNED)
    return base, alignment


def _trials(
    runner: Runner, timeline: Timeline, base: PlainTable, alignment: Alignment, options: FeatureOptions
) -> Trials:
    training = timeline.steps_until(options.fitted_until, "--fitted-until") if options.fitted_until else 0
    if training > timeline.count - FEWEST_STEPS:
        end = timeline.describe_step(timeline.count - 1)
        raise LeakguardError(f"--fitted-until {options.fitted_until} leaves nothing to check: the table ends at {end}")
    later = alignment.steps[(alignment.steps >= training) & (alignment.steps < timeline.count)]
    middle = max(table_cuts.middle(timeline, later, options.seed), training + 1)
    futures = Futures(timeline, options.known_future, options.target, options.seed)
    trials = Trials(runner, timeline, base, alignment, futures, middle)
    exempt = {*options.label, *options.known_future, *({options.target} - timeline.columns.keys())}
    trials.watched = [name for name in base.columns if name not in exempt]
    trials.allow_fitting(training)
    return trials


def _probe(report: FeatureReport, trials: Trials, options: FeatureOptions) -> None:
    report.columns = trials.watched
    report.exempt = [name for name in trials.base.columns if name not in trials.watched]
    harmless = HarmlessChanges(trials, [name for name in options.known_future if name in trials.timeline.fields])
    search = Search(trials, harmless, has_labels=bool(report.exempt))
    search.examine([trials.middle])
    planned = _planned_cuts(trials, options)
    search.examine(planned[1:])
    search.measure_reach()
    report.cuts = sorted(set(planned) - set(search.unchecked))
    report.findings = [findings.reads_ahead(trials, n, move, n in search.exact) for n, move in search.leaks.items()]
    if search.selection and not search.leaks:
        report.findings.append(findings.selects_rows(trials, search.selection))
    if search.column_choice:
        report.findings.append(findings.selects_columns(trials, *search.column_choice))
    state_coverage(report, search, options)
    if options.target:
        check_target_use(report, search, options.target, options.horizon)
        check_rebuilds(report, trials, options.target, options.horizon)
    else:
        report.not_checked.append("Whether a feature gives away its own row's target: pass --target.")
    if unsteady := search.found_unsteady:
        report.undecided.append(
            f"two runs on the same table gave different {listed(unsteady)}; seed or remove what varies"
        )
    places = {name: place for place, name in enumerate(trials.base.columns)}
    report.findings.sort(key=lambda finding: places.get(finding.column or "", -1))


def _planned_cuts(trials: Trials, options: FeatureOptions) -> list[int]:
    """The middle one first. Small tables get more, unless the function is slow."""
    timeline, base, last = trials.timeline, trials.base, trials.timeline.count - 1
    cheap = int(np.clip(_CELLS // (base.length * len(base.columns)), FEWEST_CUTS, MOST_CUTS))
    wanted = options.cuts or (cheap if min(trials.runner.seconds) < _SLOW else FEWEST_CUTS)
    given = [trials.middle, 1, min(5, last), last, *([trials.training] if trials.training else [])]
    clues = [*table_cuts.table_clues(timeline), *result_clues(timeline, base, trials.alignment)]
    chosen = cuts.choose(clues, given, last, wanted if wanted <= FEWEST_CUTS else max(FEWEST_CUTS, 2 * wanted // 3))
    if not options.cuts and wanted == FEWEST_CUTS:
        wanted //= 2  # a cut with no clue is worth less
    return [trials.middle, *sorted(cuts.filled(chosen, wanted, int(trials.steps.min()), options.seed)[1:])]
