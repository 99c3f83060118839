import numpy as np
import pytest

from leakguard import reference


@pytest.fixture(autouse=True)
def one_thread():
    """On a busy machine, PyTorch's threads wait for each other a hundred times longer than these models compute."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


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
