"""A convolution or pooling padded on both sides, in a model with an output at each step.

With `padding="same"`, or `padding=k // 2`, the kernel is centred: the output at step t reads the steps after t. Padding
on the left alone is causal, and so is padding both sides by the kernel's whole reach and trimming the right end.
Inside a window whose targets all lie after it, any padding is fine, and is not reported.

Bad:

```python
import keras
from keras import layers

forecaster = keras.Sequential([
    keras.Input((96, 1)),
    layers.Conv1D(16, 5, padding="same", activation="relu"),
    layers.Dense(1),
])
```

Good:

```python
import keras
from keras import layers

forecaster = keras.Sequential([
    keras.Input((96, 1)),
    layers.Conv1D(16, 5, padding="causal", activation="relu"),
    layers.Dense(1),
])
```

`--fix` writes `padding="causal"` in Keras's `Conv1D`. PyTorch has no such option, so there is no fix there.
"""

from collections.abc import Iterator

from leakguard.lint.analysis.heads import forecasts_each_step
from leakguard.lint.analysis.lookahead import lookahead
from leakguard.lint.analysis.program import Program
from leakguard.lint.interpreter.values import constants
from leakguard.lint.libraries import layers as facts
from leakguard.lint.rule import Change, Hit, Rule

LAYERS = tuple(
    dict.fromkeys(
        (
            *facts.KERAS_CONVOLUTION,
            *facts.KERAS_POOLING,
            *facts.TORCH_CONVOLUTION,
            *facts.TORCH_POOLING,
            *facts.TORCH_GRIDS,
        )
    )
)
HELP = (
    'pad on the left only (`padding="causal"` in Keras, `F.pad(x, (dilation * (k - 1), 0))` in PyTorch), then retrain'
)
RULE = Rule("LG104", "noncausal-convolution", "error", HELP, scope="model")


def check(program: Program) -> Iterator[Hit]:
    for use in program.uses(*LAYERS):
        if not (program.axes.runs_along_time(use) and lookahead(use, program.axes) > 0):
            continue
        head = forecasts_each_step(program, use.result, use.input)
        if head and (
            head.targets or use.layer.name not in ("Conv2D", "Conv2d")
        ):  # its first axis may be an image's height
            layer, fix = use.layer, []
            if layer.name in ("Conv1D", "Convolution1D") and "same" in constants(facts.setting(layer, "padding")):
                fix = [Change(layer, "argument", ("padding", '"causal"', facts.position(layer, "padding")))]
            yield head.told(
                Hit(
                    layer,
                    "this kernel is padded on both sides, so the output at each step reads later steps",
                    head.story,
                    fix,
                )
            )
