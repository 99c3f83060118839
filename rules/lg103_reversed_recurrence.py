"""A recurrent layer run backwards by hand, in a model with an output at each step.

`go_backwards=True`, a flipped input, and a loop that counts down all make the state at step t a summary of the steps
after t. That is half of a bidirectional layer, and it leaks as LG101 does.

Bad:

```python
import keras
from keras import layers

load = keras.Input((96, 1))
ahead = layers.LSTM(16, return_sequences=True)(load)
behind = layers.LSTM(16, return_sequences=True, go_backwards=True)(load)
forecaster = keras.Model(load, layers.Dense(1)(layers.Concatenate()([ahead, behind])))
```

Good:

```python
import keras
from keras import layers

load = keras.Input((96, 1))
ahead = layers.LSTM(32, return_sequences=True)(load)
forecaster = keras.Model(load, layers.Dense(1)(ahead))
```
"""

from collections.abc import Iterator

from leakguard.lint.analysis.directions import reversed_by_hand
from leakguard.lint.analysis.program import Program
from leakguard.lint.rule import Hit, Rule

HELP = "remove the backward pass, then retrain"
RULE = Rule("LG103", "reversed-recurrence", "error", HELP, scope="model", family="LG10x")


def check(program: Program) -> Iterator[Hit]:
    for found in reversed_by_hand(program):
        if found.head.per_step:
            yield found.hit("this runs a recurrent layer from the last step to the first, and each step has an output")
