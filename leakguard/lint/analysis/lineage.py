"""Following a value backwards, to the rows and columns that it came from."""

from collections.abc import Iterator

from leakguard.lint.analysis.columns import as_last_set
from leakguard.lint.analysis.estimators import PREDICTS, TRANSFORMS, is_metric
from leakguard.lint.analysis.keys import ANY, Selection, picked_columns, selection
from leakguard.lint.interpreter.values import Value, constant, descendants, members, reach, remembered
from leakguard.lint.tables import listed

DESCRIBES = frozenset(
    listed(
        """shape index columns dtypes dtype size ndim len name isna isnull notna notnull info describe corr
        value_counts nunique count print display range plot hist scatter bar imshow boxplot format str type isinstance
        isnan zeros_like ones_like empty_like fill_between keys inverse_transform add_trace argmax"""
    )
)
TAKE_AN_AXIS = listed("mean std min max median var ptp amin amax average nanmean nanstd nanmin nanmax nanmedian")
STATISTICS = TAKE_AN_AXIS + listed("quantile percentile nanpercentile nanquantile")
_KEEPS = listed("float int abs sqrt array item astype reshape values to_numpy tensor replace maximum round asarray")
ACCESSORS = listed("values loc iloc at iat ix T dt str")
_BLANKS = listed("zeros ones empty full arange")
_DATA_ARGUMENTS = {  # the functions whose series is not their first argument
    "interp": (2, "fp"),
    **dict.fromkeys(listed("interp1d CubicSpline PchipInterpolator Akima1DInterpolator UnivariateSpline"), (1, "y")),
    **dict.fromkeys(("lfilter", "filtfilt"), (2, "x")),
    **dict.fromkeys(("sosfilt", "sosfiltfilt"), (1, "x")),
}
CUTS_PAIRS = ("train_test_split", "temporal_train_test_split")


@remembered
def is_statistic(value: Value, depth: int = 0) -> bool:
    """Whether the value is made of statistics and constants only."""
    if value.op == "const" or value.is_call(*STATISTICS):
        return True
    if value.op in ("binop", "phi", "list", "dict"):
        parts = value.inputs
    elif value.op == "store":
        parts = list(value.args[1:])
    else:
        parts = value.inputs[:1] * (value.op in ("index", "item") or value.name in _KEEPS)
    return depth < 12 and bool(parts) and all(is_statistic(part, depth + 1) for part in parts)


@remembered
def sources(value: Value) -> list[Value]:
    """The values whose rows this one's rows come from: one step up the data, never into keys or settings."""
    op = value.op
    if op == "binop" and (rows := [part for part in value.args if not is_statistic(part)]):
        return rows
    if op in ("phi", "list", "binop", "input", "object"):
        return [part for part in value.args if part.op != "const"]
    if op == "dict":
        return [*value.args, *value.kwargs.values()]
    if op == "store":
        return [value.base, value.args[1]] if value.base else []
    if value.name in DESCRIBES or is_metric(value) or value.is_call(*_BLANKS):
        return []
    if value.is_call("col") and value.lib == "polars":  # an expression reads the table that it is given to
        taker = next((each for each in descendants(value) if each.is_call("with_columns", "select")), None)
        return [taker.base] if taker and taker.base else []
    if op == "index" and value.base is not None and value.base.is_call(*CUTS_PAIRS):
        return [value.base]
    if op == "call" and value.name in _DATA_ARGUMENTS and (data := value.arg(*_DATA_ARGUMENTS[value.name])):
        return [data]
    if op == "apply" and value.base is not None and value.base.lib == "scipy":  # an interpolator holds its points
        return [value.base]
    if op == "index" and (table := as_last_set(value)):
        return [table]
    if value.is_call("transform") and value.base is not None and constant(value.arg(0)):
        return [value.base]  # pandas: transform("mean")
    if op == "apply" or (op == "call" and (value.name in TRANSFORMS + PREDICTS or value.base is None)):
        given = (
            value.args if value.name in ("merge", "merge_asof", "TensorDataset", "zip", *CUTS_PAIRS) else value.args[:1]
        )
        return [part for part in given or list(value.kwargs.values())[:1] if part.op != "const"]
    if value.is_call("append", "join", "merge", "combine_first"):
        return [part for part in (value.base, *value.args[:1]) if part and part.op != "const"]
    return [value.base] if value.base is not None else []


def lineage(*values: Value) -> Iterator[Value]:
    """The values and all that their rows come from, nearest first."""
    return reach(values, sources)


def columns_read(value: Value) -> frozenset[str]:
    """The names of the nearest columns that the value was computed from."""

    def picked(each: Value) -> Selection | None:
        found = picked_columns(each)[1] if each.op == "index" else selection(each) if each.is_call("col") else None
        if (each.op == "attr" and each.name not in ACCESSORS) or each.is_call("weekday"):
            return Selection(frozenset((each.name,)))
        if found is None and each.op == "index" and (key := picked_columns(each)[0]) is each.args[0] and key.names:
            return Selection(frozenset((f"<{key.names[0]}>",)))  # known only by the variable that holds its name
        return found if found and not found.inverted else None

    names: set[str] = set()
    for each in reach(members(value), lambda each: () if picked(each) else sources(each)):
        if found := picked(each):
            names |= found.names
        elif not sources(each) and each.op != "const" and not each.is_call(*_BLANKS):
            names.add(ANY)  # a whole table
    return frozenset(names)
