"""What an input's name suggests. It only breaks the ties that its shape, its values and its effect leave."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import numpy as np

from leakguard.core.arrays import Array


def _named(pattern: str, name: str) -> bool:
    return re.search(pattern, name.lower()) is not None


def is_state(name: str) -> bool:
    return _named(
        r"^(h|c|hx|hc|[hc]_?(0|in|prev)|(prev_|init_|initial_)?(hidden|state|cell|carry)s?(_?states?)?)$", name
    )


def is_length(name: str) -> bool:
    return _named(r"(^|_)(lens?|lengths?)$", name)


def is_mask(name: str, values: Array | None = None) -> bool:
    """A mask has two values at most; `masked_load` holds data."""
    return _named("mask", name) and (values is None or len(np.unique(values)) <= 2)


def hides(name: str) -> bool:
    """Is this a mask that is true where a step is absent?"""
    return _named("key_padding|missing", name)


def supplied_as(name: str) -> str | None:
    """How leakguard could fill this input itself: as a starting state, the windows' length, or a mask of nothing."""
    if is_state(name):
        return "state"
    return "length" if is_length(name) else "mask" if _named("(attention|padding|observed)_mask", name) else None


def ways_to_supply(names: Sequence[str]) -> Iterator[dict[str, str]]:
    """Which inputs to fill, and how, likeliest first. The window is never among them."""
    named = {name: role for name in names if (role := supplied_as(name))}
    if len(named) == len(names):
        del named[names[0]]
    yield named
    if named:
        yield {}
    others = [name for name in names if name not in named][1:]
    if 0 < len(others) <= 2 and not any(map(is_mask, others)):
        for roles in product(("state", "length"), repeat=len(others)):
            yield named | dict(zip(others, roles, strict=True))


def is_past(name: str) -> bool:
    return _named("enc|past|src|source|hist|context|memory|lookback", name)


def is_decoder(name: str) -> bool:
    return _named("dec|tgt|trg|teacher", name)


def is_covariate(name: str) -> bool:
    return _named("futr|future|ahead|known|calendar|cov|mark|exog|weather", name)


def is_inner(name: str) -> bool:
    """Is this output a model's working on its window, not a forecast?"""
    return _named("encod|backcast|recon|attn|attention|hidden|embedding|latent", name)


def window_of(shapes: Mapping[str, tuple[int | None, ...] | None]) -> str:
    """Which of these inputs is the window of past values."""

    def doubt(name: str) -> tuple[bool, ...]:
        shape = shapes[name] or (None, None, None)
        short = len(shape) < 2 or (len(shape) == 2 and shape[1] == 1)
        ahead = is_decoder(name) or is_covariate(name)
        return short, is_mask(name) or is_state(name), _named("static", name), ahead, len(shape) < 3, not is_past(name)

    return min(shapes, key=doubt)
