"""The audit of a feature pipeline, from the user's options to the report."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from leakguard import tables
from leakguard.errors import LeakguardError
from leakguard.features import findings
from leakguard.features.align import align
from leakguard.features.bench import Bench
from leakguard.features.cells import varies
from leakguard.features.cuts import middle, plan
from leakguard.features.excuses import Excuses
from leakguard.features.frames import Sheet
from leakguard.features.futures import Futures
from leakguard.features.giveaways import check_target
from leakguard.features.history import History
from leakguard.features.report import FeatureReport, listed
from leakguard.features.runner import Runner, undisturbed
from leakguard.features.search import Search
from leakguard.features.source import load_pipeline, load_table, misread_numbers
from leakguard.usercode import silenced

Names = str | Sequence[str] | None
_UNALIGNED = (
    "the function changes the number of rows, and its result does not say which row is which; "
    "keep the time column (and name it with --time), the --group columns, or the pandas index"
)


class _Roles(NamedTuple):
    labels: list[str]
    known: list[str]
    target: str | None
    horizon: int


def audit_features(
    function: Callable[[Any], Any] | str,
    table: Any,
    *,
    time: str | None = None,
    group: Names = None,
    label: Names = None,
    known_future: Names = None,
    target: str | None = None,
    horizon: int = 1,
    cuts: int | None = None,
    seed: int = 0,
) -> FeatureReport:
    """Run `function` on prefixes of `table` and on changed futures, and name each column that reads ahead.

    `function` may be "file.py:name", and `table` a pandas or polars frame or the path of a CSV or Parquet file.
    The options are those of `leakguard features`. The table is left as it was.
    """
    _check_numbers(horizon, cuts, seed, target)
    pipeline = load_pipeline(function)
    data, file = load_table(table, pipeline.wants)
    where = file.name if file else "the table"
    offered = data.sheet.columns if file else data.sheet.fields
    time = next(iter(_find(time, offered, where)), None)
    if file and time and data.sheet.fields[time].dtype.kind == "O":
        file.times(time)  # names the cell that is no time
    misread = misread_numbers(file, data) if file else []
    with undisturbed():
        history = History(data, time, _find(group, offered, where), target)
        runner = Runner(pipeline, history.table, seed)
        try:
            base = runner.whole()
        except LeakguardError as error:
            lacking = isinstance(error.__cause__, KeyError | AttributeError)
            columns = [f"The table's columns: {listed(list(data.sheet.columns), 20)}."] if lacking else []
            raise LeakguardError("\n".join([str(error), *misread, *columns])) from error.__cause__
        everywhere = ({**history.fields, **base.columns}, f"{where}, like the function's result,")
        labels, known = _find(label, *everywhere), _find(known_future, *everywhere)
        target = next(iter(_find(target, *everywhere)), None)
        if target is not None and target in (history.clock, *history.groups):
            raise LeakguardError(f"'{target}' tells rows apart, so it cannot be --target; name the column to forecast")
        series = int(history.series.max()) + 1
        report = FeatureReport(pipeline.name, pipeline.span, len(history.rows), history.count, series)
        report.notes = history.notes + misread
        with silenced():
            _probe(report, runner, history, base, _Roles(labels, known, target, horizon), cuts)
    report.runs = runner.runs
    return report


def _probe(
    report: FeatureReport, runner: Runner, history: History, base: Sheet, roles: _Roles, wanted: int | None
) -> None:
    alignment = align(history, base, runner.renumbered)
    if alignment is None or not alignment.sure:
        from leakguard.features.undropped import keep_rows  # its imports take longer than a small audit

        if kept := keep_rows(runner, history, base):
            base, alignment = kept
        else:
            report.undecided.append(_UNALIGNED)
    if alignment is None:
        return
    given = [name for name in roles.known if name in history.fields]
    futures = Futures(history, given, roles.target, runner.seed)
    bench = Bench(runner, history, base, alignment, futures, middle(history, alignment, runner.seed))
    exempt = {*roles.labels, *roles.known, *({roles.target} - history.columns.keys())}
    report.exempt = [name for name in base.columns if name in exempt]
    report.columns = bench.watched = [name for name in base.columns if name not in exempt]
    excuses = Excuses(bench, given)
    search = Search(bench, excuses, has_labels=bool(report.exempt))
    cuts = plan(history, base, alignment, bench.middle, wanted, runner.seed)
    search.run(cuts)
    report.cuts = sorted(set(cuts) - set(search.unchecked))
    report.findings = [findings.reads_ahead(bench, n, move, n in search.exact) for n, move in search.leaks.items()]
    if search.selection and not search.leaks:
        report.findings.append(findings.selects_rows(bench, search.selection))
    _state_coverage(report, bench, search, excuses)
    if roles.target:
        check_target(report, search, roles.target, roles.horizon)
    else:
        report.not_checked.append("Whether a feature gives away its own row's target: pass --target.")
    if unsteady := search.found_unsteady:
        report.undecided.append(
            f"two runs on the same table gave different {listed(unsteady)}; seed or remove what varies"
        )
    places = {name: place for place, name in enumerate(base.columns)}
    report.findings.sort(key=lambda finding: places.get(finding.column or "", -1))


def _state_coverage(report: FeatureReport, bench: Bench, search: Search, excuses: Excuses) -> None:
    possible = bench.history.count - 1
    if len(report.cuts) == possible:
        report.checked.append("Earlier rows, at every cut.")
    else:
        report.checked.append(
            f"Earlier rows, at {len(report.cuts):,} of {possible:,} cuts: in the warm-up, at gaps and odd values, "
            "and spread between."
        )
        report.not_checked.append(f"The other cuts: --cuts {possible} tries them all.")
    if search.unchecked:
        cause = f"raised {bench.runner.failure}" if bench.runner.failure else "returned rows that could not be matched"
        report.undecided.append(
            f"at {len(search.unchecked)} cuts, first before {bench.history.describe_step(min(search.unchecked))}, "
            f"the function {cause} on every other future; let it accept a shorter table or other values"
        )
    copies = [n for n in bench.alignment.copies if n in bench.watched and n in bench.futures.free]
    if copies:
        report.not_checked.append(f"How {listed(copies)} came to be in the table: the function only passes them on.")
    made = [name for name in bench.watched if name not in bench.alignment.copies and name not in search.leaks]
    deaf = [name for name in made if name not in bench.responsive and varies(bench.base.columns[name])]
    if deaf:
        heard = excuses.from_clock | excuses.from_known | excuses.from_structure
        deaf = [name for name in deaf if name not in heard]
    if bench.reads_elsewhere or (deaf and len(deaf) == len(bench.watched)):
        report.undecided.append(
            "the result does not follow the table passed in; compute it from the function's argument"
        )
    elif deaf:
        report.not_checked.append(f"Where {listed(deaf)} came from: no change to the table's values had any effect.")
    if coded := [name for name in bench.watched if name in bench.codes.renumbered and name not in search.leaks]:
        report.notes.append(
            f"The codes in {listed(coded)} shift when a new category appears. That is no leak, "
            "but production needs a fixed list of categories."
        )
    if not any(varies(values) for name, values in bench.history.columns.items() if name != bench.history.time):
        report.undecided.append("no value in the table ever changes, so a leak would not show; give real data")
    if not (bench.steps < bench.history.count - 1).any():
        report.undecided.append("no row of the result has a later row to read; return features for every row")
    if not bench.watched:
        report.undecided.append("every column of the result is exempt; declare fewer with --label and --known-future")


def _check_numbers(horizon: int, cuts: int | None, seed: int, target: str | None) -> None:
    for option, value, least in (("horizon", horizon, 1), ("cuts", 1 if cuts is None else cuts, 1), ("seed", seed, 0)):
        if not hasattr(value, "__index__") or value < least:
            raise LeakguardError(f"--{option} must be a whole number of {least} or more, not {value!r}")
    if horizon != 1 and target is None:
        raise LeakguardError("--horizon needs --target, the column that is forecast")


def _find(names: Names, columns: Iterable[str], where: str) -> list[str]:
    wanted = [] if names is None else names if isinstance(names, list | tuple | set) else [names]
    return [tables.find_column(str(name), columns, where) for name in wanted]
