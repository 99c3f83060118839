"""`leakguard audit`."""

import argparse
import os

from leakguard.cli.output import add_output_options, emit
from leakguard.errors import require

_EXTRAS = {".keras": "keras", ".h5": "keras", ".pt": "torch", ".pth": "torch", ".pt2": "torch", ".onnx": "onnx"}
# Each option's value, its meaning, and whether it may be repeated.
_OPTIONS = {
    "data": (
        ("--data", "SOURCE", ".npz with X and y, .npy, a CSV or Parquet table, or file.py:function", False),
        ("--targets", "FILE", "the targets for an .npy of windows", False),
        ("--target", "COLUMN", "the table's column to forecast", False),
        ("--columns", "A,B", "the table's columns that the model takes, in order", False),
        ("--time", "COLUMN", "the table's times (default: its first column of times)", False),
        ("--scale", "standard|minmax|none", "how the table was scaled in training (default: what fits best)", False),
        ("--freq", "STEP", "the length of one step, as in 1h", False),
    ),
    "model": (
        ("--weights", "FILE", "weights for a model named by code", False),
        ("--init", "JSON", "constructor arguments for a model named by code", False),
        ("--import", "MODULE_OR_FILE", "code that defines custom layers or classes", True),
        ("--input-shape", "STEPS,FEATURES", "one window, time first; INPUT=STEPS,FEATURES for several inputs", True),
        ("--layout", "BTF|TBF|BFT", "how your code feeds the model (default: detected)", False),
        ("--outputs", "per-step|horizon", "what an output row means (default: detected)", False),
        ("--output-key", "NAME_OR_INDEX", "which of several outputs is the forecast, from 0", False),
        ("--scored-steps", "N", "only the output's last N steps are used", False),
    ),
    "audit": (
        ("-k", "N,N", "steps to cut from the window's end, or times such as 24h (default: 1,6,24)", True),
        ("--metric", "NAME", "mae (default), rmse, mse, smape, r2 or accuracy", False),
        ("--max-collapse", "RATIO", "also fail when the plain collapse exceeds this ratio", False),
        ("--known-future", "NAME", "an input, column or channel (from 0) that is known ahead", True),
        ("--allow-lookahead", "N", "steps of look-ahead that a streaming model may use", False),
        ("--seed", "N", "same seed, same report (default: 0)", False),
    ),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        nargs="?",
        help="a Keras, PyTorch or ONNX file, or file.py:name (default: the audits in pyproject.toml)",
    )
    parser.add_argument("--trust", action="store_true", default=None, help="load a file that can run code")
    for title, options in _OPTIONS.items():
        group = parser.add_argument_group(title)
        for flag, value, meaning, repeatable in options:
            action, suffix = ("append", "; repeatable") if repeatable else ("store", "")
            group.add_argument(flag, metavar=value, action=action, help=meaning + suffix)
    add_output_options(parser, html=True)


def run(arguments: argparse.Namespace) -> int:
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # on a busy machine, spinning threads slow PyTorch tenfold
    require("numpy", _EXTRAS.get(os.path.splitext(arguments.model or "")[1].lower(), "all"))
    from leakguard.auditor import audit, audit_configured

    options = {name: value for name, value in vars(arguments).items() if name not in ("model", "format", "output")}
    return emit(
        audit_configured(**options) if arguments.model is None else audit(arguments.model, **options), arguments
    )
