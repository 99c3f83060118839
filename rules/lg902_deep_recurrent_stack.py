"""More than three recurrent layers stacked.

Deeper stacks train slowly, and rarely forecast better.

Bad:

```python
from torch import nn

lstm = nn.LSTM(1, 64, num_layers=5)
```

Good:

```python
from torch import nn

lstm = nn.LSTM(1, 64, num_layers=2)
```
"""

from collections.abc import Iterator

from leakguard.lint.analysis.program import Program
from leakguard.lint.analysis.stacks import stacked
from leakguard.lint.interpreter.values import Value, constants
from leakguard.lint.libraries import layers as facts
from leakguard.lint.rule import Hit, Rule

MOST = 3
RULE = Rule("LG902", "deep-recurrent-stack", "warning", "try two or three layers", default=False, scope="any")


def check(program: Program) -> Iterator[Hit]:
    for layer in program.calls(*facts.TORCH_RECURRENT):
        if _depth(layer) > MOST:
            yield Hit(layer, f"this stacks {_depth(layer)} recurrent layers")
    depths: dict[facts.Use, int] = {}
    for use, below in stacked(program).items():
        under = depths[below] if below else 0
        depths[use] = under + _depth(use.layer)
        if 0 < under <= MOST < depths[use]:
            yield Hit(use.layer, f"this takes the stack past {MOST} recurrent layers")


def _depth(layer: Value) -> int:
    given = constants(facts.setting(layer, "num_layers")) if layer.lib == "torch" else []
    return max((number for number in given if isinstance(number, int)), default=1)
