import subprocess
import sys

import numpy as np
import pytest

from leakguard import LeakguardError
from leakguard.reference import MODELS, build, hourly_load, per_step_windows, train

RANDOM = np.random.default_rng(0)
WEEKS = RANDOM.standard_normal((2, 168, 1), dtype="float32")
SHAPES = {
    "stacked_forecaster": (WEEKS, (2, 24)),
    "dropout_forecaster": (WEEKS, (2, 24)),
    "per_step_forecaster": (WEEKS, (2, 168, 1)),
    "window_forecaster": (WEEKS, (2, 24)),
    "tagger": (RANDOM.standard_normal((2, 9, 128), dtype="float32"), (2, 9, 10)),
    "next_token_model": (RANDOM.integers(50, size=(2, 9)), (2, 9, 50)),
    "transformer": (WEEKS, (2, 168, 1)),
}


def test_importing_loads_no_framework():
    code = "import sys, leakguard.reference; print({'keras', 'tensorflow', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("name", MODELS)
def test_output_shape(name, framework, predict):
    X, shape = SHAPES[name]
    assert predict(build(name, framework), X).shape == shape


def test_stacked_forecaster_narrows_from_64_to_16():
    assert [layer.units for layer in build("stacked_forecaster", "keras").layers] == [64, 32, 16, 24]
    assert [layer.hidden_size for layer in build("stacked_forecaster", "torch").layers] == [64, 32, 16]


@pytest.mark.parametrize("merge", ["concat", "sum", "mul", "ave"])
def test_torch_merges_directions_as_keras_does(merge):
    import torch

    ours, theirs = (build("per_step_forecaster", f, cell="rnn", depth=2, merge=merge) for f in ("torch", "keras"))
    weights = [
        weight.detach().numpy()
        for layer in ours.recurrent.layers
        for inputs, state, bias, state_bias in layer.all_weights
        for weight in (inputs.T, state.T, bias + state_bias)
    ]
    theirs.set_weights([*weights, ours.head.weight.detach().numpy().T, ours.head.bias.detach().numpy()])
    np.testing.assert_allclose(ours(torch.from_numpy(WEEKS)).detach(), theirs.predict_on_batch(WEEKS), atol=1e-5)


def test_time_first_model_returns_its_state():
    import torch

    usual = build("per_step_forecaster", "torch")
    y, state = build("per_step_forecaster", "torch", time_first=True, return_state=True)(
        torch.from_numpy(WEEKS).transpose(0, 1)
    )
    assert state.shape == (2, 2, 24)
    torch.testing.assert_close(y.transpose(0, 1), usual(torch.from_numpy(WEEKS)))


def test_recurrent_dropout_keeps_one_mask_for_all_steps():
    import torch

    layer = build("dropout_forecaster", "torch", features=50).layers[0]
    calls = []
    layer.cell.register_forward_pre_hook(lambda _, arguments: calls.append(arguments))
    layer(torch.ones(40, 6, 50))
    for dropped in (torch.stack([x == 0 for x, _ in calls]), torch.stack([h == 0 for _, (h, _) in calls[1:]])):
        assert (dropped == dropped[0]).all()
        assert dropped.float().mean() == pytest.approx(0.2, abs=0.03)


def test_variational_lstm_is_a_plain_lstm_at_inference():
    import torch

    layer = build("dropout_forecaster", "torch").layers[0].eval()
    stock = torch.nn.LSTM(1, 64, batch_first=True)
    stock.load_state_dict({f"{name}_l0": weight for name, weight in layer.cell.state_dict().items()})
    torch.testing.assert_close(layer(torch.from_numpy(WEEKS))[0], stock(torch.from_numpy(WEEKS))[0])


@pytest.mark.parametrize(
    ("framework", "options"),
    [("keras", {"steps": 12}), ("torch", {}), ("torch", {"time_first": True, "return_state": True})],
)
def test_training_learns_to_copy_the_answer(framework, options):
    X, y = per_step_windows(hourly_load(1000), steps=12)
    losses = train(build("per_step_forecaster", framework, **options), X, y, epochs=8)
    assert losses[-1] < 0.05 < losses[0]  # the noise alone has a variance of 0.09


def test_integer_targets_train_as_classes(framework):
    tokens = (np.arange(9) + np.arange(128)[:, None]) % 50
    losses = train(build("next_token_model", framework, bidirectional=False), tokens[:, :-1], tokens[:, 1:], epochs=25)
    assert losses[0] == pytest.approx(np.log(50), abs=0.2)
    assert losses[-1] < 1


def test_gradients_are_clipped():
    X, y = per_step_windows(hourly_load(40), steps=12)
    in_torch, in_keras = build("transformer", "torch"), build("transformer", "keras", steps=12)
    for model in (in_torch, in_keras):
        train(model, X, 1000 * y, epochs=1)
    assert np.linalg.norm([weight.grad.norm() for weight in in_torch.parameters()]) == pytest.approx(1, abs=1e-3)
    assert in_keras.optimizer.global_clipnorm == 1


@pytest.mark.parametrize(
    ("name", "framework", "options", "message"),
    [
        ("tager", "torch", {}, "did you mean 'tagger'"),
        ("tagger", "pytorch", {}, "did you mean 'torch'"),
        ("per_step_forecaster", "torch", {"merge": "average"}, "merge cannot be 'average'"),
        ("per_step_forecaster", "keras", {"cell": "LSTM2"}, "did you mean 'lstm'"),
        ("per_step_forecaster", "keras", {"depth": 0}, "depth must be 1 or more"),
    ],
)
def test_wrong_options_are_named(name, framework, options, message):
    with pytest.raises(LeakguardError, match=message):
        build(name, framework, **options)
