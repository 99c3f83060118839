"""The methods of pandas and polars, and pandas-ta's indicators. A method's library cannot be told from its call."""

from math import inf

from leakguard.lint.interpreter.arithmetic import estimate
from leakguard.lint.interpreter.values import Value, constant, constants, switched_on
from leakguard.lint.libraries.effect import Effect, Table, always, is_across, rows
from leakguard.lint.tables import listed

FILLS_BACKWARD = ("bfill", "backfill", "backward_fill", "backward", "nearest")
FILLS_FORWARD = ("ffill", "pad", "forward_fill", "forward")
_METHOD_POSITIONS = {"interpolate": 0, "asfreq": 1, "fillna": 1}
# Each row of the result comes from the same row, in the same column.
ROW_BY_ROW = frozenset(
    listed(
        """dropna drop_nulls copy clone fillna fill_null fill_nan replace clip round astype cast reset_index set_index
        sort_values sort_index sort drop_duplicates head tail sample query filter lazy collect get_dummies to_numpy
        to_pandas to_frame select_dtypes array asarray DataFrame Series ravel flatten squeeze tensor from_numpy float
        FloatTensor nan_to_num abs log log1p exp sqrt sign square where mask add sub mul div groupby over alias rename
        mapped concat merge join transform fit_transform column_stack hstack droplevel"""
    )
)


def fill_methods(call: Value) -> list[object]:
    return constants(call.arg(_METHOD_POSITIONS.get(call.name), "method", "strategy"))


def _shift(call: Value) -> Effect:
    amount, pace = call.arg(0, "periods", "n"), call.arg(1, "freq") if call.name == "shift" else None
    return Effect("shift", 0 if is_across(call) else -rows(amount) * rows(pace))


def _change(call: Value) -> Effect:
    return Effect("shift", max(_shift(call).ahead, 0))


def _rolling(call: Value) -> Effect:
    size = call.arg(1 if call.name == "rolling_map" else 0, "window", "window_size")
    if size is not None and size.is_call("FixedForwardWindowIndexer"):
        return Effect("shift", estimate(size.kwargs.get("window_size"), 3) - 1)
    if switch := switched_on(call.arg(2 if call.name == "rolling" else None, "center")):
        half = inf if isinstance(constant(size), str) else (estimate(size, 3) - 1) // 2
        return Effect("window", half if size is None or size.op == "const" else max(half, 1), switch=switch)
    return Effect("window", -1 if constant(call.kwargs.get("closed")) in ("left", "neither") else 0)


def _fill(call: Value) -> Effect | None:
    methods = fill_methods(call)
    if call.name.startswith("interpolate"):
        backward = not any(method in (*FILLS_FORWARD, "zero") for method in methods)
    else:
        backward = call.name in FILLS_BACKWARD or any(method in FILLS_BACKWARD for method in methods)
    return Effect("fill") if backward and not is_across(call) else None


def _indicator(call: Value) -> Effect | None:
    trailing = any(constant(call.kwargs.get(word)) is False for word in ("lookahead", "centered", "include_chikou"))
    is_pandas_ta = call.lib == "pandas_ta" or (call.base is not None and call.base.name == "ta")
    return Effect("window", name=call.name) if is_pandas_ta and not trailing else None


INDICATORS: Table = dict.fromkeys(("dpo", "ichimoku"), _indicator)
METHODS: Table = {
    **INDICATORS,
    "shift": _shift,
    **dict.fromkeys(("diff", "pct_change"), _change),
    "rolling": _rolling,
    **{f"rolling_{name}": _rolling for name in listed("mean sum std var min max median quantile skew map")},
    **dict.fromkeys(listed("expanding ewm ewm_mean ewm_std cumsum cumprod cummax cummin"), always("window", 0)),
    **dict.fromkeys(
        listed("cum_sum cum_prod cum_max cum_min"),
        lambda call: Effect("shift") if constant(call.kwargs.get("reverse")) else Effect("window", 0),
    ),
    **dict.fromkeys(listed("bfill backfill backward_fill nearest interpolate interpolate_by"), _fill),
    **dict.fromkeys(listed("fillna fill_null reindex reindex_like asfreq"), _fill),
}
