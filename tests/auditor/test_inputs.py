"""What each input of a model is follows from its shape and its effect, whatever it is called."""

import numpy as np
import pytest
import torch
from torch import nn

from leakguard import LeakguardError, audit, reference

LOAD = reference.hourly_load(200)
X, Y = reference.per_step_windows(LOAD, 16)


def net(arguments, body, both):
    scope = {"nn": nn, "torch": torch}
    exec(f"class Net(nn.Module):\n    def forward(self, {arguments}):\n        return self.head({body})", scope)
    model = scope["Net"]()
    model.rnn, model.head = nn.GRU(1, 4, batch_first=True, bidirectional=both), nn.Linear(4 + 4 * both, 1)
    return model


PACKED = "nn.utils.rnn.pad_packed_sequence(self.rnn(nn.utils.rnn.pack_padded_sequence(x, n, True))[0], True)[0]"


@pytest.mark.parametrize(
    ("arguments", "body"),
    [
        *((name, f"self.rnn({name})[0]") for name in ("h", "state", "lengths", "masked_load", "attention_mask")),
        ("h, c", "self.rnn(h, c)[0]"),
        ("x, z", "self.rnn(x, z)[0]"),
        ("x, n", PACKED),
    ],
)
@pytest.mark.parametrize("data", [(X, Y), ()], ids=["data", "no data"])
def test_names_do_not_decide(arguments, body, data):
    assert [audit(net(arguments, body, both), *data).verdict for both in (True, False)] == ["leak", "clean"]


@pytest.mark.parametrize("name", ["h", "masked_price"])
def test_a_covariate_is_probed_whatever_it_is_called(name):
    model = net(f"x, {name}", f"self.rnn(x + {name}.roll(-1, 1))[0]", False)
    assert audit(model, {"x": X, name: X[::-1].copy()}).verdict == "leak"
    assert audit(model, (X, X[::-1].copy(), Y)).verdict == "leak"


def test_a_missing_covariate_is_not_made_up():
    with pytest.raises(LeakguardError, match="it takes x, price"):
        audit(net("x, price", "self.rnn(x * price.reshape(len(x), -1, 1))[0]", False), X, Y)


@pytest.mark.parametrize(("weight", "verdict"), [(0, "clean"), (0.5, "leak")])
def test_true_targets_that_have_no_effect_are_no_leak(weight, verdict):
    past, ahead = reference.horizon_windows(LOAD, 16, 4)

    def model(x, truth):
        return np.repeat(x[:, -1], 4, axis=1) + weight * truth

    assert audit(model, {"x": past, "truth": ahead, "y": ahead}).verdict == verdict
