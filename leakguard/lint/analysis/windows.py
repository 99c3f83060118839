"""How a series is cut into input windows and targets."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice, permutations
from typing import Literal, NamedTuple

from leakguard.lint.analysis.estimators import is_loss
from leakguard.lint.analysis.keys import is_everything, parts_of, picked_columns
from leakguard.lint.analysis.lineage import DESCRIBES, sources
from leakguard.lint.analysis.reach import reads
from leakguard.lint.analysis.roles import used_as
from leakguard.lint.analysis.words import FEATURES, HELD_OUT, LABELS, TRAIN, says
from leakguard.lint.interpreter.arithmetic import Sum, add, identity, least, linear, sign, steps
from leakguard.lint.interpreter.values import Frame, Value, constant, members, reach

GENERATORS = ("timeseries_dataset_from_array", "TimeseriesGenerator")
Kind = Literal["shifted", "after", "inside", "single"]
LABEL = {
    "shifted": "targets are the inputs shifted ahead, one for each step",
    "after": "targets lie after the input window",
    "single": "each sample is one step long",
}


class Window(NamedTuple):
    kind: Kind  # targets are the window moved ahead, lie after it or inside it; or it has one step
    inputs: Value
    targets: Value


class _Cut(NamedTuple):
    value: Value
    start: Sum
    stop: Sum | None  # None for a single row


def find_windows(values: Sequence[Value]) -> list[Window]:
    moving: dict[Frame, list[_Cut]] = {}
    fixed: dict[tuple[Hashable, int], list[tuple[Value, Value]]] = {}
    found: list[Window] = []
    for value in values:
        if value.op == "index" and value.base is not None and value.name != "unpacked":
            rows, dimension = _rows(value)
            if (cut := _moving(value, rows)) is not None:
                moving.setdefault(value.frame, []).append(cut)
            elif rows.op == "slice" or constant(rows) == -1:
                base = value.base.base if value.base.name in ("iloc", "values") else value.base
                found += _last_of_its_window(value, rows)
                base = base.base if base is not None and base.op == "item" else base  # two loops over the same samples
                fixed.setdefault((identity(base or value.base), dimension), []).append((value, rows))
        elif value.is_call(*GENERATORS):
            found += _generated(value)
        elif value.is_call("reshape") and says(value.names[:1], FEATURES) and _has_one_step(value):
            found.append(Window("single", value, value))
        elif value.is_call("cat", "concat", "concatenate", "roll") and value.args:
            found += _moved_by_one(value)
        elif value.op == "store" or value.name == "diff" or is_loss(value):
            found += _shifted_in_place(value)
    for cuts in moving.values():
        found += (w for pair in permutations(cuts[:40], 2) if (w := _compared(*pair)))
    for (_, dimension), slices in fixed.items():
        found += (w for pair in permutations(slices[:12], 2) if (w := _complementary(dimension, *pair[0], *pair[1])))
    return found


def _moved_by_one(made: Value) -> Iterator[Window]:
    """Targets `cat([x[1:], end])` or `roll(x, -1)`, or a decoder's inputs `cat([start, y[:-1]])`."""
    parts, roles = members(made.args[0]), _roles(made)
    if made.name == "roll":
        if "label" in roles and constant(made.option(0, "shifts", "shift")) == -1 and made.subject is not None:
            yield Window("shifted", made.subject, made)
        return
    for end, part in enumerate((*parts[:1], *parts[-1:])):
        if part.op == "index" and part.base is not None and (rows := _rows(part)[0]).op == "slice":
            if not end and constant(rows.args[0]) == 1 and "label" in roles:
                yield Window("shifted", part.base, made)
            elif (
                end
                and constant(rows.args[1]) == -1
                and "feature" in roles | used_as(made)
                and "label" in used_as(part.base)
            ):
                yield Window("shifted", made, part.base)


def _is_cut(value: Value, start: int | None, stop: int | None) -> bool:
    """Whether an index or store takes these steps."""
    if value.op not in ("index", "store") or (rows := _rows(value)[0]).op != "slice":
        return False
    return (constant(rows.args[0], "") or None, constant(rows.args[1], "")) == (start, stop)


def _shifted_in_place(value: Value) -> Iterator[Window]:
    """`y[:, :-1] = x[:, 1:]`, targets `diff(x)` beside inputs `x[:-1]`, and `loss(output[:, :-1], x[:, 1:])`."""
    if value.op == "store":
        if _is_cut(value, None, -1) and _is_cut(later := value.args[1], 1, None) and later.base is not value.base:
            yield Window("shifted", later.base or later, value)
    elif value.name == "diff":
        earlier = (user for user in (value.subject or value).users if _is_cut(user, None, -1))
        yield from (Window("shifted", each, value) for each in earlier if "label" in _roles(value))
    elif len(value.args) > 1:
        outputs, targets = (islice(reach((each,), lambda v: sources(v)[:1]), 6) for each in value.args[:2])
        if any(_is_cut(each, None, -1) for each in outputs):
            yield from (Window("shifted", each.base or each, each) for each in targets if _is_cut(each, 1, None))


def _last_of_its_window(value: Value, rows: Value) -> list[Window]:
    """`y = window[-1]`, where the whole window is the input."""
    window = value.base
    if window is None or constant(rows) != -1 or not (is_window(window) or window.is_call("sliding_window_view")):
        return []
    whole = (user for user in window.users if user.op != "index" and "feature" in _roles(user))
    is_input = says(window.names[:2], FEATURES) or any(whole)
    return [Window("inside", window, value)] if is_input and "label" in _roles(value) else []


def _has_one_step(reshape: Value) -> bool:
    sizes = [size for part in reshape.inputs[1:] for size in members(part)]
    return len(sizes) == 3 and constant(sizes[1]) == 1


def _rows(index: Value) -> tuple[Value, int]:
    """The part of a key that picks steps, and its axis: the first, or the second after a bare colon."""
    key = index.args[0]
    if key.op == "list" and key.name == "tuple" and len(key.args) > 1 and is_everything(key.args[0]):
        return key.args[1], 1
    return parts_of(key)[0], 0


def _moving(index: Value, rows: Value) -> _Cut | None:
    if (rows.is_call("range", "arange") and len(rows.args) > 1) or rows.op == "slice":
        start, stop = linear(rows.args[0]), linear(rows.args[1])
        if not steps(stop) and rows.args[1].is_call("min"):
            stop = next((total for bound in rows.args[1].args if steps(total := linear(bound))), stop)
        elif not steps(stop) and (inner := next((a for a in rows.args[1].args if a.is_call("min")), None)):
            bounded = next((total for bound in inner.args if steps(total := linear(bound))), {})
            stop = add(add(stop, linear(inner), -1), bounded)
        if not steps(start) or not steps(stop):
            return None
        inclusive = index.base is not None and index.base.name == "loc" and rows.op == "slice"
        offset = row_offset(index.base)
        return _Cut(index, add(start, offset), add(add(stop, offset), {1: inclusive}))
    if rows.op in ("item", "binop", "param") and steps(start := linear(rows)):
        return _Cut(index, add(start, row_offset(index.base)), None)
    return None


def row_offset(value: Value | None) -> Sum:
    """How far ahead of its table a value's rows lie, through `[k:]` and `shift(-k)`."""
    total: Sum = {}
    column = None
    for _ in range(200):
        if value is None:
            break
        if value.is_call("shift", "roll") and (amount := value.option(0, "periods", "shift", "n")):
            total = add(total, linear(amount), -1)
        elif value.op == "index" and (rows := parts_of(value.args[0])[0]).op == "slice":
            total = add(total, linear(rows.args[0]))
        above = sources(value)
        if value.op == "store" and (name := constant(value.args[0])) is not None:
            above = above[::-1] if name == column else above
        elif value.op == "index" and isinstance(constant(value.args[0]), str):
            column = value.args[0].data
        value = above[0] if above else None
    return total


def _compared(window: _Cut, target: _Cut) -> Window | None:
    if window.stop is None or steps(window.start) != steps(target.start) or window.value.base is target.value:
        return None
    lead, gap = add(target.start, window.start, -1), add(target.start, window.stop, -1)
    overhang = add(target.stop or add(target.start, {1: 1}), window.stop, -1)
    kind: Kind
    if (low := least(gap)) is not None and low >= 0:
        kind = "after"
    elif target.stop is not None and lead == overhang and (least(lead) or 0) > 0:
        kind = "shifted"
    elif gap == {1: -1} or (set(gap) == {1} and target.stop is None and (least(lead) or 0) > 0):
        kind = "inside"
    elif target.stop is not None and (least(overhang) or 0) > 0 and lead:
        kind = "after"  # the overlap is a decoder's start token
    else:
        return None
    if add(window.stop, window.start, -1) in ({}, {1: 1}):
        return None  # one row, or a mini-batch: `x[i * n : (i + 1) * n]`
    return Window(kind, window.value, target.value) if _may_be_pair(window.value, target.value) else None


def _complementary(dimension: int, first: Value, head: Value, second: Value, tail: Value) -> Window | None:
    """`w[:-1]` with `w[1:]`, `w[-1]` or `w[-h:]`."""
    if head.op != "slice" or constant(head.args[0], 1) or constant(head.args[1], 0) is None:
        return None
    if any(user.is_call("reversed") for user in first.users):
        return None  # it is walked through item by item, and is no window
    stop, start = linear(head.args[1]), linear(tail.args[0] if tail.op == "slice" else tail)
    fed = dimension == 1 and any(user.op == "input" or user.is_call("fit") for user in first.users)
    fed |= start == {1: 1} and "feature" in used_as(first) and bool(used_as(second))
    if not start or not _may_be_pair(first, second) or not (fed or _roles(second) & {"label", "paired"}):
        return None
    if (
        tail.op == "slice"
        and start == add(linear(tail.args[1]), stop, -1)
        and (start == {1: 1} or (least(add(stop, start, -1)) or 0) > 0)
    ):
        return Window("shifted", first, second)
    if sign(head.args[1]) == -1 and start == add({}, stop, -1) and constant(tail.args[1], 0) is None:
        return Window("shifted", first, second)
    rows = reach(first.inputs[:1], lambda value: sources(value)[:1] if value.op in ("binop", "call", "attr") else ())
    whole_window = dimension == 1 or any(map(is_one_sample, rows))
    whole_window |= used_as(first) >= {"feature"} and used_as(second) & {"feature", "label"} == {"label"}
    splits = says((*first.names, *second.names), TRAIN | HELD_OUT) and not says(second.names, LABELS)
    if start == stop and whole_window and not splits and (dimension == 0 or tail.op == "slice"):
        return Window("after", first, second)
    return None


def is_one_sample(value: Value) -> bool:
    return value.op == "item" or is_window(value) or (value.op == "index" and bool(steps(linear(value.args[0]))))


def _generated(call: Value) -> Iterator[Window]:
    data, targets = call.arg(0, "data"), call.arg(1, "targets")
    if data is not None and targets is not None and constant(targets, 0) is not None:
        lead, length = add(row_offset(targets), row_offset(data), -1), call.arg(2, "sequence_length")
        short = set(lead) <= {1} and isinstance(constant(length), int) and lead.get(1, 0) < constant(length)
        aligned = call.name == "TimeseriesGenerator" or (lead and not short)  # which takes the row after each window
        yield Window("after" if aligned else "inside", data, targets if aligned else call)


def _roles(value: Value) -> set[str]:
    """What the first names that a cut gets, and its place in a pair, say that it is."""
    roles = set()
    for each in reach((value,), lambda v: () if says(v.names, FEATURES | LABELS) else _carriers(v)):
        roles |= {"label"} if says(each.names[:1], LABELS) else {"feature"} if says(each.names[:1], FEATURES) else set()
        if any(user.name == "tuple" and each in user.args[1:] for user in each.users):
            roles.add("paired")
    return roles if roles - {"paired"} else roles | (used_as(value) & {"label"})


def _carriers(value: Value) -> Iterator[Value]:
    for user in value.users:
        if user.frame is value.frame and user.name != "tuple" and user.op != "binop" and (value in sources(user)):
            yield user


def _may_be_pair(inputs: Value, targets: Value) -> bool:
    if any((user.op == "binop" or user.name == "zip") and user in targets.users for user in inputs.users):
        return False  # neighbours that are compared or paired
    if says(inputs.names[:1], TRAIN | HELD_OUT) and says(inputs.names[:1], TRAIN) != says(targets.names[:1], TRAIN):
        return not says(targets.names[:1], TRAIN | HELD_OUT)  # two parts of a split
    given, wanted = _roles(inputs), _roles(targets)
    if "feature" in wanted and "label" not in wanted:
        return False
    return "label" not in given or "feature" in given | used_as(inputs) or "label" in wanted


def is_label(window: Window) -> bool:
    if window.targets.op != "call" and _is_only_drawn(window.targets):
        return False
    return window.targets.op == "call" or bool(_roles(window.targets) & {"label", "paired"})


def _is_only_drawn(cut: Value) -> bool:
    return bool(cut.users) and all(user.name in DESCRIBES for user in cut.users)


def in_one_sample(value: Value) -> Iterator[Value]:
    """The value and what it comes from, back to where a loop's samples were stacked."""
    return reach(
        (value,), lambda each: () if (each.op == "list" and each.data) or each.name == "mapped" else sources(each)
    )


def is_window(value: Value) -> bool:
    """Whether the value is one sample's stretch of a series: `series[i : i + n]`, or an item of a list of windows."""
    if value.op != "index":
        return False
    rows = parts_of(value.args[0])[0]
    if rows.op != "slice" or not (start := linear(rows.args[0])):
        return False
    stop = linear(rows.args[1])
    return any(key != 1 and stop.get(key) == amount for key, amount in start.items())


def same_series(window: Window) -> bool:
    """Whether the targets' column may be among the inputs, unshifted."""
    if window.targets.op == "call":
        return _shares_a_column(window.inputs, window.targets.arg(1, "targets") or window.targets)
    if window.targets.base is window.inputs:
        return True
    fed, scored = _columns_after(window.inputs), _columns_after(window.targets)
    if fed and scored and fed.isdisjoint(scored):
        return False
    inputs, targets = _origin(window.inputs), _origin(window.targets)
    given, wanted = (parts_of(each.args[0])[1] for each in (window.inputs, window.targets))
    if targets is not None and targets.op == "index" and targets.base is inputs and constant(targets.args[0]):
        return given is None or is_everything(given)  # one column of the table whose whole rows are the inputs
    same_column = given is wanted or (given is not None and given.op == "const" and given.data == constant(wanted))
    return inputs is targets and (given is None or is_everything(given) or same_column)


def _shares_a_column(inputs: Value, targets: Value) -> bool:
    given = [read for read in reads(inputs) if read.sure or not read.columns.inverted]
    wanted = [(each.value, name) for each in reads(targets) if not each.columns.inverted for name in each.columns.names]
    by_name = any(read.value is table and read.has(name) for table, name in wanted for read in given)
    return by_name or not {targets, _origin(targets)}.isdisjoint({inputs, _origin(inputs) or inputs})


def _columns_after(cut: Value) -> frozenset[str]:
    """The columns in `table.iloc[rows][columns]`, if they are all known."""
    if cut.op == "index" and (own := picked_columns(cut)[1]) and own.complete and not own.inverted:
        return own.names
    picks = [picked_columns(user)[1] if user.op == "index" and user.base is cut else None for user in cut.users]
    known = [each.names for each in picks if each and each.complete and not each.inverted]
    return frozenset().union(*known) if len(known) == len(picks) else frozenset()


def _origin(cut: Value) -> Value | None:
    base = cut.base
    while base is not None and base.op == "attr" and base.name in ("iloc", "values", "loc"):
        base = base.base
    return base
