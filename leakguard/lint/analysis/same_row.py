"""Features of a table that include their own row's target."""

from collections.abc import Iterator

from leakguard.lint.analysis.destinations import destination, first_names
from leakguard.lint.analysis.keys import ANY, is_everything
from leakguard.lint.analysis.lineage import columns_read, sources
from leakguard.lint.analysis.program import Program
from leakguard.lint.analysis.reach import CALENDAR, Read, all_reads, reads
from leakguard.lint.analysis.uses import uses_of
from leakguard.lint.analysis.words import LABELS, says
from leakguard.lint.interpreter.arithmetic import sign
from leakguard.lint.interpreter.values import Value, members, reach
from leakguard.lint.rule import Hit

LAG = frozenset(("lag", "lags", "lagged"))
TARGETS = LABELS | {"sales", "demand", "load", "consumption", "count", "cnt", "quantity", "orders"}
PRICES = frozenset(("close", "price", "return", "returns", "ret", "volume"))  # their labels are taken a row later


def own_targets(program: Program) -> Iterator[Hit]:
    targets = [_target(labels) for _, _, labels in program.trainings]
    for (fit, features, labels), target in zip(program.trainings, targets, strict=True):
        if features.op == "list" and _whole_of(labels) in features.args:
            yield Hit(fit, "one of these inputs holds the very column that is the target", [(labels, "the target")])
        elif target:
            yield from _in_features(fit, features, target)
    if not program.windows and not any(targets):
        yield from _beside_lags(program)


def _whole_of(labels: Value) -> Value | None:
    """The array whose columns the labels are, step for step."""
    parts = members(labels.args[0]) if labels.op == "index" else ()
    return (
        labels.base
        if len(parts) > 1 and all(map(is_everything, parts[:-1])) and len(parts) + (parts[0].op == "const") > 2
        else None
    )


def _target(labels: Value) -> Read | None:
    """The latest read of the one column that the labels come from."""
    found = [read for read in all_reads(labels) if CALENDAR not in read.columns.names]
    found = [read for read in found if read.sure] if any(read.midway for read in found) else found
    columns = {read.columns for read in found}
    if len(columns) != 1 or found[0].columns.inverted or len(found[0].columns.names) != 1:
        return None
    is_known = all(read.sure for read in found) and ANY not in min(found[0].columns.names)
    return max(found, key=lambda read: read.ahead) if is_known else None


def _in_features(fit: Value, features: Value, target: Read) -> Iterator[Hit]:
    """A feature that reads past its own row is reported where it does so, by another rule."""
    column = min(target.columns.names)
    same = [read for read in all_reads(features) if read.value is target.value and read.cuts == target.cuts]
    own = [read for read in same if read.has(column) and target.ahead <= read.ahead <= 0]
    for by in dict.fromkeys(read.by for read in own if read.by and (read.sure or _is_summary(read))):
        if by is not target.by and not by.holds(target.by) and not (by.op == "index" and len(by.args[0].args) < 2):
            subject = "these features include" if by.op == "index" else "this includes the row's own"
            message = f"{subject} `{column.strip('<>')}`, which is the target"
            yield Hit(by, message, [(fit, "it is a feature here, and that column is the label")])


def _is_summary(read: Read) -> bool:
    """A window of the target is made to be a feature, so the choice of columns need not be in sight."""
    is_picked = not read.columns.inverted or not read.columns.complete  # by its name, or in a loop over the columns
    return read.by is not None and read.by.is_call("rolling", "expanding", "ewm") and is_picked


def _beside_lags(program: Program) -> Iterator[Hit]:
    """With the model out of sight: code that lags a column to make features predicts that column's present row."""
    shifts = [(sign(call.option(0, "periods", "n")), call) for call in program.calls("shift") if call.base]
    if any(direction == -1 for direction, _ in shifts):
        return
    lags = {(call.frame, columns_read(call)): call for _, call in shifts if says(first_names(uses_of(call)), LAG)}
    for call in program.calls("rolling", "expanding", "ewm"):
        lag = lags.get((call.frame, column := columns_read(call)))
        unshifted = lag and len(column) == 1 and _is_a_target(call) and _stays_put(call)
        if unshifted and (where := destination(program, call)):
            message = (
                f"this includes the row's own `{min(column).strip('<>')}`, which its other features hold only as lags"
            )
            yield Hit(call, message, [(lag, "lagged here"), where])


def _is_a_target(call: Value) -> bool:
    """By its name, or as what is tracked for each store or sensor."""
    chain = list(reach((call,), lambda value: () if value.names and value.op != "index" else sources(value)[:1]))
    names = [*columns_read(call), *(name for each in chain if each.op == "index" for name in each.args[0].names)]
    return not says(names, PRICES) and (says(names, TARGETS) or any(each.is_call("groupby") for each in chain))


def _stays_put(call: Value) -> bool:
    """Whether neither the column nor the result is shifted."""
    later = (value for value, carried in uses_of(call).reached.items() if carried.columns is None)
    return not any(read.ahead for read in reads(call)) and not any(each.is_call("shift") for each in later)
