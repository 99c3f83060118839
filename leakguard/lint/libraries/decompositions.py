"""The smoothers and decompositions of statsmodels, PyWavelets and the smaller signal packages."""

from collections.abc import Sequence

from leakguard.lint.interpreter.values import Value, constant, options, reach
from leakguard.lint.libraries.effect import Effect, Table, always
from leakguard.lint.tables import listed

# Objects that decompose a series when they are called, or through one of `_RUNS`.
_DECOMPOSERS = listed("EMD EEMD CEEMDAN CEEMD ICEEMDAN VMD EWT SingularSpectrumAnalysis VmdTransformer")
_RUNS = ("emd", "eemd", "ceemdan", "decompose", "fit_transform")
_ONE_SIDED = {"two_sided": False, "nsides": 1}


def _two_sided(call: Value) -> Effect:
    trails = any(constant(call.kwargs.get(word)) == value for word, value in _ONE_SIDED.items())
    return Effect("window", 0) if trails else Effect("filter")


def _run(call: Value) -> Effect | None:
    def before(made: Value) -> Sequence[Value]:
        return options(made.base if made.op == "fitted" or made.name in (*_RUNS, "em") else made)

    makers = ("KalmanFilter",) if call.name == "smooth" else _DECOMPOSERS
    maker = next((each for each in reach(options(call.base), before) if each.is_call(*makers) and each.lib), None)
    return Effect("filter", name=maker.name) if maker and call.inputs[1:] else None


METHODS: Table = dict.fromkeys((*_RUNS, "smooth", ""), _run)
_VMD: Table = {"VMD": lambda call: Effect("filter") if len(call.inputs) > 3 else None}
LIBRARIES: dict[str, Table] = {
    "statsmodels": dict.fromkeys(
        listed("seasonal_decompose STL MSTL hpfilter bkfilter cffilter lowess convolution_filter"), _two_sided
    ),
    "pywt": dict.fromkeys(listed("wavedec dwt swt cwt WaveletPacket mra"), always("filter")),
    "skimage": dict.fromkeys(("denoise_wavelet", "denoise_tv_chambolle"), always("filter")),
    "emd": dict.fromkeys(listed("sift ensemble_sift complete_ensemble_sift mask_sift"), always("filter")),
    "ewtpy": {"EWT1D": always("filter")},
    **dict.fromkeys(("vmdpy", "copied", ""), _VMD),
}
