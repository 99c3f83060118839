"""Features of a table that include their own row's target."""

from collections.abc import Iterator

from leakguard.lint.flow.values import Value, constant, constants, reach
from leakguard.lint.model.arithmetic import sign
from leakguard.lint.model.destinations import destination, first_names
from leakguard.lint.model.estimators import FITS, is_transformer
from leakguard.lint.model.fate import fate
from leakguard.lint.model.keys import ANY
from leakguard.lint.model.lineage import columns_read, sources
from leakguard.lint.model.program import Program
from leakguard.lint.model.words import LABELS, says
from leakguard.lint.rule import Hit

INCLUDES_ITS_ROW = ("rolling", "expanding", "ewm", "diff", "pct_change", "cumsum", "rolling_mean", "ewm_mean")
LAG = frozenset(("lag", "lags", "lagged"))
TARGETS = LABELS | {"sales", "demand", "load", "consumption", "count", "cnt", "quantity", "orders"}
PRICES = frozenset(("close", "price", "return", "returns", "ret", "volume"))  # their labels are taken a row later


def own_targets(program: Program) -> Iterator[Hit]:
    fits = [(fit, y) for fit in program.calls(*FITS) if not is_transformer(fit.base) and (y := fit.arg(1, "y"))]
    for fit, labels in fits:
        yield from _unshifted(program, fit, labels)
        yield from _listed_as_a_feature(fit, labels)
    if not fits:
        yield from _beside_lags(program)


def _listed_as_a_feature(fit: Value, labels: Value) -> Iterator[Hit]:
    """`fit(table[["temperature", "load"]], table["load"])`."""
    features, target = (_picked(each) for each in (fit.arg(0, "X", "x"), labels))
    if features and target and features.base is target.base and isinstance(name := constant(target.args[0]), str):
        columns = features.args[0]
        if columns.op == "list" and len(columns.args) > 1 and name in map(constant, columns.args):
            yield Hit(
                features, f"these features include `{name}`, which is the target", [(fit, "it is the label here")]
            )


def _picked(value: Value | None) -> Value | None:
    """The columns that a value is, row for row."""
    while value is not None and value.name in ("values", "to_numpy", "copy", "astype"):
        value = value.base
    return value if value is not None and value.op == "index" else None


def _beside_lags(program: Program) -> Iterator[Hit]:
    """With the model out of sight: code that lags a column to make features predicts that column's present row."""
    shifts = [(sign(call.option(0, "periods", "n")), call) for call in program.calls("shift") if call.base]
    if any(direction == -1 for direction, _ in shifts):
        return
    lags = {(call.frame, columns_read(call)): call for _, call in shifts if says(first_names(fate(call)), LAG)}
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
    later = (value for value, carried in fate(call).reached.items() if carried.columns is None)
    return not (
        call.base is None or _moved(call.base) or "closed" in call.kwargs or any(v.is_call("shift") for v in later)
    )


def _unshifted(program: Program, fit: Value, labels: Value) -> Iterator[Hit]:
    """Features that summarise the target up to and including the row that they are to predict."""
    if ANY in (target := columns_read(labels)) or _moved(labels):
        return
    summaries = [call for call in program.calls(*INCLUDES_ITS_ROW) if _stays_put(call)]
    for call in (*summaries, *_changes_since(program)):
        if len(read := columns_read(call)) == 1 and read <= target:
            found, by_variable = fate(call), min(read).startswith("<")
            is_feature = found.feature and fit.arg(0, "X", "x") in found.reached
            if is_feature and (by_variable or (found.feature and found.feature.sure and found.label is None)):
                message = f"this includes the row's own `{min(read).strip('<>')}`, which is the target"
                yield Hit(call, message, [(fit, "it is a feature here, and that column is the label")])


def _changes_since(program: Program) -> Iterator[Value]:
    """`x - x.shift(3)`, and lags that are counted from 0."""
    for lag in program.calls("shift"):
        if lag.base is not None and _may_be_zero(lag.arg(0, "periods")) and not _moved(lag.base):
            yield lag
        for user in lag.users:
            if user.name in ("Sub", "Div") and user.args[1] is lag and not _moved(user.args[0]):
                yield user


def _may_be_zero(amount: Value | None) -> bool:
    if amount is not None and amount.op == "item" and amount.base is not None and amount.base.is_call("range"):
        return len(amount.base.args) == 1 or constant(amount.base.args[0]) == 0
    return 0 in constants(amount)


def _moved(value: Value) -> bool:
    """Whether the column was shifted, or the rows cut out of line, on the way to this value."""
    names = columns_read(value)

    def up(each: Value) -> list[Value]:
        if each.op == "store" and each.base is not None:
            key = each.args[0]
            return [each.args[1]] if names & {str(key.data), *(f"<{name}>" for name in key.names)} else [each.base]
        return sources(each)

    return any(each.is_call("shift", "roll") for each in reach((value,), up))
