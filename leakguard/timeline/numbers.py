"""Numbers written as text, with a decimal point or a decimal comma."""

import re
from typing import Any

import pandas as pd

from leakguard.core.arrays import Array, spread
from leakguard.timeline.cells import missing

_PATTERNS = {
    mark: (
        rf"[-+−]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} '\xa0]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    ).replace(r"\d", "[0-9]")
    for mark, other in (".,", ",.")
}
_LIKE_A_NUMBER = re.compile(r"\W*\d[\d\s.,']*(?:[eE][-+]?\d+)?\W*")


def looks_like_numbers(values: Array) -> bool:
    """Is most of this text meant as numbers, whether or not it can be read?"""
    present = values[~missing(values)]
    sample = present[spread(len(present), 50)]
    return 2 * sum(_LIKE_A_NUMBER.fullmatch(str(cell)) is not None for cell in sample) > len(sample)


def decimal_marks(text: Any) -> set[str]:
    """The marks with which a whole column of text can be read. 1,234 alone can be read with either."""
    present = text.dropna()
    marks = {mark for mark, pattern in _PATTERNS.items() if present.str.fullmatch(pattern).all()}
    if len(marks) > 1 and len(present) >= 20 and 0 < present[present != "0"].str.contains("[.,]").mean() < 1:
        # Decimals are either padded to one length or of every length, so 812 beside 1.428 means thousands.
        return {"," if present.str.contains(".", regex=False).any() else "."}
    return marks


def as_numbers(text: Any, mark: str) -> Any:
    digits = text.str.replace("−", "-").str.replace(f"[^-+0-9eE{mark}]", "", regex=True).str.replace(",", ".")
    return pd.to_numeric(digits.astype(object))


def first_misfit(values: Array) -> int:
    """The row that keeps this text from being read as numbers."""
    text = pd.Series(values).map(str, na_action="ignore")
    unread = min((~text.str.fullmatch(pattern, na=True) for pattern in _PATTERNS.values()), key=sum)
    return int((unread if unread.any() else text.str.contains(",", na=False)).to_numpy(bool).argmax())
