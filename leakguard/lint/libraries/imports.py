"""Which library a dotted name belongs to, whatever its spelling."""

import re
from functools import cache

from leakguard.lint.tables import listed

# What these names mean where a notebook or fragment never imports them.
CUSTOMARY = {
    "np": "numpy",
    "pd": "pandas",
    "pl": "polars",
    "tf": "tensorflow",
    "torch": "torch",
    "nn": "torch.nn",
    "F": "torch.nn.functional",
    "keras": "keras",
    "layers": "keras.layers",
    "plt": "matplotlib.pyplot",
}

# Never looked for inside the project, though a folder there may have the same name.
KNOWN = frozenset(
    listed(
        """keras tensorflow tf_keras torch numpy pandas polars scipy sklearn statsmodels matplotlib seaborn xgboost
        lightgbm pywt argparse functools dataclasses typing os sys re math random time datetime json logging warnings
        collections copy"""
    )
)

# Projects carry their own copies of these, which mean what the library's do and are not followed inside.
COPIED = frozenset(("EMD", "EEMD", "CEEMD", "CEEMDAN", "ICEEMDAN", "VMD"))

# A branch that is picked by name and builds one of these is run, whichever name the caller gives.
OFFERED = r"Bidirectional\(|bidirectional=True"
# A short loop that builds one of these layers, or names a column by its counter, is run once for each.
STACKED = r"return_sequences|Conv|LSTM|GRU|RNN|\[f['\"].*\.shift\("

# The names that `from module import *` brings and that matter here, by the end of the module's name.
_EXPORTS = {
    r"keras\.(.*\.)?layers": r"[A-Z]\w*|concatenate|add|multiply|average|dot",
    r"keras(\.models)?$": r"Sequential|Model|Input|layers|load_model",
    r"callbacks$": r"EarlyStopping|ModelCheckpoint",
    r"^torch\.nn$": r"[A-Z]\w*|functional",
    r"^torch\.utils\.data$": r"DataLoader|TensorDataset|Dataset|Subset|random_split",
    r"^(torch|tensorflow)$": r"nn|keras",
    r"preprocessing$|impute$|decomposition$": r"\w+(Scaler|Transformer|Imputer)|PCA|Normalizer|scale|minmax_scale",
    r"model_selection$": r"train_test_split|\w*KFold|\w+Split|cross_val\w+|\w+SearchCV",
    r"^scipy\.": r"\w*filt\w*|detrend|hilbert|zscore",
    r"^(numpy|pylab)$": r"array|roll|gradient|convolve|mean|std|concatenate|[hv]stack|reshape|arange|random",
    r"^(PyEMD|vmdpy|pywt)": r"\w*(EMD|VMD)\w*|wavedec|swt|dwt",
}


@cache
def library_of(dotted: str) -> str:
    parts = dotted.split(".")
    if parts[0] in ("keras", "tf_keras", "keras_core") or (parts[0] == "tensorflow" and "keras" in parts):
        return "keras"
    return parts[0]


def star_export(module: str, name: str) -> bool:
    """Whether `from module import *` is known to bring this name."""
    if name in ("Model", "Sequential") and library_of(module) == "keras":
        return True
    return any(re.search(end, module) and re.fullmatch(names, name) for end, names in _EXPORTS.items())
