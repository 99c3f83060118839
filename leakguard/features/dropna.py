"""A result whose incomplete rows were dropped, and that has nothing left to say which row is which.

Lags without their first rows look the same as leads without their last. With `dropna` and `drop_nulls` switched off,
every row keeps its place. If the real result is a selection of those rows, they can be audited in its stead.
"""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from leakguard.features.align import Alignment, align, subsequence
from leakguard.features.runner import Runner
from leakguard.timeline.frames import PlainTable
from leakguard.timeline.timeline import Timeline


def keep_rows(runner: Runner, timeline: Timeline, result: PlainTable) -> tuple[PlainTable, Alignment] | None:
    """The result with all its rows, of which only the real ones are watched. From then on, the runner keeps them."""
    original = runner.pipeline
    runner.pipeline = original._replace(call=_keeping_rows(original.call))
    whole = runner.run(timeline.rows)
    if whole and whole.length > result.length and whole.columns.keys() == result.columns.keys():
        whole = whole.copy()
        places = subsequence([(values, whole.columns[name]) for name, values in result.columns.items()], 0, 1)
        if places is not None and (alignment := align(timeline, whole, runner.renumbered)) and alignment.sure:
            real = np.isin(np.arange(whole.length), places)
            rows, steps = np.where(real, alignment.rows, -1), np.where(real, alignment.steps, timeline.count)
            return whole, replace(alignment, rows=rows, steps=steps)
    runner.pipeline = original
    return None


def _keeping_rows(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def call(table: Any) -> Any:
        with ExitStack() as patches:
            patches.enter_context(patch.object(pd.DataFrame, "dropna", lambda frame, **_: frame.copy()))
            if polars := sys.modules.get("polars"):
                for kind in (polars.DataFrame, polars.LazyFrame):
                    patches.enter_context(patch.object(kind, "drop_nulls", lambda frame, *_, **__: frame.clone()))
            return function(table)

    return call
