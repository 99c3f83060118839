"""A series split at random.

Neighbouring rows are near copies, and overlapping windows share most of their steps. A random split puts a test row's
neighbours, later ones included, in the training set, so the score measures interpolation. `train_test_split` shuffles
by default; `KFold`, and `cv=5`, train on later folds to score earlier ones. Shuffling the training windows after a
split in time is fine, and so is a split of patients, stores or files.

Bad:

```python
from sklearn.model_selection import train_test_split

def split_for_forecasting(X, y):
    return train_test_split(X, y, test_size=0.2)
```

Good:

```python
from sklearn.model_selection import train_test_split

def split_for_forecasting(X, y):
    return train_test_split(X, y, test_size=0.2, shuffle=False)
```

`--fix` writes `shuffle=False` in `train_test_split`, unless the call stratifies.
"""

from collections.abc import Iterator

from leakguard.lint.analysis.program import Program
from leakguard.lint.analysis.shuffles import SHUFFLES, split_after
from leakguard.lint.analysis.splits import SCORERS, is_by_entity, parts_behind
from leakguard.lint.interpreter.values import Value, constant, descendants, options, switched_on
from leakguard.lint.rule import Change, Hit, Rule, switched_off
from leakguard.lint.tables import listed

FOLDS = listed("KFold StratifiedKFold ShuffleSplit StratifiedShuffleSplit RepeatedKFold RepeatedStratifiedKFold")
SEARCHES = (
    *SCORERS,
    "learning_curve",
    "validation_curve",
    "GridSearchCV",
    "RandomizedSearchCV",
    "HalvingGridSearchCV",
    "BayesSearchCV",
)
HELP = "split in time: `shuffle=False`, a cut at a date, or `TimeSeriesSplit`"
RULE = Rule("LG302", "shuffled-split", "error", HELP)
MIXES = "so the model trains on rows that come after those it is tested on"


def check(program: Program) -> Iterator[Hit]:
    for call in program.calls("train_test_split"):
        flag = call.kwargs.get("shuffle")
        shuffles = switched_on(flag) or (flag is None and "**" not in call.kwargs)
        if call.lib in ("sklearn", "") and call.base is None and shuffles and _of_steps(call.subject):
            stratifies = "stratify" in call.kwargs and constant(call.kwargs["stratify"], True) is not None
            in_config = switched_off(flag) if flag is not None and flag.op == "const" else None
            fix = [] if stratifies else [in_config or Change(call, "argument", ("shuffle", "False"))]
            message = f"`train_test_split` shuffles{' by default' * (flag is None)}, {MIXES}"
            yield Hit(call, message, fix=fix, switch=switched_on(flag))
    for call in program.calls("random_split", "randomSplit"):
        if (call.lib == "torch" or call.name == "randomSplit") and _of_steps(call.subject):
            yield Hit(call, f"`{call.name}` draws rows at random, {MIXES}")
    for call in program.calls(*FOLDS):
        split = [
            user.subject if user.base is None else user.arg(0, "X") for user in call.users if user.is_call("split")
        ]
        if call.lib == "sklearn" and _is_used(call) and all(map(_of_steps, split)):
            yield Hit(call, f"`{call.name}` ignores time, {MIXES}")
    for call in (each for each in program.values if each.name in SEARCHES or "cv" in each.kwargs):
        folds = call.kwargs.get("cv")
        plain = "**" not in call.kwargs if folds is None else all(option.op == "const" for option in options(folds))
        if call.op == "call" and call.lib in ("sklearn", "skopt") and plain and constant(folds) != "prefit":
            yield Hit(call, f"`{call.name}` uses plain K-fold here, {MIXES}")
    for call in program.calls("cv"):
        if call.lib in ("lightgbm", "xgboost", "catboost") and not call.kwargs.keys() & {"folds", "type", "**"}:
            yield Hit(call, f"`cv` uses plain K-fold here, {MIXES}")
    for call in program.calls(*SHUFFLES):
        if (cut := split_after(call)) and _of_steps(call.subject) and not (call.subject and parts_behind(call.subject)):
            yield Hit(call, f"rows are shuffled before they are split, {MIXES}", [(cut, "split here")])


def _of_steps(data: Value | None) -> bool:
    return data is None or not is_by_entity(data)


def _is_used(folds: Value) -> bool:
    return any(user.op == "call" for user in descendants(*folds.users))
