"""Facts about estimators: which calls train or score a model, and which only prepare data."""

from collections.abc import Sequence

from leakguard.lint.analysis.words import says
from leakguard.lint.interpreter.values import Value, members, options, reach
from leakguard.lint.tables import listed

FITS = ("fit", "fit_generator", "train_on_batch", "partial_fit")
PREDICTS = ("predict", "predict_proba", "evaluate", "forecast", "predict_classes", "predict_generator", "score")
SAVES = listed(
    """to_csv to_parquet to_pickle to_excel to_feather to_sql to_hdf savetxt savez savez_compressed save write_csv
    write_parquet create_dataset"""
)
TRANSFORMS = ("transform", "fit_transform")
_TAKES_X_THEN_Y = (
    *(
        "TensorDataset",
        "DMatrix",
        "QuantileDMatrix",
        "Dataset",
        "Pool",
        "TimeseriesGenerator",
        "timeseries_dataset_from_array",
    ),
    *FITS,
    *PREDICTS,
)
_HAVE_TRANSFORMERS = listed("sklearn darts sktime dask_ml cuml pyspark feature_engine category_encoders")
_TRANSFORMERS = listed(
    """Scaler Imputer Normalization PCA Transformer Discretizer SVD FastICA TargetEncoder SelectKBest SelectPercentile
    SelectFromModel FeatureSelector RFE RFECV"""
)
_CALLED_SO = frozenset(listed("scaler scalers scalar sc imputer normalizer normaliser normalization pca discretizer"))
_SCORES_A_MODEL = ("cross_val_score", "cross_validate", "cross_val_predict", "learning_curve")
_LOSSES = ("_loss", "cross_entropy", "_with_logits", "mean_squared_error", "criterion", "loss_fn")
WATCHED = listed("validation_data eval_set valid_sets evals val_dataloaders val_series val_df")
_REGRESSIONS = ("OLS", "Logit", "GLM")
WRAPS_DATA = ("DMatrix", "QuantileDMatrix", "Dataset", "Pool")
TRAINS = (*FITS, *_SCORES_A_MODEL, *_REGRESSIONS, *WRAPS_DATA)


def is_transformer(estimator: Value | None) -> bool:
    """Whether `estimator.fit` prepares data, as a scaler does, and predicts nothing."""

    def before(value: Value) -> Sequence[Value]:
        return (value.base,) if value.base and (value.op == "fitted" or value.name == "fit") else options(value)

    for each in reach(options(estimator), before):
        if each.is_call("Pipeline", "make_pipeline"):
            steps = each.args if each.name == "make_pipeline" else members(each.arg(0, "steps", "stages"))
            return bool(steps) and is_transformer((members(steps[-1]) or steps)[-1])
        if each.op == "call" and each.lib and each.name[:1].isupper():
            stock = each.lib in _HAVE_TRANSFORMERS or each.name == "Normalization"
            return stock and each.name.endswith(_TRANSFORMERS) and each.name != "FunctionTransformer"
        if each.op in ("param", "attr", "call") and says((*each.names, each.name), _CALLED_SO):
            return True
    return False


def is_metric(value: Value) -> bool:
    return value.op == "call" and value.base is None and value.name.endswith(("_error", "_score", "loss"))


def is_loss(value: Value) -> bool:
    if value.op == "apply" and value.base is not None:
        return any("loss" in name.lower() or "criteri" in name.lower() for name in (value.name, *value.base.names))
    return value.op == "call" and value.name.endswith(_LOSSES)


def is_error(value: Value) -> bool:
    """The difference in a loss or metric by hand."""
    return value.name == "Sub" and any(user.name in ("abs", "Pow", "pow", "square") for user in value.users)


def is_model_call(call: Value) -> bool:
    return (
        call.base is not None
        and call.name in FITS + PREDICTS
        and not is_transformer(call.base)
        and call.base.name != "STL"
    )


def features_and_labels(call: Value) -> tuple[Value | None, Value | None]:
    if call.name in _SCORES_A_MODEL:
        return call.arg(1, "X"), call.arg(2, "y")
    if call.name in _REGRESSIONS:
        return call.arg(1, "exog"), call.arg(0, "endog")
    if call.name in _TAKES_X_THEN_Y and (call.base is None or is_model_call(call)):
        return call.arg(0, "X", "x", "data", "exog"), call.arg(1, "y", "label", "targets")
    return None, None


def role_of(value: Value, user: Value) -> str:
    """Whether `user` takes the value as a model's features, its labels or its one table, or saves it."""
    if user.op == "input":
        return "feature"
    if user.op != "call":
        return ""
    given = features_and_labels(user)
    if given == (None, None):
        return "saved" if user.name in SAVES and (user.lib != "torch" or value.op == "list") else ""
    if value is given[0]:
        return "feature" if given[1] is not None or user.name in PREDICTS or user.base is None else "data"
    return "label" if value is given[1] else ""
