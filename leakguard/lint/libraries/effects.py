"""Looking a call up in the tables of the libraries."""

from leakguard.lint.interpreter.values import Value, constant, remembered
from leakguard.lint.libraries import dataframes, decompositions, numpy, scipy
from leakguard.lint.libraries.effect import Effect

_METHODS = {**dataframes.METHODS, **decompositions.METHODS}
_FUNCTIONS = {
    "numpy": numpy.FUNCTIONS,
    "scipy": scipy.FUNCTIONS,
    "pandas_ta": dataframes.INDICATORS,
    **decompositions.LIBRARIES,
}
NAMES = sorted({*_METHODS, *(name for table in _FUNCTIONS.values() for name in table)})


@remembered
def effect_of(call: Value) -> Effect | None:
    """None for a call that leaves time alone, or is not known."""
    if call.op not in ("call", "apply") or constant(call.subject, 0) is None:
        return None
    table = _METHODS if call.base is not None else _FUNCTIONS.get(call.lib, {})
    entry = table.get(call.name if call.op == "call" else "")
    return entry(call) if entry else None
