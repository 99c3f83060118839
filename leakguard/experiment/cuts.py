"""Where to cut. A leak shows only at a cut between the row that reads and the row that is read.

Most leaks span every cut. The rare ones sit where the data, or the result, does something rare.
"""

import heapq
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from leakguard.core.arrays import Array
from leakguard.experiment.futures import FEW_VALUES

ALWAYS, LIKELY, POSSIBLE, EXTREME, SPARE = range(5)


class Clue(NamedTuple):
    """Cuts of which any one would show a certain kind of leak. Within a rank, fewer cuts make a better clue."""

    rank: int
    cuts: Array


class Line(NamedTuple):
    """Rows laid out series after series, each in time."""

    order: Array
    steps: Array
    continues: Array

    def runs(self, marked: Array) -> tuple[Array, Array]:
        """The cut after each run of marked rows, and the run's length."""
        joined = marked[:-1] & marked[1:] & self.continues
        starts = np.flatnonzero(marked & ~np.r_[False, joined])
        ends = np.flatnonzero(marked & ~np.r_[joined, False])
        return self.steps[ends] + 1, ends - starts + 1


def choose(clues: Iterable[Clue], given: Iterable[int], last: int, most: int) -> list[int]:
    """The given cuts, and one for each clue that has none yet, best clue first. Chance plays no part in it."""
    chosen = dict.fromkeys(given)
    taken = np.zeros(last + 1, bool)
    taken[list(chosen)] = True
    spare = most - len(chosen)
    for rank, cuts in sorted(clues, key=lambda clue: (clue.rank, len(clue.cuts))):
        cuts = cuts[(cuts > 0) & (cuts <= last)]
        if cuts.size and (rank == ALWAYS or spare > 0) and not taken[cuts].any():
            chosen[int(cuts.min())], taken[cuts.min()] = None, True
            spare -= rank != ALWAYS
    return list(chosen)


def filled(cuts: list[int], wanted: int, earliest: int, seed: int) -> list[int]:
    """These cuts, and others spread between them until there are as many as wanted."""
    others = _between(sorted(cuts), earliest, np.random.default_rng(seed))
    return [*cuts, *islice(others, max(wanted - len(cuts), 0))]


def _between(cuts: list[int], earliest: int, random: np.random.Generator) -> Iterator[int]:
    """More cuts, each about halving the longest stretch that has none. No row of the result precedes `earliest`."""

    def stretch(low: int, high: int) -> tuple[int, int, int]:
        return -(high - max(low, earliest)), low, high

    stretches = sorted(stretch(low, high) for low, high in pairwise(cuts))
    while stretches:
        _, low, high = heapq.heappop(stretches)
        if high - low > 1:
            start = earliest if low < earliest < high - 1 else low
            cut = min(max(round(start + (high - start) * random.uniform(0.4, 0.6)), low + 1), high - 1)
            yield cut
            heapq.heappush(stretches, stretch(low, cut))
            heapq.heappush(stretches, stretch(cut, high))


def rare_places(values: Array, line: Line, *, is_quantity: bool = True) -> Iterator[Clue]:
    """Where one column of a table, or one channel of many windows, has a gap or does something odd."""
    absent = np.isnan(values)
    ends, lengths = line.runs(absent)
    if (inner := ends <= line.steps.max()).any():
        yield Clue(ALWAYS, ends[lengths == lengths[inner].max()])
        yield Clue(LIKELY, ends[lengths == lengths[inner].min()])
        yield Clue(LIKELY, ends[:1])
        yield Clue(POSSIBLE, line.steps[absent & ~np.r_[False, absent[:-1]]])
        yield from (Clue(SPARE, ends[i : i + 1]) for i in range(min(len(ends), 1000)))
    if not absent.all():
        yield from _odd_values(values, line, is_quantity)


def _odd_values(values: Array, line: Line, is_quantity: bool) -> Iterator[Clue]:
    """Rare categories, and the zeros, sentinels and spikes that stand in for gaps.

    Whatever limit a function cleans a column by, the column's extremes lie beyond it.
    """
    ranked, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(ranked) <= FEW_VALUES:
        for rare in ranked[counts < 0.1 * len(values)]:
            yield Clue(POSSIBLE, line.runs(values == rare)[0])
            yield Clue(SPARE, line.steps[values == rare])
    elif is_quantity:
        spread = ranked[len(ranked) * 3 // 4] - ranked[len(ranked) // 4]
        commonest = [(ranked[counts.argmax()], np.inf)] * bool(counts.max() > 3 * np.sort(counts)[-2])  # a filler
        for odd, neighbour in ((ranked[0], ranked[2]), (ranked[-1], ranked[-3]), (0.0, np.inf), *commonest):
            ends, lengths = line.runs(values == odd)
            if not ends.size:
                continue
            stands_out, longest = abs(odd - neighbour) > spread / 2, ends[lengths == lengths.max()]
            yield Clue(LIKELY if stands_out else EXTREME, longest)
            if stands_out:
                yield Clue(EXTREME, longest + 1)  # a change or a ratio is odd one row later
        yield from _odd_changes(values, line)


def _odd_changes(values: Array, line: Line) -> Iterator[Clue]:
    """A reading that sticks, and a jump in level."""
    changes = np.nan_to_num(np.where(line.continues, np.abs(np.diff(values)), np.nan), nan=-1, posinf=-1)
    ends, lengths = line.runs(np.r_[False, changes == 0])
    if ends.size:
        yield Clue(
            POSSIBLE if lengths.max() > 2 * np.median(lengths) or len(ends) < 4 else EXTREME,
            ends[lengths == lengths.max()],
        )
    if (jump := changes.max()) > 3 * np.quantile(changes, 0.99) > 0:
        yield from (Clue(POSSIBLE, line.steps[1:][changes == jump] + later) for later in (0, 1))
