"""A recurrent layer that feeds another without `return_sequences=True`.

It hands on only its last state, and the next layer, which needs a sequence, fails when the model is built.

Bad:

```python
from keras import Sequential, layers

model = Sequential([layers.LSTM(64), layers.LSTM(32), layers.Dense(24)])
```

Good:

```python
from keras import Sequential, layers

model = Sequential([layers.LSTM(64, return_sequences=True), layers.LSTM(32), layers.Dense(24)])
```
"""

from collections.abc import Iterator

from leakguard.lint.analysis.program import Program
from leakguard.lint.analysis.stacks import stacked
from leakguard.lint.interpreter.values import constant
from leakguard.lint.libraries import layers as facts
from leakguard.lint.rule import Hit, Rule

RULE = Rule("LG901", "stack-drops-sequence", "error", "pass `return_sequences=True`", default=False, scope="any")


def check(program: Program) -> Iterator[Hit]:
    for use, below in stacked(program).items():
        for layer in facts.unwrapped(below.layer) if below and below.layer.lib == "keras" else ():
            flag = facts.setting(layer, "return_sequences")
            if (flag is None and "**" not in layer.kwargs) or constant(flag) is False:
                yield Hit(
                    layer,
                    "this layer returns only its last step, but a recurrent layer follows",
                    [(use.layer, "this one needs a sequence")],
                )
