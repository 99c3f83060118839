"""Facts about filters and decompositions that compute each point from both sides of it."""

from collections.abc import Iterator, Sequence

from leakguard.lint.flow.values import Value, constant, constants, options, reach
from leakguard.lint.model.program import Program
from leakguard.lint.tables import listed

_BY_LIBRARY = {
    "scipy": (
        *("filtfilt", "sosfiltfilt", "savgol_filter", "medfilt", "wiener", "hilbert", "detrend", "gaussian_filter"),
        *("gaussian_filter1d", "uniform_filter", "uniform_filter1d", "median_filter", "UnivariateSpline", "convolve1d"),
    ),
    "statsmodels": (
        "seasonal_decompose",
        "STL",
        "MSTL",
        "hpfilter",
        "bkfilter",
        "cffilter",
        "lowess",
        "convolution_filter",
    ),
    "numpy": ("gradient",),
    "pywt": ("wavedec", "dwt", "swt", "cwt", "WaveletPacket", "mra"),
    "skimage": ("denoise_wavelet", "denoise_tv_chambolle"),
    "emd": ("sift", "ensemble_sift", "complete_ensemble_sift", "mask_sift"),
    "ewtpy": ("EWT1D",),
    "vmdpy": ("VMD",),
}
_CONVOLUTIONS = ("convolve", "fftconvolve", "oaconvolve")
# Objects that decompose a series when called, or through one of these methods.
_DECOMPOSERS = listed("EMD EEMD CEEMDAN CEEMD ICEEMDAN VMD EWT SingularSpectrumAnalysis VmdTransformer")
_METHODS = ("emd", "eemd", "ceemdan", "decompose", "fit_transform")
_ONE_SIDED = {"two_sided": False, "nsides": 1}
_FUNCTIONS = tuple(name for names in _BY_LIBRARY.values() for name in names)
WORDS = " ".join((*_FUNCTIONS, *_CONVOLUTIONS, *_DECOMPOSERS, "smooth", "irfft", "ifft"))


def two_sided(program: Program) -> Iterator[tuple[Value, str]]:
    """Each call of such a filter, and its name."""
    for call in program.calls(*_FUNCTIONS):
        known = call.name in _BY_LIBRARY.get(call.lib, ()) or (call.name == "VMD" and len(call.inputs) > 3)
        forward = any(constant(call.kwargs.get(word)) == value for word, value in _ONE_SIDED.items())
        if (
            known
            and constant(call.subject, 0) is not None
            and not forward
            and not {"pos", "origin"} & call.kwargs.keys()
        ):
            yield call, call.name
    for call in program.calls(*_CONVOLUTIONS):
        if call.lib in ("numpy", "scipy") and "same" in constants(call.arg(2, "mode")):
            yield call, f'{call.name}(mode="same")'
    for call in program.calls("ifft", "irfft"):
        if call.lib in ("numpy", "scipy") and call.frame.root is None:  # alone, a transform is just a tool
            yield call, call.name
    for call in program.calls(*_METHODS, "smooth", ""):
        for maker in reach(options(call.base), _before_it_ran):
            makers = ("KalmanFilter",) if call.name == "smooth" else _DECOMPOSERS
            if maker.is_call(*makers) and maker.lib and call.inputs[1:]:
                yield call, maker.name


def _before_it_ran(decomposer: Value) -> Sequence[Value]:
    return options(decomposer.base if decomposer.op == "fitted" or decomposer.name in _METHODS else decomposer)
