"""Calling the user's function: quietly, on a copy, and with the same random numbers each time."""

import random
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from leakguard.errors import LeakguardError
from leakguard.features.cells import Array
from leakguard.features.frames import Edit, Sheet, Table, read
from leakguard.features.source import Pipeline
from leakguard.usercode import describe, running


class Runner:
    def __init__(self, pipeline: Pipeline, table: Table, seed: int) -> None:
        self.pipeline, self.table, self.seed = pipeline, table, seed
        self.runs = 0
        self.failure = ""  # why the latest failed run failed

    def whole(self) -> Sheet:
        """The result on the table as it is. Here, and only here, a failure ends the audit."""
        with running(self.pipeline.name):
            result = self._call(self.table.copy(np.arange(self.table.sheet.length)), self.seed)
            try:
                sheet = read(result)
            except LeakguardError as error:
                raise LeakguardError(f"{self.pipeline.name} {error}") from None
        if not sheet.length or not sheet.columns:
            raise LeakguardError(f"{self.pipeline.name} returned an empty table; give it data that yields features")
        return sheet.copy()

    def run(self, rows: Array, edits: Sequence[Edit] = ()) -> Sheet | None:
        return self.attempt(self.table.copy(rows, edits))

    def renumbered(self, rows: Array, first: int) -> Sheet | None:
        """The result when the index starts from another number."""
        frame = self.table.copy(rows)
        if first:
            frame.index += first
        return self.attempt(frame)

    def attempt(self, frame: Any, other_seed: bool = False) -> Sheet | None:
        try:
            return read(self._call(frame, self.seed + other_seed))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # polars panics are no `Exception`
            self.failure = describe(error)
            return None

    def _call(self, frame: Any, seed: int) -> Any:
        self.runs += 1
        random.seed(seed)
        np.random.seed(seed % 2**32)
        return self.pipeline.call(frame)


@contextmanager
def undisturbed() -> Iterator[None]:
    """Leave the caller's random state as it was, and keep odd futures from raising their warnings."""
    states = random.getstate(), np.random.get_state()
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
