"""A bidirectional layer that reads a past window.

This is no leak in itself: when every target lies after the window, both directions read only the past. It is reported
because one change (an output for each step, or a window that overlaps its targets) turns it into one, and so many
teams allow no bidirectional layer in forecasting code. `leakguard audit MODEL --data windows.npz` confirms that the
trained model and its windows are clean. To allow it, write `# leakguard: ignore[LG102] the reason` on the line, or
`ignore = ["LG102"]` in the settings; LG101 still fires if the layer comes to leak.

Bad:

```python
from torch import nn

class Forecaster(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(1, 32, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * 32, 24)

    def forward(self, x):
        steps, _ = self.lstm(x)
        return self.head(steps[:, -1])
```

Good:

```python
from torch import nn

class Forecaster(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(1, 32, batch_first=True, bidirectional=False)
        self.head = nn.Linear(32, 24)

    def forward(self, x):
        steps, _ = self.lstm(x)
        return self.head(steps[:, -1])
```

`--fix` works as for LG101.
"""

from collections.abc import Iterator

from leakguard.lint.analysis.directions import bidirectional, reversed_by_hand
from leakguard.lint.analysis.program import Program
from leakguard.lint.fixes.one_way import one_way
from leakguard.lint.rule import Hit, Rule

HELP = (
    "confirm with `leakguard audit MODEL --data windows.npz`, then allow it with"
    " `# leakguard: ignore[LG102] the reason`; or use a forward-only layer and retrain"
)
RULE = Rule("LG102", "bidirectional-window", "warning", HELP, scope="model", family="LG10x", insists=True)


def check(program: Program) -> Iterator[Hit]:
    for found in (*bidirectional(program), *reversed_by_hand(program)):
        if found.paired and not found.head.per_step:
            message = "bidirectional layer in forecasting code; over a past window this is no leak in itself"
            yield found.hit(message, one_way(program, found.at))
