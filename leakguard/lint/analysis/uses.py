"""Follows a value forwards, column by column: does it become a feature, a label, a file, or only a plot?"""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from leakguard.lint.analysis.columns import as_next_used
from leakguard.lint.analysis.estimators import TRANSFORMS, WRAPS_DATA, is_metric, is_model_call, role_of
from leakguard.lint.analysis.keys import ANY, Selection, matches, picked_columns, selection
from leakguard.lint.analysis.lineage import ACCESSORS, CUTS_PAIRS, DESCRIBES, columns_read, sources
from leakguard.lint.analysis.words import FEATURES, says
from leakguard.lint.interpreter.values import Value, constant, reach, remembered
from leakguard.lint.libraries.effects import effect_of
from leakguard.lint.tables import listed

MAX_WAYS = 64  # different sets of columns in which one table may hold the value
_ONLY_SHOWS = ("matplotlib", "seaborn", "plotly", "logging", "streamlit", "os", "warnings")
_KEEPS_COLUMNS = listed(
    """dropna drop_nulls drop copy clone fillna ffill bfill interpolate replace clip round astype reset_index set_index
    sort_values sort_index sort drop_duplicates head tail sample query filter with_columns lazy collect concat merge
    merge_asof join get_dummies select_dtypes to_numpy to_pandas array asarray DataFrame reshape expand_dims tensor
    from_numpy FloatTensor float transform fit_transform scale nan_to_num stack"""
)


class Carried(NamedTuple):
    """A value that holds what is being followed."""

    value: Value
    columns: frozenset[str] | None = None  # the columns that hold it; None for the whole value
    sure: bool = True  # false once columns were picked in a way that cannot be followed
    ahead: float = inf  # how far it still reads ahead, after the lags on the way


class Uses(NamedTuple):
    feature: Carried | None  # where it enters a model's inputs: a sure way in, if there is one
    label: Value | None
    saved: Value | None
    returned: Carried | None  # from a function that nothing calls
    names: frozenset[str]  # the variables and columns that held it
    reached: dict[Value, Carried]


def follow(start: Carried) -> Iterator[Carried]:
    """Every value that comes to hold `start`, nearest first."""
    queue, seen = [start], {start.value: {start}}
    for carried in queue:
        yield carried
        for user in carried.value.users:
            following = _step(carried, user)
            ahead = carried.ahead + (min(effect.ahead, 0) if (effect := effect_of(user)) else 0)
            if following is not None and ahead > 0:
                following = following._replace(ahead=ahead)
                known = seen.setdefault(following.value, set())
                if following not in known and len(known) < MAX_WAYS:
                    known.add(following)
                    queue.append(following)


def _step(carried: Carried, user: Value) -> Carried | None:
    value, columns, sure, _ = carried
    op, name = user.op, user.name
    if op == "store":
        return _stored(carried, user)
    if op == "batch" and user.base is not value:
        return None
    if op == "index":
        return _indexed(carried, user) if user.base is value else None
    if op in ("slice", "input", "output", "text", "fitted") or name in DESCRIBES or user.lib in _ONLY_SHOWS:
        return None
    if columns and name in ("T", "transpose", "set_axis", "add_prefix", "add_suffix", "melt", "pivot", "pivot_table"):
        return Carried(user, frozenset(ANY), False)
    if op == "phi" and columns and any(option.is_call("drop") for option in user.args):
        return Carried(user, columns, False)
    if op == "attr":
        if columns is None or name in ACCESSORS:
            return carried._replace(value=user)
        return Carried(user, None, sure) if name in columns else None
    if op == "dict" and columns is None:
        return Carried(user, frozenset(key for key, item in user.kwargs.items() if item is value) or None, sure)
    if op != "call":
        return Carried(user, columns, sure and not (columns and op in ("item", "apply")))
    if is_model_call(user) or is_metric(user) or (name in WRAPS_DATA and role_of(value, user) == "label"):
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
    value, columns, sure, _ = carried
    key, found = picked_columns(store)
    if store.args[1] is value:
        if found and not found.inverted:
            return Carried(store, (columns and columns & found.names) or found.names, sure)
        return Carried(store, columns or (frozenset(ANY) if key is not None and key is store.args[0] else None), sure)
    if store.base is not value:  # positions, such as those of peaks, carry what chose them to the column that they set
        chooses = (
            columns is None
            and found
            and not found.inverted
            and store.args[0] is value
            and value.name == "tuple"
            and value.args[0].op == "index"
        )
        return Carried(store, found.names, sure) if found and chooses else None
    if columns and found and not found.inverted and key is store.args[0] and store.args[0].op != "phi":
        columns -= {name for name in found.names if ANY not in name}
        return Carried(as_next_used(store, columns), columns, sure) if columns else None
    return carried._replace(value=store)


def _indexed(carried: Carried, index: Value) -> Carried | None:
    value, columns, sure, _ = carried
    if value.is_call(*CUTS_PAIRS):
        return None  # followed from the array that was split, see `uses_of`
    key, found = picked_columns(index)
    if index.name == "unpacked":
        return Carried(index, columns, sure and value.op != "call")
    if key is None or columns is None:
        return Carried(index, columns, sure and not (key is not None and value.op in ("dict", "list")))
    if found and found.inverted and not (columns := columns - _added_since(key, value)):
        return None
    kept = _kept(carried._replace(columns=columns), index, found)
    single = found is not None and key.op in ("const", "text", "phi")
    return kept and (kept._replace(columns=None) if single else kept)


@remembered
def _added_since(names: Value, table: Value) -> frozenset[str]:
    """The columns that the table got only after a list of names was made from its `columns`."""
    listing = next((each for each in reach((names,), lambda v: v.inputs[:1]) if each.name == "columns"), None)
    if listing is None or listing.base is None:
        return frozenset()
    then = listing.base
    since = list(reach((table,), lambda each: () if each is then else sources(each)[:1]))
    stores = [each for each in since[:-1] if each.op == "store"] if since[-1] is then else []
    new = (found.names - columns_read(each.args[1]) for each in stores if (found := picked_columns(each)[1]))
    return frozenset().union(*new)


def _kept(carried: Carried, user: Value, found: Selection | None) -> Carried | None:
    assert carried.columns is not None
    if found is None:
        return Carried(user, carried.columns, False)
    kept = frozenset(column for column in carried.columns if matches(column, found.names) != found.inverted)
    if kept:
        return Carried(user, kept, carried.sure and not (found.inverted and (not found.complete or ANY in kept)))
    unsure = not found.inverted and (not found.complete or ANY in carried.columns)
    return Carried(user, carried.columns, False) if unsure else None


def _is_named_features(carried: Carried) -> bool:
    value = carried.value
    names = [name for name in value.names[:2] if name != "x" or carried.columns]  # a bare x is any argument
    return value.op not in ("phi", "store", "item") and value.name != "tuple" and says(names, FEATURES)


def uses_of(start: Value, ahead: float = inf) -> Uses:
    reached: dict[Value, Carried] = {}
    roles: dict[str, Carried] = {}
    names: set[str] = set()
    starts = [Carried(start, ahead=ahead)]
    for first in starts:
        for carried in follow(first):
            value = carried.value
            if value not in reached or (carried.sure and not reached[value].sure):
                reached[value] = carried
            names.update(carried.columns or value.names)
            found = [(role_of(value, user), user) for user in value.users]
            if value.op == "returned":
                found.append(("returned", value))
            elif _is_named_features(carried):
                found.append(("named feature", value))
            for role, user in found:
                if role and (role not in roles or (carried.sure and not roles[role].sure)):
                    roles[role] = carried._replace(value=user)
            for split in (user for user in value.users if user.is_call(*CUTS_PAIRS) and value in user.args):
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
    return Uses(feature, label and label.value, saved and saved.value, roles.get("returned"), frozenset(names), reached)
