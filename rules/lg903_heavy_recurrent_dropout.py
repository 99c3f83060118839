"""`recurrent_dropout` above 0.2.

It erases part of the state at every step, so a long memory fades. Any value above 0 also turns off the cuDNN kernel,
which makes training on a GPU much slower.

Bad:

```python
from keras import layers

lstm = layers.LSTM(64, recurrent_dropout=0.5)
```

Good:

```python
from keras import layers

lstm = layers.LSTM(64, dropout=0.2, recurrent_dropout=0.2)
```
"""

from collections.abc import Iterator

from leakguard.lint.analysis.program import Program
from leakguard.lint.interpreter.values import constants
from leakguard.lint.libraries import layers as facts
from leakguard.lint.rule import Hit, Rule

MOST = 0.2
HELP = "use 0.2 or less; only 0 keeps the cuDNN kernel"
RULE = Rule("LG903", "heavy-recurrent-dropout", "warning", HELP, default=False, scope="any")


def check(program: Program) -> Iterator[Hit]:
    for layer in program.calls(*facts.KERAS_RECURRENT, "LSTMCell", "GRUCell", "SimpleRNNCell"):
        rates = [rate for rate in constants(layer.kwargs.get("recurrent_dropout")) if isinstance(rate, float)]
        if facts.is_keras(layer, layer.name) and max(rates, default=0) > MOST:
            yield Hit(
                layer, f"a recurrent dropout of {max(rates)} erodes the layer's memory, and turns off the cuDNN kernel"
            )
