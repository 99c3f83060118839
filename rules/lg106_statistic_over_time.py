"""A statistic over all steps, fed back to each step, in a model with an output at each step.

Group and instance normalisation, a layer normalisation that spans the time axis, a mean, pooling, softmax or dense
layer over time all depend on the last step of the window. Every earlier output that uses them has read it. Normalising
within each step is fine, and so is any statistic of a window whose targets all lie after it.

Bad:

```python
from torch import nn

class Forecaster(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(1, 16, batch_first=True)
        self.head = nn.Linear(16, 1)

    def forward(self, x):
        steps, _ = self.gru(x - x.mean(dim=1, keepdim=True))
        return self.head(steps)
```

Good:

```python
from torch import nn

class Forecaster(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(1, 16, batch_first=True)
        self.head = nn.Linear(16, 1)

    def forward(self, x):
        steps, _ = self.gru(x - x[:, :1])
        return self.head(steps)
```
"""

from collections.abc import Iterator

from leakguard.lint.analysis.axes import REDUCTIONS
from leakguard.lint.analysis.heads import forecasts_each_step
from leakguard.lint.analysis.program import Program
from leakguard.lint.analysis.words import says
from leakguard.lint.interpreter.values import Value, constant, members
from leakguard.lint.libraries import layers as facts
from leakguard.lint.libraries.layers import Use
from leakguard.lint.rule import Hit, Rule

ALWAYS = ("GroupNorm", "group_norm", "InstanceNorm1d", "instance_norm", "GroupNormalization", "InstanceNormalization")
SOFTMAX = ("softmax", "Softmax")
LAYERS = (
    *ALWAYS,
    *facts.GLOBAL_POOLING,
    "LayerNorm",
    "LayerNormalization",
    "BatchNorm1d",
    "layer_norm",
    *facts.DENSE,
    *SOFTMAX,
)
HELP = "normalise within each step, or use a running statistic such as a cumulative mean, then retrain"
RULE = Rule("LG106", "statistic-over-time", "error", HELP, scope="model")


def check(program: Program) -> Iterator[Hit]:
    found = [(use.layer, use.result, use.input) for use in program.uses(*LAYERS) if _spans_time(program, use)]
    found += [(call, call, call.subject) for call in program.calls(*sorted(REDUCTIONS)) if _reduces_time(program, call)]
    for at, result, source in found:
        head = forecasts_each_step(program, result, source)
        if head and (head.targets or at.name not in (*facts.DENSE, *SOFTMAX)):  # these often pool a window
            yield head.told(
                Hit(
                    at, "this is computed over all steps, so the output at each step depends on later steps", head.story
                )
            )


def _spans_time(program: Program, use: Use) -> bool:
    layer, axis = use.layer, program.axes.get(use.input) if use.input else None
    if axis is None or axis.single or axis.merged or axis.guessed:
        return False
    if layer.name == "LayerNorm":
        return not axis.assumed and axis.time >= axis.rank - len(members(layer.arg(0, "normalized_shape")))
    if layer.name == "LayerNormalization":
        return any(axis.at(constant(each)) for each in members(layer.arg(0, "axis")))
    if layer.name == "layer_norm":
        return any(map(axis.at, _last_axes(layer.arg(1, "normalized_shape"), axis.rank))) and not axis.assumed
    if layer.name in facts.DENSE:
        return axis.at(-1) and axis.moved and not axis.guessed
    if layer.name in SOFTMAX:
        return (
            axis.at(constant(layer.arg(int(layer is use.result and layer.base is None), "dim", "axis")))
            and not axis.loose
        )
    if layer.name == "BatchNorm1d":
        return constant(layer.kwargs.get("track_running_stats")) is False
    return program.axes.runs_along_time(use) and not constant(layer.kwargs.get("track_running_stats"))


def _last_axes(shape: Value | None, rank: int) -> range:
    """The axes that a list of sizes, or `x.shape[k:]`, stands for."""
    if shape is not None and shape.op == "index" and shape.args[0].op == "slice":
        start = constant(shape.args[0].args[0])
        return range(start % rank, rank) if isinstance(start, int) else range(0)
    return range(rank - len(members(shape)), rank)


def _reduces_time(program: Program, call: Value) -> bool:
    data = call.subject
    if (
        data is None
        or not (axis := program.axes.get(data))
        or axis.single
        or axis.merged
        or axis.guessed
        or call.lib == "builtins"
    ):
        return False
    counts = says((*data.names, *call.names), frozenset(("mask", "masks", "len", "length", "lengths", "loss")))
    over = [constant(each) for each in members(call.option(0, "dim", "axis", "axes"))]
    return not counts and any(map(axis.at, over))
