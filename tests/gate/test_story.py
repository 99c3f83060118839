"""The docs, done as they are written, with real git, pre-commit and Keras."""

import numpy as np
import pandas as pd


def test_the_story(repository, follow):
    follow("gate.md")
    assert repository.run("git log --format=%s") == "Add a load forecaster\nGate commits with leakguard\n"
    assert "Bidirectional" not in repository.run("git show HEAD:train.py")
    assert "center=True" in repository.run("git show HEAD:features.py")


def test_the_page_on_feature_pipelines(repository, follow):
    table = {"time": pd.date_range("2024", periods=200, freq="h"), "load": np.random.default_rng(0).random(200)}
    pd.DataFrame(table).to_csv(repository.path / "load.csv", index=False)
    follow("feature-pipelines.md")
    assert (repository.path / "make.py").exists()
