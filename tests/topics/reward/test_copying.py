import operator
import sys
import textwrap
import threading
import types

import pytest

import analysis_helpers as ah
from analysis_helpers.topics.reward.function import fresh_copies

# Ways in which racers keep state. Each pays 1, 2, 3, ...
COUNTERS = {
    "global": """
        calls = 0
        def reward_function(params):
            global calls
            calls += 1
            return calls""",
    "global made on first use": """
        def reward_function(params):
            global calls
            try:
                calls += 1
            except NameError:
                calls = 1
            return calls""",
    "object": """
        class Reward:
            def __init__(self):
                self.history = []
            def update(self, params):
                self.history.append(params["x"])
                return len(self.history)
        reward = Reward()
        def reward_function(params):
            return reward.update(params)""",
    "class attribute": """
        class PARAMS:
            calls = 0
        def count():
            PARAMS.calls += 1
        def reward_function(params):
            count()
            return PARAMS.calls""",
    "default argument": """
        def reward_function(params, memory={"calls": [0]}):
            memory["calls"][0] += 1
            return memory["calls"][0]""",
    "function attribute": """
        def reward_function(params):
            reward_function.calls = getattr(reward_function, "calls", 0) + 1
            return reward_function.calls""",
    "closure": """
        def make():
            calls = 0
            def reward(params):
                nonlocal calls
                calls += 1
                return calls
            return reward
        reward_function = make()""",
    "array in a callable dataclass": """
        from __future__ import annotations
        import dataclasses, numpy
        @dataclasses.dataclass
        class Reward:
            calls: numpy.ndarray
            def __call__(self, params):
                self.calls += 1
                return self.calls[0]
        reward_function = Reward(numpy.zeros(2))""",
    "closure shared by two helpers": """
        def make():
            calls = 0
            def count():
                nonlocal calls
                calls += 1
            return lambda params: count() or calls
        reward_function = make()""",
    "list that one helper fills and another reads": """
        history = []
        def remember(params):
            history.append(params)
        def reward_function(params):
            remember(params)
            return sum(1 for _ in range(1) for _ in history)""",
    "bound method, with inheritance, slots and a property": """
        import abc
        class Base(abc.ABC):
            __slots__ = ["calls"]
            def __init__(self):
                self.calls = 0
            def count(self):
                self.calls += 1
            @abc.abstractmethod
            def pay(self, params): ...
        class Reward(Base):
            @property
            def total(self):
                return self.calls
            def pay(self, params):
                super().count()
                return self.total
        reward_function = Reward().pay""",
    "class and static methods": """
        class Reward:
            calls = 0
            @staticmethod
            def count():
                Reward.calls += 1
            @classmethod
            def pay(cls, params):
                cls.count()
                return cls.calls
        reward_function = Reward.pay""",
    "partial, with an enum and a named tuple": """
        import collections, enum, functools, typing
        class Side(enum.Enum):
            LEFT = 1
        class Memory(typing.NamedTuple):
            side: Side
            calls: dict
        def pay(params, memory):
            memory.calls[Side.LEFT] += memory.side is Side.LEFT
            return memory.calls[Side.LEFT]
        memory = Memory(Side.LEFT, collections.defaultdict(int))
        reward_function = functools.partial(pay, memory=memory)""",
    "decorated, with a large array": """
        import functools, numpy
        table = numpy.zeros(1000)
        def as_float(function):
            return functools.wraps(function)(lambda params: float(function(params)))
        @as_float
        def reward_function(params):
            table[5] += 1
            return table[5]""",
    "namespace, with a constant found by name": """
        import types
        STEP, state = 1, types.SimpleNamespace(calls=0)
        def reward_function(params):
            state.calls += globals()["STEP"]
            return state.calls""",
}


def cell(source, module="__main__"):
    """The variables of a notebook, or of an imported module, that has run this."""
    variables = {"__name__": module}
    exec(textwrap.dedent(source), variables)
    return variables


def assert_independent(fresh_copy):
    one, other = fresh_copy(), fresh_copy()
    assert [one({"x": 0}), one({"x": 0}), other({"x": 0}), one({"x": 0})] == [1, 2, 1, 3]
    assert fresh_copy()({"x": 0}) == 1


@pytest.mark.parametrize("kind", COUNTERS)
def test_copies_of_a_file_are_independent(kind, tmp_path):
    path = tmp_path / "reward_function.py"
    path.write_text(textwrap.dedent(COUNTERS[kind]))
    assert_independent(fresh_copies(path))


@pytest.mark.parametrize("module", ["__main__", "my_rewards"])
@pytest.mark.parametrize("kind", COUNTERS)
def test_copies_of_a_callable_are_independent_and_leave_it_untouched(kind, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, types.ModuleType(module))  # For dataclasses.
    variables = cell(COUNTERS[kind], module)
    before = {name: id(value) for name, value in variables.items()}
    assert_independent(fresh_copies(variables["reward_function"]))
    assert {name: id(value) for name, value in variables.items()} == before
    assert variables["reward_function"]({"x": 0}) == 1  # Its own state is still at the start.


def test_a_copy_starts_from_the_state_that_the_racer_left():
    function = cell(COUNTERS["global"])["reward_function"]
    function({})
    assert fresh_copies(function)()({}) == 2


def test_objects_of_other_modules_are_shared_even_if_they_cannot_be_copied():
    lock = threading.Lock()
    assert fresh_copies(lambda params: {"lock": lock})()({})["lock"] is lock
    assert fresh_copies(operator.itemgetter("speed"))()({"speed": 2}) == 2


def test_a_global_list_that_is_only_appended_to_records_every_copy():
    variables = cell("seen = []\ndef reward_function(params): seen.append(params)")
    fresh_copy = fresh_copies(variables["reward_function"])
    for number in range(2):
        fresh_copy()(number)
    assert variables["seen"] == [0, 1]


def test_an_object_that_refuses_to_be_copied_gets_a_clear_error():
    class Reward:
        def __call__(self, params):
            return 1

        def __getstate__(self):
            raise TypeError("not this one")

    with pytest.raises(ah.PitwallError, match=r"not this one.*Save it in a \.py file"):
        fresh_copies(Reward())
