import json
import os
import sys
from typing import NamedTuple

import numpy as np
import pytest

from leakguard.cli import main
from leakguard.experiment import user_code

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def report(self):
        assert self.out, self.err
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def same_weights():
    np.random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
        torch.set_num_threads(1)
    if keras := sys.modules.get("keras"):
        keras.utils.set_random_seed(0)


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Runs `leakguard audit` in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, style="json"):
        capfd.readouterr()
        with user_code.forgotten(str(tmp_path)):
            code = main(["audit", *map(str, arguments), "--format", style])
        return Outcome(code, *capfd.readouterr())

    return run


@pytest.fixture
def refused(command):
    """The one message of a run that must exit 2."""

    def run(*arguments):
        code, out, err = command(*arguments)
        assert (code, out) == (2, "")
        assert "Traceback" not in err
        assert "a fault inside leakguard" not in err
        return err

    return run
