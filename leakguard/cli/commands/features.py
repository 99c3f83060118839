"""Does this feature pipeline read the future?"""

import argparse

from leakguard.cli.arguments import add_options, given
from leakguard.cli.output import emit
from leakguard.features import audit_features
from leakguard.features.options import FeatureOptions


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("function", metavar="FUNCTION", help="file.py:name or package.module:name; takes a table and returns a table")
    add("--data", metavar="TABLE", required=True, help="a CSV, Parquet or Excel file of raw rows")
    add_options(parser, FeatureOptions, html=True)


def run(arguments: argparse.Namespace) -> int:
    return emit(audit_features(arguments.function, arguments.data, **given(arguments, FeatureOptions)), arguments)
