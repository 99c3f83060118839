import sys

import pytest

from leakguard import LeakguardError
from leakguard.experiment import user_code


@pytest.fixture
def load(tmp_path):
    def write_and_load(reference, **files):
        for name, text in files.items():
            path = tmp_path / f"{name.replace('__', '/', name.count('__') % 2)}.py"
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        with user_code.forgotten(str(tmp_path)):
            return user_code.load(reference, str(tmp_path))

    return write_and_load


def test_a_file_imports_its_neighbours_and_a_module_goes_by_name(load):
    files = {"a__net": "from parts import size", "a__parts": "size = 3"}
    assert load("a/net.py:size", **files) == 3
    assert load("a.parts:size") == 3


def test_neighbours_of_one_name_do_not_outlive_their_audit(load):
    assert load("a/net.py:size", a__net="from parts import size", a__parts="size = 3") == 3
    assert load("b/net.py:size", b__net="from parts import size", b__parts="size = 4") == 4
    assert "parts" not in sys.modules


def test_user_code_sees_no_arguments_and_prints_nothing(load, capfd):
    script = (
        "import argparse, os\nprint('hello')\nos.write(2, b'native')\nargs = argparse.ArgumentParser().parse_args()"
    )
    assert vars(load("train.py:args", train=script)) == {}
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("Net = 1", "did you mean 'Net'"),
        ("\n1 / 0", r"ZeroDivisionError: division by zero \(at .*net.py:2\)"),
        ("raise SystemExit(0)", "exited the program"),
        ("import os; os._exit(0)", "exited the program"),
        ("def (", "SyntaxError"),
    ],
)
def test_faults_are_one_message(load, script, cause):
    with pytest.raises(LeakguardError, match=cause):
        load("net.py:net", net=script)
