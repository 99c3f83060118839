"""The two halves check each other: the auditor finds a leak in exactly the models that the linter calls leaking."""

import ast
import runpy
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
import torch

import leakguard

FOLDER = Path(__file__).parents[2] / "fixtures" / "architecture"


def definitions(path):
    found = [node for node in ast.parse(path.read_text()).body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    return {node.name: node for node in found if node.name != "functional"}


MODELS = [(path.name, name) for path in sorted(FOLDER.glob("*.py")) for name in definitions(path)]


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """For each file, before and after --fix: each model's source, its builder and its findings' codes."""
    found = {}
    for file in FOLDER.glob("*.py"):
        path = Path(shutil.copy(file, tmp_path_factory.mktemp("models")))
        for fix in (False, True):
            findings, built = leakguard.check(path, fix=fix, no_cache=True).findings, runpy.run_path(str(path))
            for name, node in definitions(path).items():
                codes = {f.code for f in findings if node.lineno <= f.span.line <= node.end_lineno}
                found.setdefault((file.name, name), {})[ast.dump(node)] = built[name], codes
    return found


@pytest.mark.parametrize(("file", "name"), MODELS)
def test_the_auditor_agrees_before_and_after_the_fix(versions, file, name):
    windows = np.random.default_rng(0).normal(size=(8, 24, 4)).astype("float32")
    for build, codes in versions[file, name].values():
        keras.utils.set_random_seed(0)
        torch.manual_seed(0)
        report = leakguard.audit(build(), windows, layout="BTF").to_dict()
        assert report["verdict"] == ("leak" if codes - {"LG102"} else "clean")
        assert ("mixes-batch" in {finding["name"] for finding in report["findings"]}) == ("LG107" in codes)
