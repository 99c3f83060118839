"""Small models whose verdicts are known, the same in Keras and PyTorch, and a synthetic series to train them on."""

from importlib import import_module
from types import ModuleType
from typing import Any

from leakguard.core.errors import LeakguardError, require, suggestion
from leakguard.reference.series import Array, horizon_windows, hourly_load, per_step_windows

__all__ = [
    "FRAMEWORKS",
    "MODELS",
    "build",
    "horizon_windows",
    "hourly_load",
    "per_step_windows",
    "train",
]

FRAMEWORKS = ("keras", "torch")
MODELS = (
    "stacked_forecaster",
    "dropout_forecaster",
    "per_step_forecaster",
    "window_forecaster",
    "tagger",
    "next_token_model",
    "transformer",
)


def build(name: str, framework: str, *, seed: int = 0, **options: Any) -> Any:
    """An untrained model. The options are those of the function `name` in `keras_models` or `torch_models`."""
    if name not in MODELS:
        raise LeakguardError(f"there is no reference model '{name}'; {suggestion(name, MODELS)}")
    models = _models(framework)
    models.set_seed(seed)
    return getattr(models, name)(**options)


def train(
    model: Any, X: Array, y: Array, *, epochs: int = 10, batch_size: int = 64, rate: float = 0.01, seed: int = 0
) -> list[float]:
    """Fit with Adam and gradients clipped to a norm of 1, and return each epoch's loss.

    `X` and `y` are batch first. Integer targets are classes, fitted by cross-entropy; others by squared error.
    """
    models = _models("keras" if hasattr(model, "fit") else "torch")
    models.set_seed(seed)
    return list(models.fit(model, X, y, epochs, batch_size, rate))


def _models(framework: str) -> ModuleType:
    if framework not in FRAMEWORKS:
        raise LeakguardError(f"there is no framework '{framework}'; {suggestion(framework, FRAMEWORKS)}")
    require(framework, framework)
    return import_module(f"leakguard.reference.{framework}_models")
