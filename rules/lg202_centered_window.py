"""A centred window among the features.

Half of a centred window lies after the row that it is stored in. Some indicators are centred unless told otherwise:
pandas-ta's `dpo`, and the Chikou span of its `ichimoku`.

Bad:

```python
import pandas as pd
from sklearn.linear_model import Ridge

load = pd.read_csv("load.csv")
load["smooth"] = load["mw"].rolling(25, center=True).mean()
forecaster = Ridge().fit(load[["smooth"]], load["mw"].shift(-1))
```

Good:

```python
import pandas as pd
from sklearn.linear_model import Ridge

load = pd.read_csv("load.csv")
load["smooth"] = load["mw"].rolling(25, center=False).mean()
forecaster = Ridge().fit(load[["smooth"]], load["mw"].shift(-1))
```

`--fix` writes `center=False`.
"""

from collections.abc import Iterator

from leakguard.lint.flow.values import constant, reach, switched_on
from leakguard.lint.model.arithmetic import estimate
from leakguard.lint.model.destinations import feature_destination
from leakguard.lint.model.program import Program
from leakguard.lint.rule import Change, Hit, Rule, Sign

ROLLING = (
    "rolling",
    *(f"rolling_{name}" for name in ("mean", "sum", "std", "var", "min", "max", "median", "quantile", "map")),
)
CENTRED_BY_DEFAULT = {"dpo": ("centered", "lookahead"), "ichimoku": ("lookahead", "include_chikou")}
TRIGGERS = [
    [Sign(" ".join(ROLLING)), Sign("center *rolling*", near=r"center|True")],
    [Sign(" ".join(CENTRED_BY_DEFAULT))],
]
RULE = Rule("LG202", "centered-window", "error", "use a trailing window, then retrain", TRIGGERS)
MESSAGE = "this window is centred, so each row's feature includes later rows"


def check(program: Program) -> Iterator[Hit]:
    for call in program.calls(*ROLLING):
        position = 2 if call.name == "rolling" else None
        if not (switch := switched_on(call.arg(position, "center"))):
            continue
        chain = reach((call,), lambda value: value.users if len(value.users) == 1 and not value.names else ())
        lag = sum(estimate(each.arg(0, "periods"), 1) for each in chain if each.is_call("shift"))
        if lag < estimate(call.arg(0, "window", "window_size"), 3) // 2 and (
            where := feature_destination(program, call)
        ):
            yield Hit(call, MESSAGE, [where], [Change(call, "argument", ("center", "False", position))], switch)
    for call in program.calls(*CENTRED_BY_DEFAULT):
        trailing = any(constant(call.kwargs.get(word)) is False for word in CENTRED_BY_DEFAULT[call.name])
        pandas_ta = call.lib == "pandas_ta" or (call.base is not None and call.base.name == "ta")
        if pandas_ta and not trailing and (where := feature_destination(program, call)):
            yield Hit(call, f"`{call.name}` reads later rows unless it is given `lookahead=False`", [where])
