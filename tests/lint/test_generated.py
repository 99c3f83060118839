"""On generated programs, the linter agrees with what running them shows."""

import runpy
from pathlib import Path

import pytest

GENERATED = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "generated.py"))


@pytest.mark.parametrize("kind", GENERATED["KINDS"])
def test_check_agrees_with_running_the_program(kind, tmp_path):
    results = [GENERATED["compare"](kind, seed, tmp_path) for seed in range(30)]
    assert [code for code, leaks, said in results if said != leaks] == []
    assert {leaks for _, leaks, _ in results} == {True, False}
