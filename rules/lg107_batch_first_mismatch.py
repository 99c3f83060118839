"""Batch-first data fed to a PyTorch layer that expects time first.

`batch_first` is off by default. Given (batch, time, features), such a layer runs across the samples of the batch
instead of along time. Nothing fails, and where a batch holds consecutive windows, each sample reads its neighbours,
which hold its answer.

Bad:

```python
from torch import nn

class Forecaster(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(1, 16)
        self.head = nn.Linear(16, 1)

    def forward(self, x):
        steps, _ = self.gru(x)
        return self.head(steps[:, -1, :])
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
        steps, _ = self.gru(x)
        return self.head(steps[:, -1, :])
```
"""

from collections.abc import Iterator

from leakguard.lint.analysis.keys import is_everything
from leakguard.lint.analysis.program import Program
from leakguard.lint.interpreter.values import Value, constant, members, reach
from leakguard.lint.libraries import layers as facts
from leakguard.lint.libraries.layers import Use
from leakguard.lint.rule import Hit, Rule
from leakguard.lint.tables import listed

LAYERS = (*facts.TORCH_RECURRENT, *facts.TORCH_ATTENTION)
REARRANGES = listed(
    """permute transpose swapaxes view reshape unsqueeze rearrange t T stack pack_padded_sequence pack_sequence
    movedim einsum"""
)
HELP = "pass `batch_first=True`, or transpose the input to (time, batch, features), then retrain"
RULE = Rule("LG107", "batch-first-mismatch", "error", HELP, scope="model")


def check(program: Program) -> Iterator[Hit]:
    for use in program.uses(*LAYERS):
        if use.layer.lib == "torch" and facts.batch_first(use.layer) is False and (sign := _sign(program, use)):
            layer = (
                use.layer.arg(0, "encoder_layer", "decoder_layer") if use.layer.name.endswith("coder") else use.layer
            )
            message = "this layer expects (time, batch, features) but gets the batch first, so it runs across samples"
            yield Hit(layer or use.layer, message, [(use.result, "applied here"), sign])


def _drops_the_batch(value: Value) -> bool:
    return value.is_call("squeeze") and constant(value.option(0, "dim"), 0) == 0


def _sign(program: Program, use: Use) -> tuple[Value, str] | None:
    """What shows that the data is batch first."""

    def plain(value: Value) -> bool:
        return value.name not in REARRANGES and (value.op != "call" or value.base is not None or bool(value.lib))

    for value in reach(
        (use.result,), lambda v: (u for u in v.users if plain(u) and u in program.axes and u.op != "output")
    ):
        parts = members(value.args[0]) if value.op == "index" else ()
        if (
            len(parts) > 1
            and is_everything(parts[0])
            and constant(parts[0]) is not Ellipsis
            and constant(parts[1]) == -1
        ):
            return value, "the last step is taken from the second axis here"
        if value.is_call("mean") and constant(value.option(0, "dim", "axis")) == 1:
            return value, "the steps are averaged over the second axis here"

    def back(value: Value) -> list[Value]:
        given = (
            value.args[:1]
            if value.op in ("apply", "input", "binop")
            else [value.subject]
            if value.op == "call" or value.name == "unpacked"
            else []
        )
        return [each for each in given if each is not None] if plain(value) and not _drops_the_batch(value) else []

    for value in reach(filter(None, (use.input,)), back):
        if value.op == "batch" and "collate_fn" not in value.args[0].kwargs:
            return value.args[0], "this loader puts the batch first"
        if (
            value.op == "apply"
            and value.base is not None
            and facts.is_torch(value.base, *LAYERS)
            and facts.batch_first(value.base)
        ):
            return value.base, "its input comes from this batch-first layer"
    return None
