"""`leakguard features`."""

import argparse

from leakguard.cli.output import add_output_options, emit


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("function", metavar="FUNCTION", help="file.py:name or package.module:name; takes a table and returns a table")
    add("--data", metavar="TABLE", required=True, help="a CSV or Parquet file of raw rows")
    add("--time", metavar="COLUMN", help="the time of each row (default: each row is one step, in file order)")
    for option, meaning in (
        ("--group", "tells several series apart"),
        ("--label", "a column of the result that may look ahead, as a label does"),
        ("--known-future", "a column of the table or the result that is known ahead, such as holidays"),
    ):
        add(option, metavar="COLUMN", action="append", help=f"{meaning}; repeatable")
    add("--target", metavar="COLUMN", help="the column that is forecast; no feature may give it away")
    add("--horizon", metavar="N", type=int, default=1, help="how many steps ahead the target is forecast (default: 1)")
    add("--cuts", metavar="N", type=int, help="try this many cuts (default: as many as the data calls for)")
    add("--seed", metavar="N", type=int, default=0, help="same seed, same report (default: 0)")
    add_output_options(parser, html=True)


def run(arguments: argparse.Namespace) -> int:
    from leakguard.features import audit_features

    names = ("time", "group", "label", "known_future", "target", "horizon", "cuts", "seed")
    options = {name: getattr(arguments, name) for name in names}
    return emit(audit_features(arguments.function, arguments.data, **options), arguments)
