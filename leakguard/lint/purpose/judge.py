"""Decides whether code forecasts: by its structure, then by the words of its file, its users and its folders."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from leakguard.lint.purpose import vocabulary
from leakguard.lint.purpose.structure import CERTAIN, Clue
from leakguard.lint.purpose.terms import Term, matches, spaced, stem, terms
from leakguard.lint.workspace.project import Project
from leakguard.lint.workspace.source import Place

ENOUGH = 3
MAX_NEIGHBOURS = 200  # files of a folder that are heard


class Purpose(NamedTuple):
    forecasting: bool | None  # None: no evidence either way
    place: Place | None = None
    evidence: str = ""


class Judge:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._votes = cache(self._of_folder)
        self._definition = cache(self._of_definition)

    def _terms(self, path: str) -> list[Term]:
        def find() -> list[Term]:
            source, name = self.project.source(path), os.path.relpath(path, self.project.root)
            return terms(f"{source.text}\n{source.prose}\n{name}", len(source.lines))

        return self.project.cache.fact("terms", path, find)

    def _weigh(self, paths: Iterable[str], clues: Sequence[Clue] = ()) -> tuple[Purpose, float]:
        """The verdict, and how much spoke for forecasting."""
        best: dict[str, tuple[float, str, int, str]] = {}
        for path in paths:
            for weight, words, line in self._terms(path):
                if abs(weight) > abs(best.get(stem(words), (0,))[0]):
                    best[stem(words)] = (weight, words, line, path)
        weights = [*(term[0] for term in best.values()), *(clue.weight for clue in clues)]
        # Weak words add up only so far: any large program has a few.
        pro, contra = (_total(side * weight for weight in weights) for side in (1, -1))
        timed = (part in words for weight, words, _, _ in best.values() if weight > 0 for part in vocabulary.ABOUT_TIME)
        if not (any(timed) or any(clue.weight > 1 for clue in clues)):
            pro = min(pro, 1)
        if not clues and all(weight <= 1 for weight in weights):  # hints alone, in code that nothing shows to learn
            pro = min(pro, ENOUGH - 1)
        if max(pro, contra) < ENOUGH:
            return Purpose(None), pro
        if pro <= contra:
            return Purpose(False), pro
        ranked = sorted((term for term in best.values() if term[0] > 0), key=lambda term: -term[0])[:3]
        if (clue := max(clues, key=lambda clue: clue.weight, default=None)) and (clue.weight >= ENOUGH or not ranked):
            return Purpose(True, clue.place, clue.label), pro
        _, _, line, path = next((term for term in ranked if term[2]), ranked[0])
        quoted = ", ".join(f"'{words}'" for _, words, _, _ in ranked)
        return Purpose(True, Place(path, line, 0, line, 0), f"it speaks of {quoted}"), pro

    def _of_definition(self, place: Place) -> bool | None:
        """What a class or function is for, where its own words leave no doubt: one file can hold two models."""
        lines = self.project.source(place.path).lines[place.line - 1 : place.end_line]
        for text in (lines[0].partition("(")[0], "\n".join(lines) * lines[0].lstrip().startswith("class")):
            said = matches(spaced(text))
            if said[vocabulary.STRONG]:
                return None if "\n" in text else True
            if any(not re.match(vocabulary.ALSO_IN_FORECASTING, each[0]) for each in said[-vocabulary.STRONG]):
                return False
        return None

    def purpose(self, path: str, entry: str, owners: Sequence[Place], clues: Sequence[Clue], of_model: bool) -> Purpose:
        """The purpose of the code in `path`, as run from `entry` through the definitions in `owners`."""
        for owner in owners:
            if (verdict := self._definition(owner)) is not None:
                return Purpose(verdict, owner._replace(column=0, end_line=owner.line, end_column=0), "its name says so")
        own, hints = self._weigh([path], [clue for clue in clues if clue.place.path == path or clue.weight == CERTAIN])
        # One head of a forecaster may classify, so that word alone gives way to the files around.
        against = [words for weight, words, _ in self._terms(path) if weight < -1]
        mild = bool(against) and all(words.startswith("classif") for words in against)
        if own.forecasting or (own.forecasting is False and not mild):
            return own
        users = self.project.with_importers([path])[1:MAX_NEIGHBOURS] if entry == path else [entry]
        verdicts = [self._weigh([path, user], clues) for user in users or [path]]
        for wanted in (True, False) if own.forecasting is None else (True,):
            if found := next((verdict for verdict, _ in verdicts if verdict.forecasting is wanted), None):
                return found
        used, hints = self._weigh([path, *self.project.imports(entry), *self.project.feeders(entry), entry], clues)
        if used.forecasting is not None or own.forecasting is False:
            return used if used.forecasting else Purpose(False)
        for pro, contra in map(self._votes, self._folders(path)):
            if len(pro) != len(contra):
                # A split or a scaler with no hint of time is ordinary tabular code, unless all around it forecasts.
                hinted = of_model or hints > 1 or (len(pro) > 1 and not contra)
                return contra[0] if len(contra) > len(pro) else pro[0] if hinted else used
        return self._weigh(self.project.readmes)[0] if of_model or hints > 1 else used

    def _folders(self, path: str) -> Iterator[str]:
        while len(path := os.path.dirname(path)) >= len(self.project.root):
            yield path
            if path == os.path.dirname(path):
                return

    def _of_folder(self, folder: str) -> tuple[list[Purpose], list[Purpose]]:
        """The folder's files that clearly forecast, and those that clearly do not."""
        inside = [path for path in self.project.files if path.startswith(os.path.join(folder, ""))]
        heard = sorted(inside, key=lambda path: path.count(os.sep))[:MAX_NEIGHBOURS]
        votes = [self._weigh([path])[0] for path in heard]
        return [vote for vote in votes if vote.forecasting], [vote for vote in votes if vote.forecasting is False]


def _total(weights: Iterable[float]) -> float:
    given = [weight for weight in weights if weight > 0]
    return sum(weight for weight in given if weight > 1) + min(sum(weight <= 1 for weight in given), ENOUGH + 1)
