import numpy as np
import pytest

from leakguard import reference


@pytest.fixture(params=reference.FRAMEWORKS)
def framework(request):
    return request.param


@pytest.fixture
def predict(framework):
    def run(model, X):
        if framework == "keras":
            return np.asarray(model(X))
        import torch

        with torch.no_grad():
            return model.eval()(torch.from_numpy(X)).numpy()

    return run
