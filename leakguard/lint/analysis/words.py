"""What a variable's or column's name says about its role."""

import re
from collections.abc import Iterable
from functools import lru_cache

from leakguard.lint.tables import listed

TRAIN = frozenset(("train", "training", "tr", "trn", "entrainement", "apprentissage", "treino", "训练"))
TEST = frozenset(("test", "testing", "te", "tst", "holdout", "teste", "oos", "测试"))
VALIDATION = frozenset(("val", "valid", "validation", "validate", "vali", "dev", "eval", "验证"))
HELD_OUT = TEST | VALIDATION
FEATURES = frozenset(("x", "xs", "feature", "features", "feats", "inputs", "predictors"))
LABELS = frozenset(("y", "ys", "target", "targets", "label", "labels", "cible", "tgt", "目标", "标签"))
SCORES = frozenset(listed("loss losses score error metric mae mse rmse mape r2 acc accuracy auc f1"))
AHEAD = frozenset(
    listed(
        """future next ahead fwd forward tomorrow horizon predict prediction pred forecast output outputs
        direction signal class outcome actual suivant futur 未来"""
    )
)
CALENDAR = frozenset(
    listed(
        """holiday holidays weekend weekday dayofweek dow calendar ferie workday workingday date dates datetime
        timestamp timestamps ds 节假日 日期"""
    )
)
DATE_PARTS = listed("year quarter month week day hour minute time day_of_week day_of_year dayofyear weekofyear")
KNOWN_AHEAD = CALENDAR | {
    "forecast",
    "promo",
    "promotion",
    "planned",
    "scheduled",
    "schedule",
    "nwp",
    "fcst",
    "open_day",
    "event",
}


@lru_cache(maxsize=4096)
def words(name: str) -> frozenset[str]:
    """`trainX_scaled` holds train, x and scaled."""
    found = {
        word.lower()
        for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|训练|测试|验证|目标|标签|未来|节假日|日期", name)
    }
    for word in tuple(found):
        if glued := re.fullmatch(r"([xy]|df|data)?(train|test|valid|val)([xy]|set|data|df|loader|size|len)?", word):
            found.update(filter(None, glued.groups()))
    return frozenset(found)


def says(names: Iterable[str], meaning: frozenset[str]) -> bool:
    return any(words(name) & meaning for name in names)
