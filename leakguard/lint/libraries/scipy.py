"""SciPy's filters, peak finders and interpolators."""

from collections.abc import Callable
from math import inf

from leakguard.lint.interpreter.arithmetic import estimate
from leakguard.lint.interpreter.values import Value, constant
from leakguard.lint.libraries.effect import Effect, Table, always
from leakguard.lint.libraries.numpy import convolution, fills_gaps, inverse_transform
from leakguard.lint.tables import listed

_WHOLE_SERIES = listed(
    """filtfilt sosfiltfilt wiener hilbert detrend gaussian_filter gaussian_filter1d convolve1d correlate1d decimate
    UnivariateSpline make_smoothing_spline find_peaks find_peaks_cwt grey_opening grey_closing"""
)


def _sized(call: Value) -> Effect:
    """`ndimage` centres its window; a positive `origin` moves it back."""
    size, origin = call.arg(1 + ("percentile" in call.name or "rank" in call.name), "size"), call.kwargs.get("origin")
    if origin is not None and origin.op != "const":
        return Effect("window", 0)
    return Effect("filter", (size.data - 1) // 2 - estimate(origin, 0) if size and type(size.data) is int else inf)


def _half(position: int, keyword: str, default: int, share: int = 2) -> Callable[[Value], Effect]:
    def effect(call: Value) -> Effect:
        size = call.arg(position, keyword)
        steps = default if size is None else constant(size)
        return Effect("filter", steps // share if isinstance(steps, int) else inf)

    return effect


def _interpolator(call: Value) -> Effect | None:
    holds = constant(call.arg(2, "kind")) in ("previous", "zero")
    return Effect("fill") if fills_gaps(call.arg(0, "x")) and not holds else None


FUNCTIONS: Table = {
    **dict.fromkeys(_WHOLE_SERIES, always("filter")),
    **{f"{name}_filter{end}": _sized for name in ("uniform", "minimum", "maximum") for end in ("", "1d")},
    **dict.fromkeys(("median_filter", "percentile_filter", "rank_filter"), _sized),
    "savgol_filter": _half(1, "window_length", 3),
    "medfilt": _half(1, "kernel_size", 3),
    "argrelextrema": _half(3, "order", 1, share=1),
    **dict.fromkeys(("argrelmin", "argrelmax"), _half(2, "order", 1, share=1)),
    **dict.fromkeys(listed("convolve fftconvolve oaconvolve correlate"), convolution),
    **dict.fromkeys(("ifft", "irfft"), inverse_transform),
    **dict.fromkeys(listed("interp1d CubicSpline PchipInterpolator Akima1DInterpolator"), _interpolator),
    **dict.fromkeys(("lfilter", "sosfilt"), always("window", 0)),
}
