"""Attention with no working causal mask, in a model with an output at each step.

Each step attends to every other, so its output reads the later ones. Masks are worked out where they can be: a float
mask of ones and zeros is added to the scores and hides nothing, and True hides a step in `MultiheadAttention` and the
Transformer layers but allows it in `scaled_dot_product_attention` and in Keras. Hand-written `softmax(q @ k.T)` counts.
A mask that hides only padding is none; one that cannot be worked out is undecided. Attention inside a window whose
targets all lie after it is not reported.

Bad:

```python
import keras
from keras import layers

load = keras.Input((96, 8))
mixed = layers.MultiHeadAttention(2, 8)(load, load)
forecaster = keras.Model(load, layers.Dense(1)(mixed))
```

Good:

```python
import keras
from keras import layers

load = keras.Input((96, 8))
mixed = layers.MultiHeadAttention(2, 8)(load, load, use_causal_mask=True)
forecaster = keras.Model(load, layers.Dense(1)(mixed))
```

`--fix` adds the causal mask where a call has none.
"""

from collections.abc import Iterator

from leakguard.lint.analysis.attention import unmasked
from leakguard.lint.analysis.heads import forecasts_each_step
from leakguard.lint.analysis.masks import UNKNOWN
from leakguard.lint.analysis.program import Program
from leakguard.lint.rule import Hit, Rule

SETTLE_IT = "`leakguard audit` the trained model, and if it is clean add an ignore comment here"
RULE = Rule("LG105", "unmasked-attention", "error", "mask the later steps, then retrain", scope="model")


def check(program: Program) -> Iterator[Hit]:
    for found in unmasked(program):
        if head := forecasts_each_step(program, found.at, found.keys):
            message = f"this attention {found.fault}, so the output at each step reads later steps"
            hit = head.told(Hit(found.at, message, [*found.story, *head.story], found.fix))
            if found.fault != UNKNOWN:
                yield hit
            elif head.targets is not None:
                yield hit._replace(message=f"this attention {UNKNOWN}", unknown=SETTLE_IT)
