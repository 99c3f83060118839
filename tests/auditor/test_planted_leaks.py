"""Random stacks of causal layers, with and without one planted leak: every verdict and every blamed layer.

LEAKGUARD_STACKS=200 runs a longer search.
"""

import os
import random

import keras
import pytest
import torch
from keras import layers
from torch import nn

from leakguard import audit

STACKS = int(os.environ.get("LEAKGUARD_STACKS", "0"))


class OverTime(nn.Sequential):
    def forward(self, x):
        return super().forward(x.transpose(1, 2)).transpose(1, 2)


class Recurrent(nn.Module):
    def __init__(self, cell, width, both=False):
        super().__init__()
        self.cell = cell(width, width // (1 + both), batch_first=True, bidirectional=both)

    def forward(self, x):
        return self.cell(x)[0]


class Attention(nn.Module):
    def __init__(self, width, ahead):
        super().__init__()
        self.ahead, self.heads = ahead, nn.MultiheadAttention(width, 2, batch_first=True)

    def forward(self, x):
        mask = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).triu(1 + self.ahead)
        return x + self.heads(x, x, x, attn_mask=mask)[0]


class Fourier(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.kernel = nn.Parameter(torch.randn(4, width))

    def forward(self, x):
        n = 2 * x.shape[1]
        return torch.fft.irfft(torch.fft.rfft(x, n, 1) * torch.fft.rfft(self.kernel, n, 0), n, 1)[:, : n // 2]


class Peek(nn.Module):
    def __init__(self, steps, weight):
        super().__init__()
        self.steps, self.weight = steps, weight

    def forward(self, x):
        return x + self.weight * nn.functional.pad(x[:, self.steps :], (0, 0, 0, self.steps))


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Torch:
    """Each layer comes with the path, below itself, of the module to blame."""

    @staticmethod
    def causal(rng, width):
        taps, gap = rng.randint(2, 4), rng.randint(1, 3)
        return rng.choice(
            [
                lambda: Recurrent(rng.choice([nn.RNN, nn.GRU, nn.LSTM]), width),
                lambda: OverTime(nn.ZeroPad1d(((taps - 1) * gap, 0)), nn.Conv1d(width, width, taps, dilation=gap)),
                lambda: OverTime(nn.Conv1d(width, width, taps, padding=taps - 1), nn.ZeroPad1d((0, 1 - taps))),
                lambda: OverTime(nn.ZeroPad1d((2, 0)), nn.MaxPool1d(3, 1)),
                lambda: OverTime(nn.BatchNorm1d(width)),
                lambda: nn.Sequential(nn.Linear(width, width), rng.choice([nn.GELU, nn.Tanh, nn.ReLU])()),
                lambda: Attention(width, 0),
                lambda: Fourier(width),
                lambda: nn.LayerNorm(width),
                lambda: nn.Dropout(0.3),
            ]
        )()

    @staticmethod
    def leaking(rng, width):
        return rng.choice(
            [
                lambda: (Recurrent(rng.choice([nn.RNN, nn.GRU, nn.LSTM]), width, both=True), ".cell"),
                lambda: (OverTime(nn.Conv1d(width, width, 3, padding="same", dilation=rng.randint(1, 4))), ".0"),
                lambda: (OverTime(nn.AvgPool1d(3, 1, 1)), ".0"),
                lambda: (OverTime(rng.choice([nn.InstanceNorm1d(width), nn.GroupNorm(2, width)])), ".0"),
                lambda: (Attention(width, rng.choice([1, 1000])), ".heads"),
                lambda: (Peek(rng.randint(1, 6), rng.choice([1, 1e-2, 1e-4])), ""),
            ]
        )()

    @staticmethod
    def stack(rng, parts, planted, width, steps):
        nest = rng.choice([None, nn.Sequential, Residual])
        if nest and planted is not None:
            parts[planted] = nest(parts[planted])
        return nn.Sequential(
            nn.Linear(2, width), *parts, nn.Linear(width, 1)
        ), f"{(planted or 0) + 1}{'.0' * bool(nest)}"


class Keras:
    """Each layer is a function of a tensor; the planted one is named."""

    @staticmethod
    def causal(rng, width):
        cell = rng.choice([layers.SimpleRNN, layers.GRU, layers.LSTM])
        return rng.choice(
            [
                lambda: cell(width, return_sequences=True),
                lambda: layers.Conv1D(width, rng.randint(2, 4), padding="causal", dilation_rate=rng.randint(1, 3)),
                lambda: lambda x: layers.MaxPooling1D(3, 1)(layers.ZeroPadding1D((2, 0))(x)),
                lambda: (
                    lambda x: layers.Cropping1D((0, 1))(
                        layers.ZeroPadding1D((1, 0))(layers.Conv1D(width, 3, padding="same")(x))
                    )
                ),
                lambda: lambda x: x + layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True),
                lambda: layers.Dense(width, rng.choice(["gelu", "tanh", "relu"])),
                layers.BatchNormalization,
                layers.LayerNormalization,
                lambda: layers.Dropout(0.3),
            ]
        )()

    @staticmethod
    def leaking(rng, width):
        cell, name = rng.choice([layers.SimpleRNN, layers.GRU, layers.LSTM]), "planted"
        return rng.choice(
            [
                lambda: layers.Bidirectional(cell(width, return_sequences=True), rng.choice(["sum", "ave"]), name=name),
                lambda: cell(width, return_sequences=True, go_backwards=True, name=name),
                lambda: layers.Conv1D(width, 3, padding="same", dilation_rate=rng.randint(1, 4), name=name),
                lambda: layers.AveragePooling1D(3, 1, "same", name=name),
                lambda: layers.GroupNormalization(2, name=name),
                lambda: lambda x: x + layers.MultiHeadAttention(2, 4, name=name)(x, x),
                lambda: lambda x: x * layers.GlobalAveragePooling1D(keepdims=True, name=name)(x),
            ]
        )(), ""

    @staticmethod
    def stack(rng, parts, planted, width, steps):
        if nested := planted is not None and rng.random() < 0.5:
            inner = keras.Input((steps, width))
            parts[planted] = keras.Model(inner, parts[planted](inner), name="inner")
        window = keras.Input((steps, 2))
        x = layers.Dense(width)(window)
        for part in parts:
            x = part(x)
        return keras.Model(window, layers.Dense(1)(x)), "inner/planted" if nested else "planted"


def check(framework, seed, leaks):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    keras.utils.set_random_seed(seed)
    width, steps = rng.choice([8, 16]), rng.choice([16, 21, 40])
    parts = [framework.causal(rng, width) for _ in range(rng.randint(1, 5))]
    planted, below = rng.randint(0, len(parts)) if leaks else None, ""
    if leaks:
        layer, below = framework.leaking(rng, width)
        parts.insert(planted, layer)
    model, path = framework.stack(rng, parts, planted, width, steps)
    report = audit(model, input_shape=(steps, 2), seed=seed)
    assert report.verdict == ("leak" if leaks else "clean")
    assert [(f.name, f.layer) for f in report.findings] == [("reads-future", path + below)] * leaks


@pytest.mark.parametrize("leaks", [False, True])
@pytest.mark.parametrize("seed", range(STACKS or 30))
def test_torch(seed, leaks):
    check(Torch, seed, leaks)


@pytest.mark.parametrize("leaks", [False, True])
@pytest.mark.parametrize("seed", range(STACKS or 8))
def test_keras(seed, leaks):
    check(Keras, seed, leaks)
