"""Facts about the layers of Keras, TensorFlow 1 and PyTorch."""

from typing import NamedTuple

from leakguard.lint.interpreter.values import Value, constant, options, switched_on
from leakguard.lint.tables import listed

TORCH_RECURRENT = ("RNN", "LSTM", "GRU")
KERAS_RECURRENT = ("LSTM", "GRU", "SimpleRNN", "RNN", "CuDNNLSTM", "CuDNNGRU", "ConvLSTM1D", "ConvLSTM2D")
TF1_RECURRENT = ("dynamic_rnn", "static_rnn")
TF1_BIDIRECTIONAL = listed(
    """bidirectional_dynamic_rnn stack_bidirectional_dynamic_rnn static_bidirectional_rnn stack_bidirectional_rnn"""
)
KERAS_ATTENTION = ("MultiHeadAttention", "Attention", "AdditiveAttention", "GroupQueryAttention")
TORCH_ATTENTION = listed(
    """MultiheadAttention TransformerEncoder TransformerEncoderLayer TransformerDecoder TransformerDecoderLayer
    Transformer"""
)
KERAS_CONVOLUTION = (
    "Conv1D",
    "Convolution1D",
    "SeparableConv1D",
    "DepthwiseConv1D",
    "conv1d",
    "conv2d",
    "Conv2D",
    "Conv3D",
)
KERAS_POOLING = ("MaxPool1D", "MaxPooling1D", "AveragePooling1D", "AvgPool1D")
TORCH_CONVOLUTION = ("Conv1d", "LazyConv1d", "conv1d")
TORCH_GRIDS = ("Conv2d", "Conv3d")  # time may be any of the axes that they slide along
TORCH_POOLING = ("AvgPool1d", "MaxPool1d", "avg_pool1d", "max_pool1d")
GLOBAL_POOLING = listed(
    """GlobalAveragePooling1D GlobalAvgPool1D GlobalMaxPooling1D GlobalMaxPool1D AdaptiveAvgPool1d AdaptiveMaxPool1d
    adaptive_avg_pool1d adaptive_max_pool1d"""
)
DENSE = ("Dense", "Linear", "LazyLinear", "dense", "linear", "fully_connected")
PADDING = ("pad", "ZeroPadding1D", "ConstantPad1d", "ZeroPad1d", "ReflectionPad1d", "ReplicationPad1d")

# Where a parameter stands when passed by position.
_TORCH_POSITIONS = {
    "LSTM": {"num_layers": 2, "batch_first": 4, "bidirectional": 6},
    "GRU": {"num_layers": 2, "batch_first": 4, "bidirectional": 6},
    "RNN": {"num_layers": 2, "batch_first": 5, "bidirectional": 7},
    "MultiheadAttention": {"batch_first": 8},
    "TransformerEncoderLayer": {"batch_first": 6},
    "TransformerDecoderLayer": {"batch_first": 6},
    "Transformer": {"batch_first": 10},
    **{name: {"kernel_size": 2, "stride": 3, "padding": 4, "dilation": 5} for name in ("Conv1d", *TORCH_GRIDS)},
    "LazyConv1d": {"kernel_size": 1, "stride": 2, "padding": 3, "dilation": 4},
    "conv1d": {"stride": 3, "padding": 4, "dilation": 5},
    "AvgPool1d": {"kernel_size": 0, "stride": 1, "padding": 2},
    "MaxPool1d": {"kernel_size": 0, "stride": 1, "padding": 2, "dilation": 3},
    "avg_pool1d": {"kernel_size": 1, "stride": 2, "padding": 3},
    "max_pool1d": {"kernel_size": 1, "stride": 2, "padding": 3, "dilation": 4},
}
_KERAS_POSITIONS = {
    **{name: {"kernel_size": 1, "strides": 2, "padding": 3} for name in KERAS_CONVOLUTION},
    **{name: {"kernel_size": 2, "strides": 3, "padding": 4} for name in ("conv1d", "conv2d")},
    **{name: {"pool_size": 0, "strides": 1, "padding": 2} for name in KERAS_POOLING},
    "DepthwiseConv1D": {"kernel_size": 0, "strides": 1, "padding": 2},
    "RNN": {"return_sequences": 1, "return_state": 2, "go_backwards": 3},
    "Bidirectional": {"layer": 0, "merge_mode": 1},
}


class Use(NamedTuple):
    """A layer at work: `result = layer(input)`. For a function such as `F.conv1d`, `layer` is `result`."""

    layer: Value
    result: Value
    input: Value | None


def use_of(value: Value) -> Use | None:
    layer = value.base if value.op == "apply" else value
    if layer is None or layer.op != "call" or layer.lib not in ("keras", "torch", "tensorflow", ""):
        return None
    if value.is_call("softmax") and value.base is not None:
        return Use(value, value, value.base)
    if value.op == "call" and (value.base is not None or not value.name[:1].islower()):
        return None
    if layer.name in TF1_RECURRENT + TF1_BIDIRECTIONAL:
        return Use(layer, value, value.arg(1 + (layer.name in TF1_BIDIRECTIONAL), "inputs"))
    if layer.name in ("Transformer",):
        return Use(layer, value, value.arg(1, "tgt"))
    given = value.arg(0, "inputs", "input", "query", "src", "tgt", "x")
    if given is not None and given.op == "list" and given.args and layer.name in KERAS_ATTENTION + KERAS_RECURRENT:
        given = given.args[0]
    return Use(layer, value, given)


def setting(layer: Value, name: str) -> Value | None:
    """A constructor argument, by keyword or position."""
    return layer.arg(position(layer, name), name)


def position(layer: Value, name: str) -> int | None:
    return (_TORCH_POSITIONS if layer.lib == "torch" else _KERAS_POSITIONS).get(layer.name, {}).get(name)


def is_torch(layer: Value, *names: str) -> bool:
    return layer.lib == "torch" and layer.is_call(*names)


def is_keras(layer: Value, *names: str) -> bool:
    """A name that was never imported counts: fragments and notebooks often lack their imports."""
    return (
        layer.lib in ("keras", "tensorflow", "")
        and layer.base is None
        and layer.is_call(*names)
        and isinstance(layer.data, str)
    )


def unwrapped(layer: Value) -> list[Value]:
    """The recurrent layers that a `Bidirectional` may wrap, or else the layer itself."""
    return list(options(setting(layer, "layer"))) if layer.is_call("Bidirectional") else [layer]


def is_recurrent(layer: Value) -> bool:
    return is_torch(layer, *TORCH_RECURRENT) or is_keras(
        layer, "Bidirectional", *KERAS_RECURRENT, *TF1_RECURRENT, *TF1_BIDIRECTIONAL
    )


def has_flag(layer: Value, name: str) -> bool:
    return any(switched_on(setting(inner, name)) for inner in unwrapped(layer))


def batch_first(layer: Value) -> bool | None:
    """Whether a torch layer takes the batch on its first axis; None if that is set at run time."""
    if layer.name in ("TransformerEncoder", "TransformerDecoder"):
        inner = layer.arg(0, "encoder_layer", "decoder_layer")
        return batch_first(inner) if inner is not None and inner.op == "call" else None
    flag = setting(layer, "batch_first")
    if flag is None:
        return None if "**" in layer.kwargs else False
    return bool(constant(flag)) if flag.op == "const" else None
