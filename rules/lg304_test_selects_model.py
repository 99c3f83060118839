"""The test period decides when training stops, or which checkpoint or settings are kept.

The model that is kept is the one that happened to fit the test period best, so the test score is no longer a score on
unseen data. Watching a test loss without acting on it is not reported.

Bad:

```python
import keras

def train_forecaster(model, X_train, y_train, X_test, y_test):
    stop = keras.callbacks.EarlyStopping(patience=5)
    model.fit(X_train, y_train, validation_data=(X_test, y_test), callbacks=[stop])
    return model.evaluate(X_test, y_test)
```

Good:

```python
import keras

def train_forecaster(model, X_train, y_train, X_test, y_test):
    stop = keras.callbacks.EarlyStopping(patience=5)
    model.fit(X_train, y_train, validation_split=0.1, callbacks=[stop])
    return model.evaluate(X_test, y_test)
```
"""

from collections.abc import Iterator
from itertools import islice

from leakguard.lint.analysis.estimators import FITS, WATCHED, WRAPS_DATA, is_metric
from leakguard.lint.analysis.lineage import lineage
from leakguard.lint.analysis.program import Program
from leakguard.lint.analysis.rows import rows_of
from leakguard.lint.analysis.scores import scores
from leakguard.lint.analysis.splits import parts_behind, scored_on, split_at
from leakguard.lint.analysis.words import SCORES, TEST, VALIDATION, says
from leakguard.lint.interpreter.arithmetic import COMPARISONS
from leakguard.lint.interpreter.values import Value, constant, members, options, reach
from leakguard.lint.rule import Hit, Rule

HELP = "stop and select on a validation period that ends before the test period starts"
SETTINGS = "the test score decides which model or settings are kept"
STOPS = frozenset(("stop", "stopping", "stopper", "earlystopping", "checkpoint"))
RULE = Rule("LG304", "test-selects-model", "warning", HELP)


def check(program: Program) -> Iterator[Hit]:
    for fit in program.calls(*FITS, "train"):
        trainer = any(each.name == "Trainer" for each in options(fit.base))
        watched = fit.arg(2 if trainer else None, *WATCHED)
        if watched is not None and (selector := _selector(fit)) and _is_test(program, _last(watched)):
            yield Hit(
                fit,
                "the test data decides when this training stops, or which weights are kept",
                [(selector, "selected here")],
            )
    yield from _searches(program)
    kept = list(_checkpoints(program))
    yield from kept
    told = {value for hit in kept for value, _ in hit.related}
    for test in program.values:
        if test.op == "binop" and test not in told and (score := _kept_as_best(test)) and scored_on(score) == {"test"}:
            yield Hit(test, SETTINGS, [(score, "scored here")])


def _searches(program: Program) -> Iterator[Hit]:
    """Optuna and Hyperopt, with an objective that returns the test score."""
    searches = {call.args[0].node: call for call in program.calls("optimize", "fmin") if call.args}
    results = (value for value in program.values if value.op == "returned" and value.node in searches)
    for result in results if searches else ():
        near = islice(reach(result.args, lambda each: each.inputs), 30)
        if scored_on(result.args[0]) == {"test"} and not any(map(_is_a_fold_of_training_rows, near)):
            yield Hit(searches[result.node], SETTINGS, [(result.args[0], "scored here")])


def _kept_as_best(test: Value) -> Value | None:
    """The score in `if score < best: best = score`, where a metric is taken of several models."""
    if test.name in COMPARISONS and len(test.args) == 2:
        for score, best in (test.args, test.args[::-1]):
            near = islice(reach((score,), lambda value: value.inputs), 8)
            if best.names and best.names[0] in score.names[1:] and any(map(is_metric, near)):
                return score
    return None


def _checkpoints(program: Program) -> Iterator[Hit]:
    for save in program.calls("save", "state_dict"):
        holders = reach(save.users, lambda value: value.users if value.op == "dict" else ())
        if (save.lib != "torch" and save.name == "save") or any(each.is_call("save") for each in holders):
            continue
        if (stopper := _stopper(save)) and scored_on(stopper.args[0]) == {"test"}:
            yield Hit(stopper, "the test score decides when this training stops", [(save, "the weights are kept here")])
        elif save.guard is not None and (score := _test_score(save.guard)):
            yield Hit(save, "the test score decides which checkpoint is kept", [(score, "compared here")])


def _stopper(save: Value) -> Value | None:
    """The call of a hand-written `early_stopping(loss, model)` that this save is inside."""
    for frame in save.frame.chain():
        given = list(frame.scope.values())[1:2]
        called = frame.function is not None and frame.function.name in ("__call__", "step")
        if called and frame.receiver and frame.caller and frame.call and given and says((frame.receiver.name,), STOPS):
            return Value("call", frame.call, frame.caller, args=given)
    return None


def _last(watched: Value) -> Value:
    """The inputs of the last evaluation set, which is the one that stops training."""
    if watched.op == "list" and watched.args and (watched.args[-1].op == "list" or watched.args[-1].name in WRAPS_DATA):
        watched = watched.args[-1]
    return watched.args[0] if watched.op == "list" and watched.args else watched


def _is_test(program: Program, data: Value) -> bool:
    """By the part that its rows come from, or as the same rows as those that are scored as the test."""
    if _is_a_fold_of_training_rows(data):
        return False
    if parts_behind(data) == {"test"} and (data.op == "call" or not says(data.names[:1], VALIDATION)):
        return True
    tests = (score.inputs for score in scores(program) if says(score.inputs.names, TEST))
    return any(rows_of(each) == rows_of(data) and rows_of(data).cuts for each in tests)


def _is_a_fold_of_training_rows(data: Value) -> bool:
    cut = next((each for each in lineage(data) if each.op == "index" and split_at(each)), None)
    positions = reach(cut.args, lambda value: value.inputs[:1]) if cut else ()
    is_fold = any(each.is_call("split") for each in positions)
    return is_fold and cut is not None and bool(parts_behind(cut.inputs[0]) & {"train", "train file"})


def _selector(fit: Value) -> Value | None:
    built = [each.base if each.op == "fitted" else each for each in options(fit.base)]
    for call in filter(None, (fit, *built)):
        if constant(call.kwargs.get("early_stopping_rounds"), "early_stopping_rounds" in call.kwargs):
            return call.kwargs["early_stopping_rounds"]
    chosen = (constant(each.kwargs.get("use_best_model"), True) for each in filter(None, (fit, *built)))
    if any(each and each.lib == "catboost" for each in built) and all(chosen):  # which it does by default
        return built[0]
    lists = [option for call in filter(None, (fit, *built)) for option in options(call.kwargs.get("callbacks"))]
    for callback in (each for option in lists for each in members(option)):
        stops = callback.is_call("EarlyStopping", "early_stopping")
        by_monitor = "lightning" in callback.lib and "monitor" in callback.kwargs
        keeps = callback.is_call("ModelCheckpoint") and (constant(callback.kwargs.get("save_best_only")) or by_monitor)
        if (stops or keeps) and str(constant(callback.arg(0 if stops else 1, "monitor"), "val")).startswith(
            ("val", *"123456789")
        ):
            return callback
    return None


def _test_score(condition: Value) -> Value | None:
    """A comparison, as in `test_loss < best`."""
    for each in reach((condition,), lambda value: value.args if value.name == "And" or value.op == "phi" else ()):
        if each.name not in COMPARISONS:
            continue
        names = [name for side in each.args for name in side.names]
        by_name = says(names, TEST) and not says(names, VALIDATION)
        if by_name or any(scored_on(side) == {"test"} for side in each.args if says(side.names, SCORES)):
            return each
    return None
