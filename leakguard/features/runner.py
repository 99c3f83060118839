"""Calling the user's function: quietly, on a copy, and with the same random numbers each time."""

import time
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from leakguard.core.arrays import Array
from leakguard.core.errors import LeakguardError
from leakguard.experiment.seeds import seeded
from leakguard.experiment.user_code import describe, running
from leakguard.features.pipeline import Pipeline
from leakguard.timeline.frames import Edit, PlainTable, Table, read


class Runner:
    def __init__(self, pipeline: Pipeline, table: Table, seed: int) -> None:
        self.pipeline, self.table, self.seed = pipeline, table, seed
        self.runs = 0
        self.renamed: dict[str, str] = {}  # the result's name for each column of series
        self.seconds: list[float] = []
        self.failure = ""  # why the latest failed run failed

    def whole(self) -> PlainTable:
        """The result on the table as it is. Here, and only here, a failure ends the audit."""
        with running(self.pipeline.name):
            result = self._call(self.table.copy(np.arange(self.table.plain.length)), self.seed)
            try:
                plain = read(result)
            except LeakguardError as error:
                raise LeakguardError(f"{self.pipeline.name} {error}") from None
        if not plain.length or not plain.columns:
            raise LeakguardError(f"{self.pipeline.name} returned an empty table; give it data that yields features")
        return plain.copy()

    def with_old_names(self, result: PlainTable) -> PlainTable:
        old = {name: result.fields[new] for name, new in self.renamed.items() if new in result.fields}
        return result._replace(levels=result.levels | old)

    def run(self, rows: Array, edits: Sequence[Edit] = ()) -> PlainTable | None:
        return self.attempt(self.table.copy(rows, edits))

    def renumbered(self, rows: Array, first: int) -> PlainTable | None:
        """The result when the index starts from another number."""
        frame = self.table.copy(rows)
        if first:
            frame.index += first
        return self.attempt(frame)

    def attempt(self, frame: Any, other_seed: bool = False) -> PlainTable | None:
        try:
            return self.with_old_names(read(self._call(frame, self.seed + other_seed)))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # polars panics are no `Exception`
            self.failure = describe(error)
            return None

    def _call(self, frame: Any, seed: int) -> Any:
        self.runs += 1
        with seeded(seed), warnings.catch_warnings(action="ignore"):  # odd futures raise odd warnings
            start = time.perf_counter()
            result = self.pipeline.call(frame)
        self.seconds.append(time.perf_counter() - start)
        return result
