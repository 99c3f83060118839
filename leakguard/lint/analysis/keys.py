"""Reading the key of an index: which rows it picks, and which columns."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from leakguard.lint.analysis.words import FEATURES, LABELS, says
from leakguard.lint.interpreter.values import Value, constant, remembered
from leakguard.lint.tables import listed

ANY = "*"  # a column whose name is not known
_COLUMN_WORDS = frozenset(listed("col cols column columns name"))
_ROW_WORDS = frozenset(listed("i t idx index counter mask"))


class Selection(NamedTuple):
    names: frozenset[str]
    inverted: bool = False  # every column but these
    complete: bool = True


def parts_of(key: Value) -> tuple[Value, Value | None]:
    """An index as (rows, columns)."""
    if key.op == "list" and key.name == "tuple" and key.args:
        return key.args[0], key.args[-1] if len(key.args) > 1 else None
    return key, None


@remembered
def selection(key: Value | None, depth: int = 0) -> Selection | None:
    """The column names in a key, if it names any."""
    if key is None or depth > 8:
        return None
    if isinstance(constant(key), str) or key.op == "text":
        return Selection(frozenset((key.name if key.op == "text" else key.data,)))
    if key.is_call("col", "exclude", "get_loc") and key.args:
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
    out = [_left_out(test, depth) for test in tests]
    known = [each for each in out if each and not each.inverted]
    if not (among := selection(names.args[0].base, depth + 1)) or not among.inverted:
        among = Selection(frozenset(), True, complete=False)
    complete = len(known) == len(out) and all(each.complete for each in (among, *known))
    return Selection(among.names.union(*(each.names for each in known)), inverted=True, complete=complete)


def _left_out(test: Value, depth: int) -> Selection | None:
    """The names that fail `c not in names`, `"part" not in c` or `not c.startswith(...)`."""
    if test.name == "NotIn" and isinstance(part := constant(test.args[0]), str):
        return Selection(frozenset((f"*{part}*",)))
    if test.name == "Not" and test.args[0].is_call("startswith", "endswith"):
        found, form = selection(test.args[0].arg(0), depth + 1), "{}*" if test.args[0].name == "startswith" else "*{}"
        return found and found._replace(names=frozenset(map(form.format, found.names)))
    return selection(test.args[1], depth + 1) if test.name in ("NotIn", "NotEq") else None


def each_column(key: Value) -> Selection | None:
    """What `name` stands for in `for name in table.columns`, less the names that it is tested against."""
    among = selection(key.base) if key.op == "item" else None
    if not (among and among.inverted and among.complete):
        return None
    tests = [user for user in key.users if user.op in ("binop", "call") and user.name not in ("print", "Add")]
    out = [selection(test.args[-1]) if test.name in ("Eq", "NotEq", "NotIn") else None for test in tests]
    known = [each for each in out if each and each.complete and not each.inverted]
    return Selection(among.names.union(*(each.names for each in known)), True) if len(known) == len(out) else None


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
        return key.base.is_call("range", "arange", "trange") or says(key.names, _ROW_WORDS)
    if key.op == "slice":
        return True
    if says((*key.names, key.name), _COLUMN_WORDS | FEATURES | LABELS):
        return False
    return key.op != "param" or says(key.names, _ROW_WORDS)


def matches(column: str, names: frozenset[str]) -> bool:
    return column in names or any(
        ANY in name + column and ANY not in (name, column) and (fnmatchcase(column, name) or fnmatchcase(name, column))
        for name in names
    )
