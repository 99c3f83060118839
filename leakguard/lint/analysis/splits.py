"""Where data is split into training and held-out parts, and whether a value is one such part."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from leakguard.lint.analysis.estimators import FITS, is_metric, is_model_call
from leakguard.lint.analysis.keys import is_everything, parts_of, picked_columns
from leakguard.lint.analysis.lineage import STATISTICS, lineage, sources
from leakguard.lint.analysis.roles import PARTS, part_by_use, used_as
from leakguard.lint.analysis.windows import is_one_sample
from leakguard.lint.analysis.words import HELD_OUT, SCORES, TEST, TRAIN, VALIDATION, says
from leakguard.lint.interpreter.arithmetic import linear, steps
from leakguard.lint.interpreter.values import Value, constant, members, options, reach, remembered
from leakguard.lint.tables import listed

SPLITTERS = (
    "train_test_split",
    "temporal_train_test_split",
    "random_split",
    "split_before",
    "split_after",
    "randomSplit",
)
SCORERS = ("cross_val_score", "cross_validate", "cross_val_predict")
_TRAINS = r"(?i)train|entrain|apprent|treino|训练|(?<![a-z])trn?(?![a-z])"
_OR_SCORES = r"|split|error|rmse|mae|score|evaluat"
_BOUNDARY = TRAIN | HELD_OUT | {"split", "cutoff", "cut", "border", "boundary"}
_LONE = "lone"  # a cut whose other side is out of sight: what came before it was not split yet, and it may only trim
_PASSES = frozenset(listed("loc iloc values copy to_numpy array asarray reshape reset_index tensor"))


class Split(NamedTuple):
    at: Value  # the cut, or the call that splits
    roles: frozenset[str]  # "train", "validation", "test": what the parts are called


@remembered
def _named_roles(names: tuple[str, ...]) -> frozenset[str]:
    meanings = (("train", TRAIN), ("validation", VALIDATION), ("test", TEST))
    return frozenset(role for role, meaning in meanings if says(names, meaning))


def _first_roles(value: Value) -> frozenset[str]:
    """The roles in the first names that a value gets, perhaps after conversions."""

    def onward(each: Value) -> Iterator[Value]:
        if not each.names:
            yield from (user for user in each.users if each in sources(user) and _converts(user))

    roles = (_named_roles((name,)) for each in reach((value,), onward) for name in each.names[:3])
    return next(filter(None, roles), frozenset())


def _converts(value: Value) -> bool:
    is_joined = any(user.is_call("concatenate", "vstack", "concat", "cat") for user in value.users)
    return (value.name != "tuple" or is_joined) and value.op != "binop" and not value.is_call(*STATISTICS, "sum")


def table_of(index: Value) -> Value:
    """What an index cuts, seen through `.iloc` and the like."""
    base = index.subject or index
    while base.name in _PASSES and base.subject is not None and not base.names:
        base = base.subject
    return base


@remembered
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
    if rows.op == "binop" and rows.args[0] is value.base and constant(rows.args[-1]) == 0:
        return None  # y[y > 0]
    if rows.is_call("notna", "notnull", "isfinite", "dropna") or (
        rows.name == "Invert" and rows.args[0].is_call("isna", "isnull", "isnan")
    ):
        return None
    return None if steps(linear(rows)) and not _named_roles(rows.names) else rows


@remembered
def split_at(value: Value) -> Split | None:
    """The split that this call or cut makes, if it makes one."""
    if value.is_call(*SPLITTERS, *SCORERS):
        roles = frozenset().union(*(_first_roles(part) for part in value.users if part.op == "index"))
        return Split(value, roles or frozenset(("train", "test")))
    if value.is_call("split") and value.base is not None and value.base.name.endswith(("Split", "Fold")):
        return Split(value, frozenset(("train", "test")))
    if value.is_call("split", "array_split"):
        named = frozenset().union(*(_named_roles(part.names) for part in value.users))
        used = frozenset().union(*(part_by_use(part) for part in value.users if part.op == "index"))
        if named or used >= {"train", "test"}:
            return Split(value, named or used)
    if value.is_call(*FITS) and constant(value.kwargs.get("validation_split"), "validation_split" in value.kwargs):
        return Split(value, frozenset(("train", "validation")))
    is_a_lookup = value.frame.function is not None and value.frame.function.name == "__getitem__"
    if is_a_lookup or (rows := row_cut(value)) is None:
        return None
    roles, table = _first_roles(value), table_of(value)
    if not roles and (used := part_by_use(value)) and _parts_cut_from(table) >= {"train", "test"}:
        validates = used == {"test"} and (_lies_before_a_test(value) or "train file" in _files_behind(table))
        return Split(value, frozenset(("validation",)) if validates else used)
    beside = _TRAINS + _OR_SCORES * ("test" in roles)
    if roles and "train" not in roles and not value.frame.source.shows(beside):
        return None  # valid rows, a value, or the window that a server predicts from
    if roles and roles != _named_roles(table.names[:1]):
        return Split(value, roles)
    if roles:
        return None
    bounds = rows.args if rows.op in ("slice", "binop") else (rows,)
    names = tuple(
        name for bound in bounds for name in (*bound.names, *(bound.args[0].names if bound.name == "USub" else ()))
    )
    to_the_end = rows.op == "slice" and rows.args[1].is_call("len")
    if _has_complement(value, rows):
        return Split(value, _named_roles(names) or frozenset(("part",)))
    if says(names, _BOUNDARY) and not to_the_end:
        return Split(value, _named_roles(names))
    return Split(value, frozenset((_LONE,))) if _is_a_lone_part(value, rows) else None


def _is_a_lone_part(cut: Value, rows: Value) -> bool:
    """The rows before or after one bound, which is a share of the length, a date or a large count."""
    bounds = [bound for bound in rows.args[:2] if constant(bound, 0) is not None] if rows.op == "slice" else []
    if len(bounds) != 1 or is_one_sample(table_of(cut)):
        return False
    return _is_share_of_a_length(bounds[0]) or _is_many(bounds[0], cut)


@remembered
def _cuts_of(table: Value) -> list[Value]:
    return [user for each in (table, *table.users) for user in each.users if row_cut(user) and table_of(user) is table]


@remembered
def _parts_cut_from(table: Value) -> frozenset[str]:
    return frozenset().union(*map(part_by_use, _cuts_of(table)))


def _files_behind(table: Value) -> set[str]:
    """What the files that a table was read from are called: "train file", "test"."""
    return {
        role for each in lineage(table) if each.op == "call" and each.name.startswith("read_") for role in _part(each)
    }


def _lies_before_a_test(cut: Value) -> bool:
    """A part with two bounds, beside another that is scored too, is for validation."""
    rows = row_cut(cut) or cut
    is_middle = rows.name == "BitAnd" or (rows.op == "slice" and constant(rows.args[1], 0) is not None)
    return is_middle and any(each is not cut and part_by_use(each) == {"test"} for each in _cuts_of(table_of(cut)))


def _has_complement(cut: Value, rows: Value) -> bool:
    """`x[:n]` beside `x[n:]`, unless they are the history and horizon of one sample."""
    if rows.op != "slice":
        return False
    trained_on = any(user.is_call(*FITS) and user.args[:1] == [cut] for user in cut.users)
    cuts = _slices_by_bound(table_of(cut))
    stops = [rows.args[1] for other in cuts.get((0, _key(rows.args[1])), ()) if other is not rows]
    stops += [other.args[1] for other in cuts.get((1, _key(rows.args[0])), ()) if other is not rows]
    is_of_a_series = not is_one_sample(table_of(cut)) and used_as(cut) != {"label"}
    return any(trained_on or _products(stop) or is_of_a_series for stop in stops)


def _is_share_of_a_length(bound: Value) -> bool:
    factors = (each for product in _products(bound) for each in product.args)
    return any(type(each.data) is float and 0 < each.data < 1 for each in factors)


def _is_many(bound: Value, cut: Value) -> bool:
    """A date, or a plain count of rows, that cuts what a model is then fed."""
    is_date = isinstance(bound.data, str) and bound.data[:4].isdigit()
    return (is_date or (type(bound.data) is int and bound.data >= 100)) and "feature" in used_as(cut)


def _key(bound: Value) -> Hashable:
    return frozenset(linear(bound).items())


@remembered
def _slices_by_bound(table: Value) -> dict[tuple[int, Hashable], list[Value]]:
    """The row slices of a table, by their start (0) and by their stop (1)."""
    found: dict[tuple[int, Hashable], list[Value]] = {}
    for cut in (user for each in (table, *table.users) for user in each.users if user.op == "index"):
        if (rows := parts_of(cut.args[0])[0]).op == "slice" and table_of(cut) is table:
            for end in (0, 1):
                found.setdefault((end, _key(rows.args[end])), []).append(rows)
    return found


def _products(bound: Value) -> list[Value]:
    near = reach(
        (bound,), lambda each: each.args if each.op == "binop" or each.is_call("int", "round", "floor", "ceil") else ()
    )
    return [each for each in near if each.op == "binop" and each.name in ("Mult", "FloorDiv")]


def named_parts(values: Iterable[Value]) -> Split | None:
    """A split that shows only in the names of what is made from one table, such as `x_train` and `x_test`."""
    first = {role: value for value in reversed(list(values)) for role in _named_roles(value.names[:1])}
    is_one_table = {"train", "test"} <= first.keys() and "test" not in _files_behind(first["test"])
    return Split(first["test"], frozenset(first)) if is_one_table else None


def parts_behind(value: Value) -> frozenset[str]:
    """Which parts of a split the value's rows come from; empty for unsplit data.

    Data that only its file or variable calls training data has the role "train file": it may yet be split.
    """
    walk = reach((value,), lambda each: () if _part(each) else sources(each))
    return frozenset().union(*map(_part, walk))


@remembered
def _part(value: Value) -> frozenset[str]:
    if value.op == "index" and value.base is not None and value.base.is_call(*SPLITTERS, "split"):
        by_position = ("test" if constant(value.args[0], 0) % 2 else "train",) * (value.base.name != "split")
        is_only_watched = used_as(value) & PARTS == {"validation"}
        return _first_roles(value) or frozenset(("validation",) * is_only_watched or by_position) or part_by_use(value)
    if value.op in ("index", "call") and not value.is_call(*SPLITTERS, *FITS) and (split := split_at(value)):
        return (split.roles or frozenset(("part",))) - {_LONE}
    if value.op == "call" and value.name.startswith(("read_", "load", "scan_")):
        return frozenset(role.replace("train", "train file") for role in _named_roles(tuple(_file_names(value))))
    return frozenset() if sources(value) else _named_roles((*value.names[:1], value.name))


def scored_on(score: Value) -> frozenset[str]:
    """Which parts a score was measured on, by the names of the nearest data: `val_loss = evaluate(test_loader)`."""

    def roles(value: Value) -> frozenset[str]:
        named = (_named_roles((name,)) for name in value.names if value.op != "const" and not says((name,), SCORES))
        return next(filter(None, named), frozenset())

    def measured(value: Value) -> Sequence[Value]:
        if roles(value) or value.op in ("object", "fitted"):
            return ()
        return value.args if value.op in ("apply", "output") or is_model_call(value) else value.inputs

    nearest = [value for value in reach((score,), measured) if roles(value)]
    # Batches are often called test, whatever their loader holds.
    loaders = (each.args[0] if each.op == "batch" else each for each in lineage(*nearest))
    further = frozenset().union(*map(roles, loaders))
    if not nearest:
        near = list(reach((score,), measured))
        inputs = [each for each in near if each.op == "input"] or [
            each.args[0] for each in near if is_metric(each) and each.args
        ]
        return frozenset().union(*map(parts_behind, inputs))
    return frozenset().union(*map(roles, nearest), further & {"validation"})


def _file_names(reader: Value) -> Iterator[str]:
    yield from reader.names[:1]
    for path in options(reader.arg(0)):
        last = path.args[-1] if (path.is_call("join") or path.name == "Div") and path.args else path
        if isinstance(text := last.name if last.op == "text" else constant(last), str):
            yield text.replace("\\", "/").rpartition("/")[2]


def is_by_entity(data: Value) -> bool:
    """Whether what is split is a list of patients, stores or files, and not steps of a series."""
    entities = frozenset(
        (
            "id",
            "ids",
            "patient",
            "patients",
            "subject",
            "subjects",
            "file",
            "files",
            "paths",
            "symbols",
            "tickers",
            "units",
        )
    )

    def above(value: Value) -> Sequence[Value]:
        if value.op == "object":  # a dataset's samples, whatever it returns beside them
            return [part for item in value.args for part in members(item)[:1]]
        return sources(value) if not value.names or value is data or value.op == "call" else ()

    for each in reach((data,), above):
        one_for_each = each.is_call("mapped") and each.base is not None and each.base.name == "tuple"
        one_for_each |= each.name == "unpacked" and any(made.is_call("groupby") for made in each.inputs[0].inputs[:1])
        one_for_each |= each.is_call("apply", "agg") and any(given.name == "list" for given in each.args)
        if (
            one_for_each
            or each.is_call("values", "defaultdict", "unique", "listdir", "glob", "set", "keys")
            or says(each.names[:1], entities)
        ):
            return True
    return False
