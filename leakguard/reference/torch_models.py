"""The reference models in PyTorch. All take windows of any length, batch first unless told otherwise."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from leakguard.reference.options import CLIP_NORM, DROPOUT
from leakguard.reference.series import Array
from leakguard.reference.torch_layers import RecurrentStack, VariationalLSTM


def stacked_forecaster(features: int = 1, horizon: int = 24) -> nn.Module:
    """A week of hours in, a day out. Clean."""
    sizes = ((features, 64), (64, 32), (32, 16))
    return HorizonModel((nn.LSTM(*size, batch_first=True) for size in sizes), nn.Linear(16, horizon))


def dropout_forecaster(features: int = 1, horizon: int = 24) -> nn.Module:
    """Two layers, with dropout on their inputs and their state. Clean."""
    sizes = ((features, 64), (64, 32))
    return HorizonModel((VariationalLSTM(*size, DROPOUT, DROPOUT) for size in sizes), nn.Linear(32, horizon))


def per_step_forecaster(
    bidirectional: bool = True,
    cell: str = "lstm",
    depth: int = 1,
    merge: str = "concat",
    units: int = 24,
    features: int = 1,
    time_first: bool = False,
    return_state: bool = False,
) -> nn.Module:
    """The next value at every step, or `(y, h)` with `return_state`. It leaks if it is bidirectional."""
    stack = RecurrentStack(features, units, bidirectional, cell, depth, merge, time_first)
    return PerStepModel(stack, 1, time_first=time_first, return_state=return_state)


def window_forecaster(units: int = 24, features: int = 1, horizon: int = 24) -> nn.Module:
    """Bidirectional over a window that is all in the past. Clean."""
    return WindowModel(RecurrentStack(features, units, bidirectional=True), horizon)


def tagger(classes: int = 10, units: int = 32, depth: int = 2, features: int = 128) -> nn.Module:
    """Class scores at every step of a finished sequence. It reads ahead, as a tagger may."""
    return PerStepModel(RecurrentStack(features, units, bidirectional=True, depth=depth), classes)


def next_token_model(bidirectional: bool = True, vocabulary: int = 50, units: int = 24) -> nn.Module:
    """Scores for the next token at every step. It leaks if it is bidirectional."""
    return PerStepModel(RecurrentStack(units, units, bidirectional), vocabulary, nn.Embedding(vocabulary, units))


def transformer(causal: bool = True, width: int = 16, heads: int = 2, features: int = 1) -> nn.Module:
    """One encoder block with the next value at every step. It leaks without its causal mask."""
    return TransformerModel(causal, width, heads, features)


class HorizonModel(nn.Module):
    def __init__(self, layers: Iterable[nn.Module], head: nn.Module) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self.head = head

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x, _ = layer(x)
        forecast: Tensor = self.head(x[:, -1])
        return forecast


class WindowModel(nn.Module):
    def __init__(self, recurrent: RecurrentStack, horizon: int) -> None:
        super().__init__()
        self.recurrent = recurrent
        self.head = nn.Linear(recurrent.width, horizon)

    def forward(self, x: Tensor) -> Tensor:
        _, (ahead, back) = self.recurrent(x)
        forecast: Tensor = self.head(torch.cat([ahead, back], dim=-1))
        return forecast


class PerStepModel(nn.Module):
    def __init__(
        self,
        recurrent: RecurrentStack,
        outputs: int,
        embedding: nn.Module | None = None,
        *,
        time_first: bool = False,
        return_state: bool = False,
    ) -> None:
        super().__init__()
        self.embedding = embedding or nn.Identity()
        self.recurrent = recurrent
        self.head = nn.Linear(recurrent.width, outputs)
        self.time_first = time_first
        self.return_state = return_state

    def forward(self, x: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        steps, state = self.recurrent(self.embedding(x))
        y: Tensor = self.head(steps)
        return (y, state) if self.return_state else y


class TransformerModel(nn.Module):
    def __init__(self, causal: bool, width: int, heads: int, features: int) -> None:
        super().__init__()
        self.causal = causal
        self.embedding = nn.Conv1d(features, width, 3)  # tells attention the order of nearby steps
        self.block = nn.TransformerEncoderLayer(width, heads, 2 * width, dropout=0.0, batch_first=True)
        self.head = nn.Linear(width, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.embedding(nn.functional.pad(x.transpose(1, 2), (2, 0))).transpose(1, 2)
        mask = nn.Transformer.generate_square_subsequent_mask(x.shape[1], x.device, x.dtype) if self.causal else None
        forecast: Tensor = self.head(self.block(x, src_mask=mask))
        return forecast


def set_seed(seed: int) -> None:
    torch.manual_seed(seed)


def fit(model: nn.Module, X: Array, y: Array, epochs: int, batch_size: int, rate: float) -> list[float]:
    inputs, targets = (torch.tensor(a, dtype=torch.int64 if a.dtype.kind in "iu" else torch.float32) for a in (X, y))
    optimizer = torch.optim.Adam(model.parameters(), rate)
    losses = [0.0] * epochs
    model.train()
    for epoch in range(epochs):
        for batch in torch.split(torch.randperm(len(inputs)), batch_size):
            loss = _loss(model, inputs[batch], targets[batch])
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(model.parameters(), CLIP_NORM)
            optimizer.step()
            losses[epoch] += loss.item() * len(batch) / len(inputs)
    model.eval()
    return losses


def _loss(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    if getattr(model, "time_first", False):
        x, y = x.transpose(0, 1), y.transpose(0, 1)
    output = model(x)
    output = output[0] if isinstance(output, tuple) else output
    if y.is_floating_point():
        return nn.functional.mse_loss(output, y.reshape(output.shape))
    return nn.functional.cross_entropy(output.flatten(0, -2), y.flatten())
