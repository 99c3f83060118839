"""Columns that number categories in sorted order, as `cat.codes` and `LabelEncoder` do.

A category that first appears later renumbers the earlier ones. That says nothing about any later row.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from leakguard.core.arrays import Array
from leakguard.timeline.frames import PlainTable
from leakguard.timeline.timeline import Timeline


class Codes:
    def __init__(self, timeline: Timeline, base: PlainTable, rows: Array) -> None:
        self.timeline, self.base, self.rows = timeline, base, rows
        self.renumbered: set[str] = set()
        self._is_code: dict[str, bool] = {}

    def only_renumbered(self, name: str, before: Array, after: Array) -> bool:
        """Is this such a column, and do its cells still tell the same categories apart, in the same order?"""
        if name not in self._is_code:
            self._is_code[name] = self._numbers_categories(self.base.columns[name])
        if self._is_code[name] and np.array_equal(_ranks(before), _ranks(after)):
            self.renumbered.add(name)
            return True
        return False

    def _numbers_categories(self, values: Array) -> bool:
        present = values[np.isfinite(values)] if values.dtype.kind != "b" else values[:0]
        if not present.size or present.min() not in (-1, 0, 1) or (present != np.rint(present)).any():
            return False
        ranks = _ranks(values)
        is_dense = present.max() - present.min() == ranks.max()
        return bool(is_dense) and any(np.array_equal(ranks, source) for source in self._categories)

    @cached_property
    def _categories(self) -> list[Array]:
        """Each column that holds categories, with an empty cell both as one of them and as none."""
        sources = [self.timeline.series]
        for values in self.timeline.columns.values():
            if values.dtype.kind in "Oiu" and 4 * len(pd.unique(values)) <= len(values):
                sources.append(values)
        ranks = [_ranks(values[self.rows]) for values in sources]
        return ranks + [own + 1 for own in ranks if own.min() < 0]


def _ranks(values: Array) -> Array:
    return np.asarray(pd.factorize(values, sort=True)[0])
