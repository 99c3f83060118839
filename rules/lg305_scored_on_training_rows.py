"""A model scored only on rows that it was trained on.

Such a score measures how well the model remembers. The usual slip is a split that is made and then not used: the model
is fitted on the whole table, and scored on its last part. A training score beside a held-out one is not reported.

Bad:

```python
import pandas as pd
from sklearn.linear_model import Ridge

load = pd.read_csv("load.csv")
train, test = load[:8000], load[8000:]
forecaster = Ridge().fit(load[["mw"]], load["next_hour"])
print(forecaster.score(test[["mw"]], test["next_hour"]))
```

Good:

```python
import pandas as pd
from sklearn.linear_model import Ridge

load = pd.read_csv("load.csv")
train, test = load[:8000], load[8000:]
forecaster = Ridge().fit(train[["mw"]], train["next_hour"])
print(forecaster.score(test[["mw"]], test["next_hour"]))
```
"""

from collections.abc import Iterator

from leakguard.lint.analysis.estimators import WATCHED, features_and_labels
from leakguard.lint.analysis.program import Program
from leakguard.lint.analysis.rows import rows_of
from leakguard.lint.analysis.scores import Score, fit_of, scores
from leakguard.lint.analysis.splits import SCORERS
from leakguard.lint.interpreter.values import Value
from leakguard.lint.rule import Hit, Rule

HELP = "fit on the earlier rows alone, and score on the later ones"
RULE = Rule("LG305", "scored-on-training-rows", "error", HELP)


def check(program: Program) -> Iterator[Hit]:
    fits = [(_trained_on(score), score) for score in scores(program)]
    if all(fit for fit, _ in fits) and not any(program.calls(*SCORERS, "GridSearchCV", "RandomizedSearchCV")):
        for fit, score in fits:
            if fit and not fit.kwargs.keys() & {*WATCHED, "validation_split"} and fit.frame.root is None:
                message = "this trains on the rows that the model is scored on, and no score is held out"
                yield Hit(fit, message, [(score.at, "scored here")])


def _trained_on(score: Score) -> Value | None:
    """The fit, if it covered all the scored rows."""
    fit = fit_of(score.call)
    features = features_and_labels(fit)[0] if fit else None
    return fit if features and rows_of(score.inputs).lies_within(rows_of(features)) else None
