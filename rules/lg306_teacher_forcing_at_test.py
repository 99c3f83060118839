"""True future values fed to a decoder while its horizon is scored.

Teacher forcing gives the decoder the true value of each step before it predicts the next. That is sound in training.
At test time it turns a forecast of 24 steps into 24 forecasts of one step, which production cannot make. A validation
loss that is computed this way is not reported.

Bad:

```python
import numpy as np

def score_forecasts(model, past, future):
    given = np.concatenate([past[:, -1:], future[:, :-1]], axis=1)
    return np.abs(model.predict([past, given]) - future).mean()
```

Good:

```python
import numpy as np

def score_forecasts(model, past, future):
    given = np.concatenate([past[:, -1:], np.zeros_like(future[:, :-1])], axis=1)
    return np.abs(model.predict([past, given]) - future).mean()
```
"""

from collections.abc import Iterator, Sequence

from leakguard.lint.analysis.estimators import features_and_labels, is_loss
from leakguard.lint.analysis.lineage import DESCRIBES, lineage, sources
from leakguard.lint.analysis.program import Program
from leakguard.lint.analysis.roles import trains
from leakguard.lint.analysis.scores import metrics_of, scores
from leakguard.lint.analysis.splits import parts_behind
from leakguard.lint.interpreter.values import Value, reach
from leakguard.lint.rule import Hit, Rule

HELP = "at test time, feed the decoder its own forecasts, one step after another"
RULE = Rule("LG306", "teacher-forcing-at-test", "error", HELP)
MESSAGE = "this gives the model the true values of the horizon that it is then scored on"


def check(program: Program) -> Iterator[Hit]:
    for score in scores(program):
        if score.inputs.op == "list" and len(given := score.inputs.args) > 1:
            truths = [features_and_labels(score.call)[1]] if score.at is score.call else _truths(score.at, score.call)
            if _is_fed(truths, given[1:]) and not _is_fed(truths, given[:1]):
                yield Hit(score.call, MESSAGE, [(score.at, "scored here")])
    for output in (value for value in program.values if value.op == "output"):
        yield from _in_a_network(output)


def _in_a_network(output: Value) -> Iterator[Hit]:
    forecasts = output.args[0]
    switches = output.base is not None and any(each.name == "training" for each in output.base.users)
    used = reach((forecasts,), lambda value: () if value.op == "input" or value.name in DESCRIBES else value.inputs)
    inputs = [each for each in used if each.op == "input" and each.node is output.node]
    if len(inputs) > 1 and not switches and not any(map(trains, inputs)):
        for metric in (*metrics_of(forecasts), *filter(is_loss, forecasts.users)):
            fed = [each for each in inputs if _is_fed(_truths(metric, forecasts), [each])]
            if 0 < len(fed) < len(inputs) and (not is_loss(metric) or parts_behind(fed[0]) == {"test"}):
                yield Hit(output, MESSAGE, [(metric, "scored here")])


def _truths(metric: Value, forecasts: Value) -> list[Value | None]:
    return [each for each in metric.args[:2] if forecasts not in set(lineage(each))]


def _is_fed(truths: Sequence[Value | None], given: Sequence[Value]) -> bool:
    """Whether an input is made from the scored values themselves, and not just from the same table."""
    same = reach(filter(None, truths), lambda value: () if value.op in ("index", "batch", "item") else sources(value))
    return not set(lineage(*given)).isdisjoint(each for each in same if each.op != "const")
