"""The test period decides when training stops, or which checkpoint is kept.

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

from leakguard.lint.flow.values import Value, constant, members, options, reach
from leakguard.lint.model.estimators import FITS
from leakguard.lint.model.program import Program
from leakguard.lint.model.splits import parts_behind, scored_on
from leakguard.lint.model.words import SCORES, TEST, VALIDATION, says
from leakguard.lint.rule import Hit, Rule, Sign

HELP = "stop and select on a validation period that ends before the test period starts"
SELECTS = "EarlyStopping ModelCheckpoint early_stopping early_stopping_rounds save state_dict"
STOPS = frozenset(("stop", "stopping", "stopper", "earlystopping", "checkpoint"))
TRIGGERS = [
    [
        Sign(SELECTS),
        Sign("*test* te *_te tst *_tst *holdout* oos *_oos *测试*"),
        Sign("fit train *epoch* *loss*", common=True),
    ]
]
RULE = Rule("LG304", "test-selects-model", "warning", HELP, TRIGGERS)


def check(program: Program) -> Iterator[Hit]:
    for fit in program.calls(*FITS, "train"):
        trainer = any(each.name == "Trainer" for each in options(fit.base))
        watched = fit.arg(2 if trainer else None, "validation_data", "eval_set", "valid_sets", "val_dataloaders")
        if watched is not None and (selector := _selector(fit)) and _is_test(_last(watched)):
            yield Hit(
                fit,
                "the test data decides when this training stops, or which weights are kept",
                [(selector, "selected here")],
            )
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
    if watched.op == "list" and watched.args and watched.args[-1].op == "list":
        watched = watched.args[-1]
    return watched.args[0] if watched.op == "list" and watched.args else watched


def _is_test(data: Value) -> bool:
    return parts_behind(data) == {"test"} and not says(data.names[:1], VALIDATION)


def _selector(fit: Value) -> Value | None:
    built = [each.base if each.op == "fitted" else each for each in options(fit.base)]
    for call in filter(None, (fit, *built)):
        if constant(call.kwargs.get("early_stopping_rounds"), "early_stopping_rounds" in call.kwargs):
            return call.kwargs["early_stopping_rounds"]
    lists = [option for call in filter(None, (fit, *built)) for option in options(call.kwargs.get("callbacks"))]
    for callback in (each for option in lists for each in members(option)):
        stops = callback.is_call("EarlyStopping", "early_stopping")
        keeps = callback.is_call("ModelCheckpoint") and constant(callback.kwargs.get("save_best_only"))
        if (stops or keeps) and str(constant(callback.arg(0 if stops else 1, "monitor"), "val")).startswith(
            ("val", *"123456789")
        ):
            return callback
    return None


def _test_score(condition: Value) -> Value | None:
    """A comparison, as in `test_loss < best`."""
    for each in reach((condition,), lambda value: value.args if value.name == "And" or value.op == "phi" else ()):
        if each.name not in ("Lt", "LtE", "Gt", "GtE"):
            continue
        names = [name for side in each.args for name in side.names]
        by_name = says(names, TEST) and not says(names, VALIDATION)
        if by_name or any(scored_on(side) == {"test"} for side in each.args if says(side.names, SCORES)):
            return each
    return None
