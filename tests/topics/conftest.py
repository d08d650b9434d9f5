import pytest

import analysis_helpers as ah
from analysis_helpers.demo.scenario import Scenario
from analysis_helpers.demo.writing import write_model


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """Loads the training run of a Scenario with these fields, once."""
    runs = {}

    def load(**fields):
        scenario = Scenario(**fields)
        if scenario not in runs:
            runs[scenario] = ah.load_run(write_model(scenario, tmp_path_factory.mktemp("model")))
        return runs[scenario]

    return load


@pytest.fixture(scope="session")
def demo():
    return ah.load_run("demo", "simulated-centre-line")
