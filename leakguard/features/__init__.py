"""Does a feature pipeline read the future? Rerun it with other futures; earlier rows must not change."""

from leakguard.errors import require

require("pandas", "features")

from leakguard.features.audit import audit_features  # noqa: E402
from leakguard.features.report import Example, FeatureReport, Finding  # noqa: E402

__all__ = ["Example", "FeatureReport", "Finding", "audit_features"]
