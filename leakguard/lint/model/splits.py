"""Where data is split into training and held-out parts, and whether a value is one such part."""

from collections.abc import Iterator
from typing import NamedTuple

from leakguard.lint.flow.values import Value, constant, constants, reach
from leakguard.lint.model.arithmetic import linear, steps
from leakguard.lint.model.columns import FITS, is_everything, parts_of, picked_columns, sources
from leakguard.lint.model.words import HELD_OUT, TEST, TRAIN, VALIDATION, says, words

SPLITTERS = ("train_test_split", "temporal_train_test_split", "random_split", "split_before", "split_after")
SCORERS = ("cross_val_score", "cross_validate", "cross_val_predict")
WORDS = (
    "*train* *test* *val* *split* *cut* *border* *boundary* *holdout* *entrainement* *apprentissage* *treino* *训练*"
)
_BOUNDARY = TRAIN | HELD_OUT | {"split", "cutoff", "cut", "border", "boundary"}
_PASSES = frozenset(
    ("loc", "iloc", "values", "copy", "to_numpy", "array", "asarray", "reshape", "reset_index", "tensor")
)


class Split(NamedTuple):
    at: Value  # the cut, or the call that splits
    roles: frozenset[str]  # "train", "validation", "test": what the parts are called


def _named_roles(names: tuple[str, ...]) -> frozenset[str]:
    meanings = (("train", TRAIN), ("validation", VALIDATION), ("test", TEST))
    return frozenset(role for role, meaning in meanings if says(names, meaning))


def _first_roles(value: Value) -> frozenset[str]:
    """The roles in the first names that a value gets, perhaps after conversions."""

    def onward(each: Value) -> Iterator[Value]:
        if not each.names:
            yield from (user for user in each.users if each in sources(user) and user.name != "tuple")

    return frozenset().union(*(_named_roles(each.names[:3]) for each in reach((value,), onward)))


def table_of(index: Value) -> Value:
    """What an index cuts, seen through `.iloc` and the like."""
    base = index.base or index
    while base.name in _PASSES and base.subject is not None and not base.names:
        base = base.subject
    return base


def row_cut(value: Value) -> Value | None:
    """The slice, mask or positions with which the value keeps only some rows."""
    if value.is_call("head", "tail", "query", "filter", "take", "skip", "sample", "Subset", "truncate", "slice"):
        return value.option(0, "n", "frac", "indices", "after", "before")
    if value.op != "index" or value.name == "unpacked":
        return None
    rows, columns = parts_of(value.args[0])
    if is_everything(rows) or rows.op == "const" or (columns is None and picked_columns(value)[0] is not None):
        return None
    if rows.op == "slice":
        bounds = [bound for bound in rows.args[:2] if constant(bound, 0) is not None]
        trims = all(isinstance(constant(bound), int) and abs(bound.data) < 3 for bound in bounds)
        return None if trims or any(steps(linear(bound)) for bound in bounds) else rows
    return None if steps(linear(rows)) and not _named_roles(rows.names) else rows


def split_at(value: Value) -> Split | None:
    """The split that this call or cut makes, if it makes one."""
    if value.is_call(*SPLITTERS, *SCORERS):
        roles = frozenset().union(*(_first_roles(part) for part in value.users if part.op == "index"))
        return Split(value, roles or frozenset(("train", "test")))
    if value.is_call("split", "array_split") and any(_named_roles(part.names) for part in value.users):
        return Split(value, frozenset().union(*(_named_roles(part.names) for part in value.users)))
    if value.is_call(*FITS) and constant(value.kwargs.get("validation_split"), "validation_split" in value.kwargs):
        return Split(value, frozenset(("train", "validation")))
    if (rows := row_cut(value)) is None:
        return None
    roles, table = _first_roles(value), table_of(value)
    if roles and roles != _named_roles(table.names[:1]):
        return Split(value, roles)
    if roles:
        return None
    bounds = rows.args if rows.op in ("slice", "binop") else (rows,)
    names = tuple(
        name for bound in bounds for name in (*bound.names, *(bound.args[0].names if bound.name == "USub" else ()))
    )
    if says(names, _BOUNDARY) or _has_complement(value, rows):
        return Split(value, _named_roles(names))
    return None


def _has_complement(cut: Value, rows: Value) -> bool:
    """`x[:n]` beside `x[n:]`, where n is a share of the length."""
    if rows.op != "slice":
        return False
    table = table_of(cut)
    others = (user for each in (table, *table.users) for user in each.users if user.op == "index" and user is not cut)
    for other in (parts_of(user.args[0])[0] for user in others if table_of(user) is table):
        for first, second in ((rows, other), (other, rows)) if other.op == "slice" else ():
            if linear(first.args[1]) == linear(second.args[0]) and _is_share(first.args[1]):
                return True
    return False


def _is_share(bound: Value) -> bool:
    near = reach(
        (bound,), lambda each: each.args if each.op == "binop" or each.is_call("int", "round", "floor", "ceil") else ()
    )
    return any(each.op == "binop" and each.name in ("Mult", "FloorDiv") for each in near)


def parts_behind(value: Value) -> frozenset[str]:
    """Which parts of a split the value's rows come from; empty for unsplit data."""

    def part(each: Value) -> frozenset[str]:
        if each.op == "index" and each.base is not None and each.base.is_call(*SPLITTERS, "split"):
            return (
                _first_roles(each) or frozenset(("test" if constant(each.args[0], 0) % 2 else "train",))
                if each.base.name != "split"
                else _first_roles(each)
            )
        if each.op == "index" or each.op == "call" and not each.is_call(*SPLITTERS, *FITS):
            if (split := split_at(each)) is not None:
                return split.roles or frozenset(("part",))
        if not sources(each):
            return _named_roles(tuple(_origin_names(each)))
        return frozenset()

    walk = reach((value,), lambda each: () if part(each) else sources(each))
    return frozenset().union(*map(part, walk))


def _origin_names(origin: Value) -> Iterator[str]:
    yield from origin.names[:1]
    if origin.op in ("param", "attr"):
        yield origin.name
    for path in constants(origin.arg(0)) if origin.op == "call" else ():
        if isinstance(path, str):
            yield path.replace("\\", "/").rpartition("/")[2]


def is_named(value: Value, meaning: frozenset[str]) -> bool:
    """Whether the value, or the data just behind it, is called so."""
    named = reach((value,), lambda each: () if each.names else sources(each))
    return any(words(each.names[0]) & meaning for each in named if each.names)


def is_by_entity(data: Value) -> bool:
    """Whether what is split is a list of patients, stores or files, and not steps of a series."""
    entities = frozenset(
        ("id", "ids", "patient", "patients", "subject", "subjects", "files", "paths", "symbols", "tickers", "units")
    )
    for each in reach((data,), lambda v: sources(v) if not v.names or v is data or v.op == "call" else ()):
        if each.is_call("unique", "listdir", "glob", "set", "keys") or says(each.names[:1], entities):
            return True
    return False
