import numpy as np

from leakguard import audit, reference
from leakguard.render import render

X, Y = reference.per_step_windows(reference.hourly_load(300), 32)


def peeking(x):
    return 0.9 * np.concatenate([x[:, 1:], x[:, -1:]], axis=1)


def drawn(text):
    return [line.split("|")[1] for line in text.splitlines() if line.endswith("|")]


def test_a_leak_leads_with_its_cost_and_shows_above_the_diagonal():
    text = str(audit(peeking, X, Y))
    shown, real = np.abs(peeking(X) - Y).mean(), np.abs(0.9 * X[:, -2] - Y[:, -2]).mean()
    assert [line.strip() for line in text.splitlines()[:2]] == [
        "LEAK  peeking: the model reads the future",
        f"evaluation showed MAE {shown:.3g}; production will get {real:.3g}",
    ]
    assert [row.index("X") for row in drawn(text)] == list(range(1, 32, 4))


def test_a_clean_report_lists_what_was_not_checked():
    text = str(audit(lambda x: x.cumsum(axis=1), input_shape=(32, 1)))
    assert text.startswith("CLEAN")
    assert "each of 31 cuts" in text
    assert "needs --data" in text.split("Not checked")[1]
    assert [row.rstrip() for row in drawn(text)][-1] == "#" * 32
    assert "X" not in "".join(drawn(text))


def test_users_text_stays_text():
    def model(x):
        return {"a": x, "\x1b[2Jb\n": peeking(x)}

    model.__name__ = "\x1b]0;title\x07"
    report = audit(model, input_shape=(32, 1))
    assert "\x1b" not in str(report)
    assert "\\x1b[2Jb\\n" in render(report, color=True)
