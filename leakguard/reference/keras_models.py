"""The reference models in Keras. All are made of stock layers, so their files load without `--trust`."""

from typing import Any

import keras
from keras import layers

from leakguard.reference.options import CLIP_NORM, DROPOUT, check_recurrence
from leakguard.reference.series import Array

_CELLS = {"rnn": layers.SimpleRNN, "gru": layers.GRU, "lstm": layers.LSTM}


def stacked_forecaster(steps: int | None = 168, features: int = 1, horizon: int = 24) -> Any:
    """A week of hours in, a day out. Clean."""
    stack = [layers.LSTM(64, return_sequences=True), layers.LSTM(32, return_sequences=True), layers.LSTM(16)]
    return keras.Sequential([keras.Input((steps, features)), *stack, layers.Dense(horizon)], name="stacked")


def dropout_forecaster(steps: int | None = 168, features: int = 1, horizon: int = 24) -> Any:
    """Two layers, with dropout on their inputs and their state. Clean."""
    rates = {"dropout": DROPOUT, "recurrent_dropout": DROPOUT}
    stack = [layers.LSTM(64, return_sequences=True, **rates), layers.LSTM(32, **rates)]
    return keras.Sequential([keras.Input((steps, features)), *stack, layers.Dense(horizon)], name="regularised")


def per_step_forecaster(
    bidirectional: bool = True,
    cell: str = "lstm",
    depth: int = 1,
    merge: str = "concat",
    units: int = 24,
    steps: int | None = 168,
    features: int = 1,
) -> Any:
    """The next value at every step. It leaks if it is bidirectional."""
    stack = _recurrent_stack(bidirectional, cell, depth, merge, units)
    return keras.Sequential([keras.Input((steps, features)), *stack, layers.Dense(1)], name="per_step")


def window_forecaster(units: int = 24, steps: int | None = 168, features: int = 1, horizon: int = 24) -> Any:
    """Bidirectional over a window that is all in the past. Clean."""
    encoder = layers.Bidirectional(layers.LSTM(units), name="recurrent_0")
    return keras.Sequential([keras.Input((steps, features)), encoder, layers.Dense(horizon)], name="window")


def tagger(classes: int = 10, units: int = 32, depth: int = 2, steps: int | None = None, features: int = 128) -> Any:
    """Class scores at every step of a finished sequence. It reads ahead, as a tagger may."""
    stack = _recurrent_stack(True, "lstm", depth, "concat", units)
    return keras.Sequential([keras.Input((steps, features)), *stack, layers.Dense(classes)], name="tagger")


def next_token_model(
    bidirectional: bool = True, vocabulary: int = 50, units: int = 24, steps: int | None = None
) -> Any:
    """Scores for the next token at every step. It leaks if it is bidirectional."""
    embedding = [keras.Input((steps,), dtype="int32"), layers.Embedding(vocabulary, units)]
    stack = _recurrent_stack(bidirectional, "lstm", 1, "concat", units)
    return keras.Sequential([*embedding, *stack, layers.Dense(vocabulary)], name="next_token")


def transformer(
    causal: bool = True, width: int = 16, heads: int = 2, steps: int | None = 168, features: int = 1
) -> Any:
    """One encoder block with the next value at every step. It leaks without its causal mask."""
    window = keras.Input((steps, features))
    x = layers.Conv1D(width, 3, padding="causal")(window)  # tells attention the order of nearby steps
    attention = layers.MultiHeadAttention(heads, width // heads, name="attention")
    x = layers.LayerNormalization()(x + attention(x, x, use_causal_mask=causal))
    x = layers.LayerNormalization()(x + layers.Dense(width)(layers.Dense(2 * width, activation="relu")(x)))
    return keras.Model(window, layers.Dense(1)(x), name="transformer")


def set_seed(seed: int) -> None:
    keras.utils.set_random_seed(seed)


def fit(model: Any, X: Array, y: Array, epochs: int, batch_size: int, rate: float) -> list[float]:
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True) if y.dtype.kind in "iu" else "mse"
    model.compile(keras.optimizers.Adam(rate, global_clipnorm=CLIP_NORM), loss)
    return list(model.fit(X, y, epochs=epochs, batch_size=batch_size, verbose=0).history["loss"])


def _recurrent_stack(bidirectional: bool, cell: str, depth: int, merge: str, units: int) -> list[Any]:
    check_recurrence(cell, depth, merge)
    names = [f"recurrent_{level}" for level in range(depth)]
    if bidirectional:
        return [layers.Bidirectional(_CELLS[cell](units, return_sequences=True), merge, name=name) for name in names]
    return [_CELLS[cell](units, return_sequences=True, name=name) for name in names]
