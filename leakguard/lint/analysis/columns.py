"""A table that gets its columns one by one. Stepping over the other columns keeps a wide table's cost linear."""

from bisect import bisect_left, bisect_right
from typing import NamedTuple

from leakguard.lint.analysis.keys import ANY
from leakguard.lint.interpreter.values import Value, constant, members, remembered


class _Run(NamedTuple):
    """`table["a"] = ...`, then `table["b"] = ...`, and so on."""

    stores: list[Value]
    written: dict[str, list[int]]  # for each column, the stores that set it
    used: dict[str, list[int]]  # the stores after which it is read or set; under ANY, where the whole table is used


def _column(value: Value) -> str | None:
    """The one column that a store or index names."""
    keys = members(value.args[0]) if value.op in ("store", "index") else ()
    name = constant(keys[0]) if len(keys) == 1 else None
    return name if isinstance(name, str) and ANY not in name else None


def _sets_a_column(value: Value | None) -> bool:
    return value is not None and value.op == "store" and _column(value) is not None


@remembered
def _places() -> dict[Value, tuple[_Run, int]]:
    return {}


def _place(store: Value) -> tuple[_Run, int]:
    if store not in (places := _places()):
        first = store
        while first.base is not None and _following(first.base) is first:
            first = first.base
        run = _run_from(first)
        places.update((each, (run, number)) for number, each in enumerate(run.stores))
    return places[store]


def _run_from(first: Value) -> _Run:
    run = _Run([first], {}, {})
    for number, store in enumerate(run.stores):
        run.written.setdefault(_column(store) or ANY, []).append(number)
        if following := _following(store):
            run.stores.append(following)
        for user in store.users:
            names_one = user.op == "index" or (user is following and user.args[1] is not store)
            column = _column(user) if user.base is store and names_one else None
            run.used.setdefault(column or ANY, []).append(number)
    return run


def _following(store: Value) -> Value | None:
    after = (user for user in store.users if user.base is store and _sets_a_column(user))
    return next(after, None) if _sets_a_column(store) else None


def as_last_set(read: Value) -> Value | None:
    """The table that `table["a"]` reads, as it stood before other columns were added."""
    if (column := _column(read)) is None or read.base is None or not _sets_a_column(read.base):
        return read.base
    run, number = _place(read.base)
    written = run.written.get(column, [])
    before = bisect_right(written, number)
    return run.stores[written[before - 1]] if before else run.stores[0].base


def as_next_used(table: Value, columns: frozenset[str]) -> Value:
    """The table as it stands when one of these columns, or all of it, is next used."""
    if not _sets_a_column(table) or any(ANY in column for column in columns):
        return table
    run, number = _place(table)
    uses = (run.used.get(column, []) for column in (ANY, *columns))
    return run.stores[min((each[at] for each in uses if (at := bisect_left(each, number)) < len(each)), default=-1)]
