from analysis_helpers.run.action_space import Action, ActionSpace, Bounds
from analysis_helpers.run.platform_limits import beyond_limits


def test_the_ends_of_each_range_are_accepted():
    space = ActionSpace((Action(-30, 0.1), Action(30, 4)))
    assert beyond_limits(space, {"lr": 1e-3, "num_epochs": 3, "batch_size": 4096}) == []
    assert beyond_limits(ActionSpace(steering=Bounds(0, 30), speed=Bounds(0.5, 4)), {}) == []


def test_each_refused_value_is_named():
    assert beyond_limits(ActionSpace((Action(0, 5.0),)), {"num_epochs": 2}) == [
        "num_epochs is 2, and must be from 3 to 10",
        "the number of actions is 1, and must be from 2 to 30",
        "the speed of action 0 is 5.0, and must be from 0.1 to 4",
    ]
    assert beyond_limits(ActionSpace(steering=Bounds(5, 30), speed=Bounds(0.3, 4)), {}) == [
        "the lowest steering is 5, and must be from -30 to 0",
        "the lowest speed is 0.3, and must be from 0.5 to 4",
    ]
