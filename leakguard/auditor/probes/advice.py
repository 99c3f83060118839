"""How to mend each kind of layer."""

import re

from leakguard.auditor.probes.blame import Culprit

# What the layer's kind matches, the mend in Keras, and the mend elsewhere if it differs.
_MENDS = (
    (
        "bidirectional",
        "Unwrap Bidirectional and keep the forward layer",
        "Set bidirectional=False and halve the next layer's inputs",
    ),
    ("go_backwards", "Drop go_backwards=True", ""),
    (
        "attention|softmax",
        "Pass use_causal_mask=True",
        "Pass a causal mask (nn.Transformer.generate_square_subsequent_mask)",
    ),
    (r"conv\w*transpose|upsampl|resize", "Delay the stretched sequence by one coarse step", ""),
    ("conv", 'Use padding="causal"', "Pad on the left only, by (kernel_size - 1) * dilation"),
    ("global|adaptive|mean|sum", "Replace the statistic over the window with a running one", ""),
    ("pool", 'Pad on the left only, and pool with padding="valid"', "Pad on the left only, and pool with padding=0"),
    ("norm", "Normalise over the features of each step, or with statistics from training", ""),
    ("dense|linear|gemm|matmul|einsum", "It mixes steps: apply it to each step, or mask its weights to a triangle", ""),
)


def for_future(culprit: Culprit | None, framework: str) -> str:
    mend = "Make each output use only the steps up to its own: look for a statistic over the window, a shift or a flip"
    if culprit and culprit.mirrored:
        mend = "The window runs backwards here: remove that direction"
    elif culprit:
        for pattern, keras, other in _MENDS:
            if re.search(pattern, culprit.kind.lower()):
                mend = keras if framework.startswith("Keras") else other or keras
                break
    return f"{mend}, then retrain."


def for_batch(culprit: Culprit | None) -> str:
    kind = culprit.kind.lower() if culprit else ""
    if re.search("lstm|gru|rnn|attention|transformer", kind):
        return "Set batch_first=True and retrain. If your code feeds the model time first, pass --layout TBF."
    if "norm" in kind:
        return "Use the running statistics in inference: track_running_stats=True, and no training=True in the call."
    return "Look for a statistic over the batch axis, or a reshape where a transpose was meant; then retrain."


def reads_to_the_end(culprit: Culprit | None) -> bool:
    """A backward recurrence fades below rounding, but is wired to every later step."""
    return bool(culprit and culprit.whole and re.search("bidirectional|go_backwards", culprit.kind.lower()))


def naming(culprit: Culprit | None) -> str:
    """The end of a finding's message."""
    if not culprit:
        return ""
    place = f"'{culprit.path}'" if culprit.path else "the model"
    if culprit.shown_at:
        return f"; it starts in the code of {place}, before layer '{culprit.shown_at}'"
    return f"; it starts at layer {place} ({culprit.kind})" if culprit.path else "; it starts in the model's own code"
