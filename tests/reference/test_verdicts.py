"""The known verdict of each reference model."""

import pytest

from leakguard import audit
from leakguard.reference import build, horizon_windows, hourly_load, per_step_windows, train

STEPS = 24
RECURRENT = {"keras": "recurrent_0", "torch": "recurrent.layers.0"}
ATTENTION = {"keras": "attention", "torch": "block.self_attn"}


def built(name, framework, **options):
    return build(name, framework, **options, **({"steps": STEPS} if framework == "keras" else {}))


def audited(name, framework, **options):
    shape = {"tagger": (STEPS, 128), "next_token_model": (STEPS,)}.get(name, (STEPS, 1))
    return audit(built(name, framework, **options), input_shape=shape if framework == "torch" else None)


@pytest.mark.parametrize(
    ("name", "options", "outputs"),
    [
        ("stacked_forecaster", {"horizon": 6}, "horizon"),
        ("dropout_forecaster", {"horizon": 6}, "horizon"),
        ("window_forecaster", {"horizon": 6}, "horizon"),
        ("per_step_forecaster", {"bidirectional": False}, "per-step"),
        ("per_step_forecaster", {"bidirectional": False, "cell": "gru", "depth": 2}, "per-step"),
        ("per_step_forecaster", {"bidirectional": False, "cell": "rnn"}, "per-step"),
        ("next_token_model", {"bidirectional": False}, "per-step"),
        ("transformer", {}, "per-step"),
    ],
    ids=str,
)
def test_clean(name, options, outputs, framework):
    report = audited(name, framework, **options)
    assert (report.verdict, report.outputs, report.findings) == ("clean", outputs, []), str(report)


@pytest.mark.parametrize(
    ("name", "options", "layers"),
    [
        ("per_step_forecaster", {}, RECURRENT),
        ("per_step_forecaster", {"cell": "gru", "merge": "sum", "depth": 2}, RECURRENT),
        ("per_step_forecaster", {"cell": "rnn", "merge": "mul"}, RECURRENT),
        ("per_step_forecaster", {"cell": "rnn", "merge": "ave"}, RECURRENT),
        ("tagger", {}, RECURRENT),
        ("next_token_model", {}, RECURRENT),
        ("transformer", {"causal": False}, ATTENTION),
    ],
    ids=lambda value: "" if value in (RECURRENT, ATTENTION) else str(value),
)
def test_reads_ahead(name, options, layers, framework):
    report = audited(name, framework, **options)
    assert [(f.name, f.layer) for f in report.findings] == [("reads-future", layers[framework])], str(report)


@pytest.mark.parametrize(("bidirectional", "verdict"), [(True, "leak"), (False, "clean")])
def test_time_first_with_state(bidirectional, verdict):
    report = audited("per_step_forecaster", "torch", bidirectional=bidirectional, time_first=True, return_state=True)
    assert (report.verdict, report.layout) == (verdict, "TBF"), str(report)


def test_a_trained_stack_collapses_when_cut_and_is_still_clean(framework):
    load = hourly_load(2000)
    model = built("stacked_forecaster", framework, horizon=6)
    train(model, *horizon_windows(load[:1500], STEPS, 6), epochs=4)
    report = audit(model, *horizon_windows(load[1500:], STEPS, 6), k=6)
    assert report.verdict == "clean", str(report)
    assert report.truncation[0].collapse > 1.1


def test_only_like_for_like_shows_what_a_trained_leak_costs():
    load = hourly_load(2000)
    model = built("per_step_forecaster", "torch")
    train(model, *per_step_windows(load[:1500], STEPS), epochs=15)
    (cut,) = audit(model, *per_step_windows(load[1500:], STEPS), k=6).truncation
    assert cut.like_for_like > 4 * cut.collapse > 4
