"""A bidirectional layer in a model with an output at each step.

The output for step t is a forecast issued at t, yet the backward direction has already read step t + 1, which is the
answer. The model learns to copy it, scores beautifully, and fails at the last step, the only one that production uses.

Bad:

```python
import keras
from keras import layers

forecaster = keras.Sequential([
    keras.Input((96, 1)),
    layers.Bidirectional(layers.LSTM(32, return_sequences=True)),
    layers.Dense(1),
])
```

Good:

```python
import keras
from keras import layers

forecaster = keras.Sequential([
    keras.Input((96, 1)),
    layers.LSTM(32, return_sequences=True),
    layers.Dense(1),
])
```

`--fix` unwraps the Keras layer, or switches the PyTorch flag off and halves the sizes that depend on it. Where some
size cannot be made to follow, there is no fix.
"""

from collections.abc import Iterator

from leakguard.lint.analysis.directions import bidirectional
from leakguard.lint.analysis.program import Program
from leakguard.lint.fixes.one_way import one_way
from leakguard.lint.rule import Hit, Rule

HELP = "use a forward-only layer, then retrain"
RULE = Rule("LG101", "bidirectional-per-step", "error", HELP, scope="model", family="LG10x", insists=True)


def check(program: Program) -> Iterator[Hit]:
    for found in bidirectional(program):
        if found.head.per_step:
            message = "this bidirectional layer reads later steps, and each step has an output: it sees the answer"
            yield found.hit(message, one_way(program, found.at))
