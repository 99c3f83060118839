"""What an input's name says about it, where nothing else can."""

import re
from collections.abc import Mapping


def _named(pattern: str, name: str) -> bool:
    return re.search(pattern, name.lower()) is not None


def is_state(name: str) -> bool:
    return _named(
        r"^(h|c|hx|hc|[hc]_?(0|in|prev)|(prev_|init_|initial_)?(hidden|state|cell|carry)s?(_?states?)?)$", name
    )


def is_length(name: str) -> bool:
    return _named(r"(^|_)(lens?|lengths?)$", name)


def is_mask(name: str) -> bool:
    return _named("mask", name)


def hides(name: str) -> bool:
    """Is this a mask that is true where a step is absent?"""
    return _named("key_padding|missing", name)


def is_supplied(name: str) -> bool:
    """Can leakguard fill this input itself: a starting state, the windows' length, a mask that hides nothing?"""
    return is_state(name) or is_length(name) or _named("(attention|padding|observed)_mask", name)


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
