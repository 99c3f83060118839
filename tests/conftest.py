from leakguard.experiment.options import ExperimentOptions


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=0, help="the default seed of every audit; no verdict may depend on it")


def pytest_configure(config):
    ExperimentOptions.declared()["seed"].default = config.getoption("seed")
