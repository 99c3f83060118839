"""Two things that Keras's recurrent layers have and PyTorch's lack: merge modes and recurrent dropout."""

import torch
from torch import Tensor, nn

from leakguard.reference.options import check_recurrence

_CELLS: dict[str, type[nn.RNN | nn.GRU | nn.LSTM]] = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


class RecurrentStack(nn.Module):
    """Recurrent layers that merge their two directions after each layer. Returns every step and the last state."""

    def __init__(
        self,
        features: int,
        units: int,
        bidirectional: bool,
        cell: str = "lstm",
        depth: int = 1,
        merge: str = "concat",
        time_first: bool = False,
    ) -> None:
        super().__init__()
        check_recurrence(cell, depth, merge)
        self.merge = merge if bidirectional else "concat"
        self.width = 2 * units if bidirectional and merge == "concat" else units
        self.layers = nn.ModuleList(
            _CELLS[cell](size, units, batch_first=not time_first, bidirectional=bidirectional)
            for size in [features] + [self.width] * (depth - 1)
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        for layer in self.layers:
            x, state = layer(x)
            if self.merge != "concat":
                ahead, back = x.chunk(2, dim=-1)
                x = ahead * back if self.merge == "mul" else (ahead + back) / (2 if self.merge == "ave" else 1)
        return x, state[0] if isinstance(state, tuple) else state


class VariationalLSTM(nn.Module):
    """A batch-first LSTM that draws one mask for its inputs and one for its state, and keeps both for all steps."""

    def __init__(self, features: int, units: int, dropout: float, recurrent_dropout: float) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(features, units)
        self.dropout = nn.Dropout(dropout)
        self.recurrent_dropout = nn.Dropout(recurrent_dropout)

    def forward(self, x: Tensor) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        hidden = memory = x.new_zeros(len(x), self.cell.hidden_size)
        input_mask = self.dropout(torch.ones_like(x[:, 0]))
        state_mask = self.recurrent_dropout(torch.ones_like(hidden))
        outputs = []
        for step in x.unbind(1):
            hidden, memory = self.cell(step * input_mask, (hidden * state_mask, memory))
            outputs.append(hidden)
        return torch.stack(outputs, 1), (hidden, memory)
