"""Does this model, with these windows, read the future?"""

import argparse
import os

from leakguard.auditor import audit, audit_configured
from leakguard.auditor.options import AuditOptions
from leakguard.cli.arguments import add_options, given
from leakguard.cli.output import emit
from leakguard.core.errors import require

_EXTRAS = {".keras": "keras", ".h5": "keras", ".pt": "torch", ".pth": "torch", ".pt2": "torch", ".onnx": "onnx"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        nargs="?",
        help="a Keras, PyTorch or ONNX file, or file.py:name (default: the audits in pyproject.toml)",
    )
    add_options(parser, AuditOptions, html=True)


def run(arguments: argparse.Namespace) -> int:
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # on a busy machine, spinning threads slow PyTorch tenfold
    require("numpy", _EXTRAS.get(os.path.splitext(arguments.model or "")[1].lower(), "all"))
    options = given(arguments, AuditOptions)
    return emit(
        audit_configured(**options) if arguments.model is None else audit(arguments.model, **options), arguments
    )
