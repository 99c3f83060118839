"""A scaler or statistic taken over the whole series, before it is split.

The test period's level and range then shape the training data: a min-max scale tells the model how high prices will
go. Hand-written forms count: `(x - x.mean()) / x.std()`, `x / x.max()`, `fillna(x.median())`, `x.rank()`. So does a
scale that is taken afresh from the test period. A statistic that only feeds a metric or a plot is not reported.

Bad:

```python
import pandas as pd
from sklearn.preprocessing import MinMaxScaler

load = pd.read_csv("load_forecast.csv")[["mw"]]
scaled = MinMaxScaler().fit_transform(load)
train, test = scaled[:8000], scaled[8000:]
```

Good:

```python
import pandas as pd
from sklearn.preprocessing import MinMaxScaler

load = pd.read_csv("load_forecast.csv")[["mw"]]
scaler = MinMaxScaler().fit(load[:8000])
train, test = scaler.transform(load[:8000]), scaler.transform(load[8000:])
```
"""

from collections.abc import Iterable, Iterator

from leakguard.lint.analysis import statistics
from leakguard.lint.analysis.destinations import inside_a_window, inside_an_estimator, is_known_ahead
from leakguard.lint.analysis.estimators import is_model_call
from leakguard.lint.analysis.lineage import STATISTICS, columns_read, lineage
from leakguard.lint.analysis.periods import grouping
from leakguard.lint.analysis.program import Program
from leakguard.lint.analysis.splits import named_parts, parts_behind, row_cut, split_at
from leakguard.lint.analysis.statistics import Fitted
from leakguard.lint.analysis.uses import uses_of
from leakguard.lint.analysis.windows import is_window
from leakguard.lint.interpreter.values import Value, descendants, reach
from leakguard.lint.rule import Hit, Rule

HELP = "split first, fit on the training rows alone, and apply that to the rest"
RULE = Rule("LG301", "fit-before-split", "warning", HELP)


def check(program: Program) -> Iterator[Hit]:
    found = (each for each in statistics.fitted(program) if not is_known_ahead(program, each.data))
    return statistics.together((each, hit) for each in found if (hit := _judged(each)))


def _judged(found: Fitted) -> Hit | None:
    per_row = statistics.axis_of(found.at) in (1, -1, "columns")
    if per_row or inside_a_window(found.data) or inside_an_estimator(found.at):
        return None
    parts = parts_behind(found.data)
    if found.at.op == "call" and found.applied == [found.data] and not parts:  # columns chosen on the whole table
        cut = next((each for table in lineage(found.data) for each in table.users if split_at(each)), None)
        return (
            Hit(found.at, f"{found.what} over all rows, the held-out ones included", [(cut, "split here")])
            if cut
            else None
        )
    if parts & {"train", "train file"} and parts & {"test", "validation"}:
        if _is_joined(found.data) and any(uses_of(each).feature for each in found.applied):
            return Hit(found.at, f"{found.what} over training and held-out rows together")
    elif parts == {"test"} and (found.at.is_call("fit", "fit_transform") or any(map(_is_scaled_input, found.applied))):
        return Hit(found.at, f"{found.what} on the test period, so each test row is scaled by later ones")
    elif parts <= {"train file"} and (split := next(_splits(found, bool(parts)), None)):
        return Hit(found.at, f"{found.what} over all rows, the held-out ones included", [split])
    return None


def _is_scaled_input(data: Value) -> bool:
    same_line = reach((data,), lambda value: () if value.names else value.users)
    is_used = _is_fed(data) or any(map(is_window, uses_of(data).reached))
    return data.op == "binop" and not any(each.is_call(*STATISTICS) for each in same_line) and is_used


def _is_fed(data: Value) -> bool:
    feature = uses_of(data).feature
    return feature is not None and (feature.value.op == "input" or is_model_call(feature.value))


def _is_joined(data: Value) -> bool:
    """Training and test rows that meet only as two calls' arguments, or two branches, are never together."""
    joins = ("concat", "concatenate", "vstack", "append", "cat", "r_", "max", "min")
    return data.op == "list" or any(each.name in joins for each in lineage(data))


def _leaves_rows_out(value: Value) -> bool:
    dropped = value.arg(0, "index") if value.is_call("drop") else None
    return (dropped is not None and dropped.name == "index") or (value.is_call("where") and len(value.inputs) == 2)


def _is_a_fold(split: Value) -> bool:
    positions = reach(split.args[:1] if split.op == "index" else (split,), lambda value: value.inputs[:1])
    return any(each.is_call("split") and each.base is not None for each in positions)


def _beside_a_part(scaled: Iterable[Value]) -> Iterator[tuple[Value, str]]:
    """darts lines covariates up by date, so they are never cut."""
    fits = ((user, value) for value in scaled for user in value.users if user.is_call("fit") and user.args)
    for fit, value in fits:
        is_covariate = any(given is value and word.endswith("covariates") for word, given in fit.kwargs.items())
        if is_covariate and parts_behind(fit.args[0]) == {"train"}:
            yield fit, "used here beside the training part alone"


def _splits(found: Fitted, training_file: bool) -> Iterator[tuple[Value, str]]:
    whole = set(lineage(found.data))
    for applied in found.applied:
        above = dict.fromkeys(lineage(applied))
        if whole.isdisjoint(above) or inside_a_window(applied):
            continue
        if any(row_cut(each) or _leaves_rows_out(each) for each in whole if each not in above):
            continue  # taken from some of the rows, and applied to more
        ends = uses_of(applied)
        splits = [split for value in ends.reached for each in (value, *value.users) if (split := split_at(each))]
        if not splits and ends.feature and ends.feature.value.op == "input":  # it may be encoded, and split then
            splits = [split for value in descendants(applied) if (split := split_at(value)) and "test" in split.roles]
        if not training_file and (by_name := named_parts(ends.reached)):
            splits.append(by_name)
        if grouping(found.at) and ends.label and not (ends.feature and ends.feature.sure):
            continue  # a label may be made from its whole series
        if grouping(found.at):  # folds may keep each group whole
            splits = [split for split in splits if not _is_a_fold(split.at)]
        if training_file:  # holding out a part of it for validation alone is no test
            splits = [split for split in splits if "test" in split.roles or split.at.is_call("train_test_split")]
            splits = [
                split for split in splits if "test" not in parts_behind(split.at.inputs[0])
            ]  # nor is a file's return
        yield from ((split.at, "split here, afterwards") for split in splits if split.roles or ends.feature)
        for value in above:  # fitted on the whole, and applied to a part
            if value not in whole and (split := split_at(value)) and split.roles and whole & set(lineage(value)):
                yield split.at, "split here"
        yield from _beside_a_part(ends.reached)
        stored = applied.is_call("fit_transform") or any(v.op == "store" or is_window(v) for v in ends.reached)
        by_group = any(value.op == "item" and value.name for value in whole)
        stored &= applied.op != "binop" or columns_read(applied) == columns_read(found.data)  # not a ratio of scores
        if ends.saved and stored and not (training_file or by_group or _is_fed(applied)):
            yield ends.saved, "saved here, before any split"
