import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "time": pd.date_range("2024-01-01", periods=300, freq="h"),
            "load": (100 + random.standard_normal(300).cumsum()).round(2),
            "temp": random.normal(10, 3, 300).round(1),
        }
    )
