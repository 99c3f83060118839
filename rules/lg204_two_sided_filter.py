"""A two-sided filter or a decomposition, run over the whole series.

EMD, VMD, wavelets, STL, `filtfilt`, Savitzky-Golay and their kin compute each point from the points on both sides of
it. Run once over the series and split afterwards, they put tomorrow into today's features. Used inside each past
window, or only for a plot, they are fine.

Bad:

```python
import pandas as pd
from scipy.signal import savgol_filter
from sklearn.linear_model import Ridge

load = pd.read_csv("load.csv")
load["trend"] = savgol_filter(load["mw"], 25, 2)
forecaster = Ridge().fit(load[["trend"]], load["mw"].shift(-1))
```

Good:

```python
import pandas as pd
from sklearn.linear_model import Ridge

load = pd.read_csv("load.csv")
load["trend"] = load["mw"].ewm(span=25).mean()
forecaster = Ridge().fit(load[["trend"]], load["mw"].shift(-1))
```
"""

from collections.abc import Iterator

from leakguard.lint.analysis.ahead import lookaheads
from leakguard.lint.analysis.program import Program
from leakguard.lint.rule import Hit, Rule

HELP = "use a one-sided filter (`ewm`, `lfilter`), or run it inside each past window, then retrain"
RULE = Rule("LG204", "two-sided-filter", "error", HELP)


def check(program: Program) -> Iterator[Hit]:
    for call, effect, where in lookaheads(program, "filter"):
        name = effect.name or call.name
        yield Hit(call, f"`{name}` runs over the whole series, so each row's result depends on later rows", [where])
