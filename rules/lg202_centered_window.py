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

from leakguard.lint.analysis.ahead import lookaheads
from leakguard.lint.analysis.program import Program
from leakguard.lint.rule import Change, Hit, Rule, switched_off

RULE = Rule("LG202", "centered-window", "error", "use a trailing window, then retrain")
MESSAGE = "this window is centred, so each row's feature includes later rows"


def check(program: Program) -> Iterator[Hit]:
    for call, effect, where in lookaheads(program, "window"):
        if effect.switch is None:
            yield Hit(call, f"`{call.name}` reads later rows unless it is given `lookahead=False`", [where])
        else:
            off = Change(call, "argument", ("center", "False", 2 if call.name == "rolling" else None))
            yield Hit(call, MESSAGE, [where], [switched_off(effect.switch) or off], effect.switch)
