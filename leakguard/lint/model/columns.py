"""Following a value through tables, column by column: does it become a feature, a label, a file, or only a plot?"""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from leakguard.lint.flow.values import Value, constant, members, options, reach
from leakguard.lint.model.words import FEATURES, LABELS, listed, says

ANY = "*"  # a column whose name is not known
FITS = ("fit", "fit_generator", "train_on_batch", "partial_fit")
PREDICTS = ("predict", "predict_proba", "evaluate", "forecast", "predict_classes", "predict_generator", "score")
SAVES = ("to_csv", "to_parquet", "to_pickle", "to_excel", "to_feather", "to_sql", "to_hdf", "savetxt", "savez", "save")
SAVES += ("write_csv", "write_parquet", "savez_compressed")
TRANSFORMS = ("transform", "fit_transform")
_TAKES_X_THEN_Y = (
    *("TensorDataset", "DMatrix", "Dataset", "Pool", "TimeseriesGenerator", "timeseries_dataset_from_array"),
    *FITS,
    *PREDICTS,
)
_SCORES_A_MODEL = ("cross_val_score", "cross_validate", "cross_val_predict", "learning_curve")
_DESCRIBES = frozenset(
    {"shape", "index", "columns", "dtypes", "dtype", "size", "ndim", "len", "name", "isna", "isnull", "notna"}
    | {"notnull", "info", "describe", "corr", "value_counts", "nunique", "count", "print", "display", "range"}
    | {"plot", "hist", "scatter", "bar", "imshow", "boxplot", "format", "str", "type", "isinstance", "isnan"}
    | {"zeros_like", "ones_like", "empty_like", "fill_between", "keys", "inverse_transform", "add_trace", "argmax"}
)
_ONLY_SHOWS = ("matplotlib", "seaborn", "plotly", "logging", "streamlit", "os", "warnings")
TAKE_AN_AXIS = listed("mean std min max median var ptp amin amax average nanmean nanstd nanmin nanmax nanmedian")
STATISTICS = TAKE_AN_AXIS + listed("quantile percentile nanpercentile nanquantile")
_KEEPS = listed("float int abs sqrt array item astype reshape values to_numpy tensor replace maximum round asarray")
_ACCESSORS = listed("values loc iloc at iat ix T dt str")
_KEEPS_COLUMNS = listed(
    """dropna drop_nulls drop copy clone fillna ffill bfill interpolate replace clip round astype reset_index set_index
    sort_values sort_index sort drop_duplicates head tail sample query filter with_columns lazy collect concat merge
    merge_asof join get_dummies select_dtypes to_numpy to_pandas array asarray DataFrame reshape expand_dims tensor
    from_numpy FloatTensor float transform fit_transform scale nan_to_num stack"""
)
_BLANKS = listed("zeros ones empty full arange")
_CUTS_PAIRS = ("train_test_split", "temporal_train_test_split")


class Carried(NamedTuple):
    """A value that holds what is being followed."""

    value: Value
    columns: frozenset[str] | None = None  # the columns that hold it; None for the whole value
    sure: bool = True  # false once columns were picked in a way that cannot be followed


class Selection(NamedTuple):
    names: frozenset[str]
    inverted: bool = False  # every column but these
    complete: bool = True


class Fate(NamedTuple):
    feature: Carried | None  # where it enters a model's inputs: a sure way in, if there is one
    label: Value | None
    saved: Value | None
    returned: Carried | None  # from a function that nothing calls
    names: frozenset[str]  # the variables and columns that held it
    reached: dict[Value, Carried]


def parts_of(key: Value) -> tuple[Value, Value | None]:
    """An index as (rows, columns)."""
    if key.op == "list" and key.name == "tuple" and key.args:
        return key.args[0], key.args[-1] if len(key.args) > 1 else None
    return key, None


def selection(key: Value | None, depth: int = 0) -> Selection | None:
    """The column names in a key, if it names any."""
    if key is None or depth > 8:
        return None
    if isinstance(constant(key), str) or key.op == "text":
        return Selection(frozenset((key.name if key.op == "text" else key.data,)))
    if key.is_call("col", "exclude") and key.args:
        found = selection(key.args[0], depth + 1)
        return found and found._replace(inverted=key.name == "exclude")
    if key.is_call("list", "tolist", "to_list", "sorted") or (key.op == "attr" and key.name == "values"):
        return selection(key.subject, depth + 1)
    if key.op == "attr" and key.name == "columns":
        return Selection(frozenset(), inverted=True, complete=key.base is not None and key.base.op != "index")
    if key.is_call("drop", "difference", "remove") and (among := selection(key.base, depth + 1)) and among.inverted:
        found = selection(key.arg(0), depth + 1) or Selection(frozenset(), complete=False)
        return Selection(among.names | found.names, True, among.complete and found.complete)
    if key.op == "list" and key.kwargs and key.args and key.args[0].op == "item":
        return _filtered(key, depth)
    if key.op in ("list", "phi") and key.args:
        picked = [selection(item, depth + 1) for item in key.args]
        if (known := [each for each in picked if each]) and not any(each.inverted for each in known):
            complete = len(known) == len(picked) and all(each.complete for each in known)
            return Selection(frozenset().union(*(each.names for each in known)), complete=complete)
        return known[0] if len(known) == 1 else None
    return None


def _filtered(names: Value, depth: int) -> Selection:
    """`[c for c in df.columns if c not in (...)]`."""
    tests = [test for each in names.kwargs.values() for test in (each.args if each.name == "And" else (each,))]
    out = [selection(test.args[1], depth + 1) if test.name in ("NotIn", "NotEq") else None for test in tests]
    known = [each for each in out if each and not each.inverted]
    if not (among := selection(names.args[0].base, depth + 1)) or not among.inverted:
        among = Selection(frozenset(), True, complete=False)
    complete = len(known) == len(out) and all(each.complete for each in (among, *known))
    return Selection(among.names.union(*(each.names for each in known)), inverted=True, complete=complete)


def picked_columns(value: Value) -> tuple[Value | None, Selection | None]:
    """The key with which an index or store picks columns, and their names if known."""
    rows, columns = parts_of(value.args[0])
    key = columns or rows
    found = selection(key)
    if found or (columns is not None and not is_everything(columns)):
        return key, found
    return (None, None) if columns is not None or picks_rows(rows) else (key, None)


def is_everything(key: Value) -> bool:
    return constant(key) is Ellipsis or (
        key.op == "slice" and all(constant(bound, 0) is None for bound in key.args[:2])
    )


def picks_rows(key: Value) -> bool:
    """Whether a lone key of unknown value is rows (a slice, a mask, positions) and not column names."""
    if key.op == "item" and key.base is not None:
        return key.base.is_call("range", "arange", "trange") or says(key.names, frozenset(("i", "idx", "index", "t")))
    named_columns = says(
        (*key.names, key.name), frozenset(("col", "cols", "column", "columns", "name")) | FEATURES | LABELS
    )
    return key.op == "slice" or not (
        named_columns or key.op == "param" and not says(key.names, frozenset(("i", "idx", "index", "counter", "mask")))
    )


def matches(column: str, names: frozenset[str]) -> bool:
    return column in names or any(
        ANY in name + column and ANY not in (name, column) and (fnmatchcase(column, name) or fnmatchcase(name, column))
        for name in names
    )


def follow(start: Carried) -> Iterator[Carried]:
    """Every value that comes to hold `start`, nearest first."""
    queue, seen = [start], {start.value: [start]}
    for carried in queue:
        yield carried
        for user in carried.value.users:
            following = _step(carried, user)
            if following is not None and following not in (known := seen.setdefault(user, [])) and len(known) < 4:
                known.append(following)
                queue.append(following)


def _step(carried: Carried, user: Value) -> Carried | None:
    value, columns, sure = carried
    op, name = user.op, user.name
    if op == "store":
        return _stored(carried, user)
    if op == "batch" and user.base is not value:
        return None
    if op == "index":
        return _indexed(carried, user) if user.base is value else None
    if op in ("slice", "input", "output", "text", "fitted") or name in _DESCRIBES or user.lib in _ONLY_SHOWS:
        return None
    if columns and name in ("T", "transpose", "set_axis", "add_prefix", "add_suffix", "melt", "pivot", "pivot_table"):
        return Carried(user, frozenset(ANY), False)
    if op == "phi" and columns and any(option.is_call("drop") for option in user.args):
        return Carried(user, columns, False)
    if op == "attr":
        if columns is None or name in _ACCESSORS:
            return carried._replace(value=user)
        return Carried(user, None, sure) if name in columns else None
    if op == "dict" and columns is None:
        return Carried(user, frozenset(key for key, item in user.kwargs.items() if item is value) or None, sure)
    if op != "call":
        return Carried(user, columns, sure and not (columns and op in ("item", "apply")))
    if _is_model_call(user) or _is_metric(user):
        return None
    if name in ("alias", "rename", "to_frame") and columns is None and (named := selection(user.arg(0, "name"))):
        return Carried(user, named.names, sure)
    if name in ("with_columns", "select", "agg") and user.base not in (None, value):
        keyword = [key for key, item in user.kwargs.items() if item is value]
        return Carried(user, frozenset(keyword) or columns or _expression_column(value), sure)
    if name in TRANSFORMS and user.base is value and columns is not None:
        return None  # a scaler treats each column by itself
    if columns is None:
        joined = name in ("concat", "merge", "join", "merge_asof") and user.lib != "tensorflow"
        return Carried(user, None, sure and not joined)
    if name == "drop" and user.base is value:
        dropped = user.arg(0, "columns", "labels")
        if "columns" in user.kwargs or selection(dropped) or constant(user.arg(1, "axis")) in (1, "columns"):
            found = selection(dropped)
            return _kept(carried, user, found and found._replace(inverted=not found.inverted))
    if name in ("select", "filter", "get") and user.base is value and (found := selection(user.arg(0, "items"))):
        rest = [selection(each) for each in user.args[1:]]
        return _kept(carried, user, found._replace(names=found.names.union(*(each.names for each in rest if each))))
    if name == "rename" and (renamed := user.arg(0, "columns")) is not None and renamed.op == "dict":
        return Carried(user, frozenset(str(constant(renamed.kwargs.get(column), column)) for column in columns), sure)
    return Carried(user, columns, sure and name in _KEEPS_COLUMNS)


def _expression_column(expression: Value) -> frozenset[str]:
    """The column that a polars expression without an alias overwrites."""
    chain = reach((expression,), lambda value: filter(None, (value.subject,)))
    return next(
        (found.names for value in chain if value.is_call("col") and (found := selection(value))), frozenset(ANY)
    )


def _stored(carried: Carried, store: Value) -> Carried | None:
    value, columns, sure = carried
    key, found = picked_columns(store)
    if store.args[1] is value:
        if found and not found.inverted:
            return Carried(store, (columns and columns & found.names) or found.names, sure)
        return Carried(store, columns or (frozenset(ANY) if key is not None and key is store.args[0] else None), sure)
    if store.base is not value:
        return None
    if columns and found and not found.inverted and key is store.args[0] and store.args[0].op != "phi":
        columns -= {name for name in found.names if ANY not in name}
        return Carried(store, columns, sure) if columns else None
    return carried._replace(value=store)


def _indexed(carried: Carried, index: Value) -> Carried | None:
    value, columns, sure = carried
    if value.is_call(*_CUTS_PAIRS):
        return None  # followed from the array that was split, see `fate`
    key, found = picked_columns(index)
    if index.name == "unpacked":
        return Carried(index, columns, sure and value.op != "call")
    if key is None or columns is None:
        return Carried(index, columns, sure and not (key is not None and value.op in ("dict", "list")))
    kept = _kept(carried, index, found)
    single = found is not None and key.op in ("const", "text", "phi")
    return kept and (kept._replace(columns=None) if single else kept)


def _kept(carried: Carried, user: Value, found: Selection | None) -> Carried | None:
    assert carried.columns is not None
    if found is None:
        return Carried(user, carried.columns, False)
    kept = frozenset(column for column in carried.columns if matches(column, found.names) != found.inverted)
    if kept:
        return Carried(user, kept, carried.sure and not (found.inverted and (not found.complete or ANY in kept)))
    unsure = not found.inverted and (not found.complete or ANY in carried.columns)
    return Carried(user, carried.columns, False) if unsure else None


def is_transformer(estimator: Value | None) -> bool:
    """Whether `estimator.fit` prepares data, as a scaler does, and predicts nothing."""
    kinds = ("scaler", "imputer", "normalizer", "normaliser", "normalization", "pca", "transformer", "discretizer")
    for each in reach(
        options(estimator), lambda v: (v.base,) if v.base and (v.op == "fitted" or v.name == "fit") else options(v)
    ):
        if each.op == "call" and each.lib and each.name[:1].isupper():
            stock = (
                each.lib in ("sklearn", "darts", "sktime", "dask_ml", "cuml", "feature_engine")
                or each.name == "Normalization"
            )
            if each.name.endswith("Pipeline") or each.name == "FunctionTransformer":
                return False
            return stock and (
                each.name.lower().endswith(kinds)
                or each.name in ("SelectKBest", "TruncatedSVD", "FastICA", "TargetEncoder")
            )
        if each.op in ("param", "attr", "call") and says(
            (*each.names, each.name), frozenset(kinds) - {"transformer"} | {"sc", "scalar", "scalers"}
        ):
            return True
    return False


def _is_metric(value: Value) -> bool:
    return value.op == "call" and value.base is None and value.name.endswith(("_error", "_score", "loss"))


def _is_model_call(call: Value) -> bool:
    return (
        call.base is not None
        and call.name in FITS + PREDICTS
        and not is_transformer(call.base)
        and call.base.name != "STL"
    )


def _role(value: Value, user: Value) -> str:
    """Whether `user` takes the value as a model's features or labels."""
    if user.op == "input":
        return "feature"
    if user.op != "call":
        return ""
    if user.name in _SCORES_A_MODEL:
        given = user.arg(1, "X"), user.arg(2, "y")
    elif user.name in ("OLS", "Logit", "GLM"):
        given = user.arg(1, "exog"), user.arg(0, "endog")
    elif user.name in _TAKES_X_THEN_Y and (user.base is None or _is_model_call(user)):
        given = user.arg(0, "X", "x", "data", "exog"), user.arg(1, "y", "label", "targets")
    elif user.name == "from_tensor_slices":
        return ""
    else:
        return "saved" if user.name in SAVES and user.lib != "torch" else ""
    if value is given[0]:
        return (
            "feature" if given[1] is not None or user.name in PREDICTS or not isinstance(user.base, Value) else "data"
        )
    return "label" if value is given[1] else ""


def _is_named_features(carried: Carried) -> bool:
    value = carried.value
    names = [name for name in value.names[:2] if name != "x" or carried.columns]  # a bare x is any argument
    return value.op not in ("phi", "store", "item") and value.name != "tuple" and says(names, FEATURES)


def fate(start: Value, columns: frozenset[str] | None = None) -> Fate:
    reached: dict[Value, Carried] = {}
    roles: dict[str, Carried] = {}
    names: set[str] = set()
    starts = [Carried(start, columns)]
    for first in starts:
        for carried in follow(first):
            value = carried.value
            if value not in reached or (carried.sure and not reached[value].sure):
                reached[value] = carried
            names.update(carried.columns or value.names)
            found = [(_role(value, user), user) for user in value.users]
            if value.op == "returned":
                found.append(("returned", value))
            elif _is_named_features(carried):
                found.append(("named feature", value))
            for role, user in found:
                if role and (role not in roles or (carried.sure and not roles[role].sure)):
                    roles[role] = carried._replace(value=user)
            for split in (user for user in value.users if user.is_call(*_CUTS_PAIRS) and value in user.args):
                halves = [
                    half
                    for half in split.users
                    if half.op == "index" and constant(half.args[0], -2) // 2 == split.args.index(value)
                ]
                starts += [carried._replace(value=half) for half in halves if half not in reached and len(starts) < 64]
    feature = roles.get("feature")
    if feature is None and "label" not in roles:
        feature = roles.get("named feature") or (roles["data"]._replace(sure=False) if "data" in roles else None)
    label, saved = roles.get("label"), roles.get("saved")
    return Fate(feature, label and label.value, saved and saved.value, roles.get("returned"), frozenset(names), reached)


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
    if value.name in _DESCRIBES or _is_metric(value) or value.is_call(*_BLANKS):
        return []
    if op == "index" and value.base is not None and value.base.is_call(*_CUTS_PAIRS):
        return [value.base]
    if value.is_call("transform") and value.base is not None and constant(value.arg(0)):
        return [value.base]  # pandas: transform("mean")
    if op == "apply" or (op == "call" and (value.name in TRANSFORMS + PREDICTS or value.base is None)):
        given = (
            value.args
            if value.name in ("merge", "merge_asof", "TensorDataset", "zip", *_CUTS_PAIRS)
            else value.args[:1]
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
        if (each.op == "attr" and each.name not in _ACCESSORS) or each.is_call("weekday"):
            return Selection(frozenset((each.name,)))
        return found if found and not found.inverted else None

    names: set[str] = set()
    for each in reach(members(value), lambda each: () if picked(each) else sources(each)):
        if found := picked(each):
            names |= found.names
        elif not sources(each) and each.op != "const" and not each.is_call(*_BLANKS):
            names.add(ANY)  # a whole table
    return frozenset(names)
