"""Would DeepRacer on AWS accept this reward_function.py?

The rules are those of its validator, source/libs/reward-function-validation in version 1.2.5.
"""

import ast
import inspect
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.common.wording import listed
from analysis_helpers.run.platform_limits import REWARD_CHARACTERS
from analysis_helpers.topics.reward.function import LIMIT, Function, RewardError, describe
from analysis_helpers.topics.reward.watchdog import guarded
from analysis_helpers.track.geometry import Track

IMPORTS = ("math", "random", "numpy", "scipy", "shapely")
BUILTINS = ("open", "exec", "eval", "compile", "input")
WORDS = ("load", "save", "fromfile", "tofile", "genfromtxt", "memmap", "__import__")
FLAKE8 = (
    "--isolated",
    "--select=E,F",
    "--ignore=E5,E226,E261",
    "--format=%(row)d %(code)s %(text)s",
)
OBJECTS = 6  # The validator's params always hold this many obstacles.

Fault = tuple[int, str]  # A line's number, and what is wrong there.


def text_faults(source: str) -> list[str]:
    """What it would refuse in this text, each with its line. Nothing is run.

    The rules come first and flake8's complaints last, as those are many and quickly mended.
    """
    if len(source) > REWARD_CHARACTERS:
        return [f"it has {len(source):,} characters, and the most is {REWARD_CHARACTERS:,}"]
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError) as error:
        return [f"line {getattr(error, 'lineno', None) or 1}: it is not valid Python"]
    rules = sorted({*_words(source), *_imports(tree), *_calls(tree)})
    return [f"line {line}: {why}" for line, why in (*rules, *_lint(source))]


def _words(source: str) -> Iterator[Fault]:
    for number, line in enumerate(source.split("\n"), 1):
        for word in WORDS:
            if word in line:
                yield number, f'"{word}" may appear nowhere, not even in a comment or a longer word'


def _imports(node: ast.AST, in_function: bool = False) -> Iterator[Fault]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        names = [a.name for a in node.names] if isinstance(node, ast.Import) else [node.module]
        for name in names:
            if str(name).partition(".")[0] not in IMPORTS:
                yield node.lineno, f"it imports {name}, and only {listed(IMPORTS)} are allowed"
        if in_function:
            yield node.lineno, "imports belong at the top of the file"
    for child in ast.iter_child_nodes(node):
        yield from _imports(child, in_function or isinstance(node, ast.FunctionDef))


def _calls(node: ast.AST) -> Iterator[Fault]:
    """The validator follows each chain of calls and attributes back to the name that starts it.

    It crashes, and so refuses the file, if anything else starts one, as in "{}".format(x).
    It does not look into keyword arguments.
    """
    if not isinstance(node, ast.Call | ast.Attribute):
        for child in ast.iter_child_nodes(node):
            yield from _calls(child)
        return
    start: ast.expr = node
    dotted = False
    while isinstance(start, ast.Call | ast.Attribute):
        if isinstance(start, ast.Call):
            for argument in start.args:
                yield from _calls(argument)
            start = start.func
        else:
            start, dotted = start.value, True
    if not isinstance(start, ast.Name):
        yield node.lineno, f"give {ast.unparse(start):.40} a name before you put . or () after it"
    elif start.id in BUILTINS and not dotted:
        yield node.lineno, f"{start.id}() is not allowed"


@lru_cache(maxsize=8)
def _lint(source: str) -> list[Fault]:
    """flake8, which runs pyflakes and pycodestyle, with the validator's options."""
    # -m imports from the working folder, which must not be one with a stranger's files.
    command = [sys.executable, "-m", "flake8", *FLAKE8, "-"]
    done = subprocess.run(command, input=source.encode(), capture_output=True, cwd=sys.prefix)
    rows = [line.split(" ", 1) for line in done.stdout.decode(errors="replace").splitlines()]
    if done.returncode and not (rows and all(row[0].isdecimal() for row in rows)):
        raise PitwallError(f"flake8 did not run: {done.stderr.decode(errors='replace'):.300}")
    return [(int(number), complaint) for number, complaint in rows]


def trial_faults(fresh_copy: Callable[[], Function], track: Track) -> list[str]:
    """The first fault in the validator's trial calls, if there is one."""
    if len(inspect.signature(guarded(fresh_copy)).parameters) != 1:
        return ["reward_function must have exactly one parameter"]
    for place, params in _trials(track).items():
        try:
            paid = guarded(partial(guarded(fresh_copy), params))
        except RewardError:
            fault = "hangs"
        except (Exception, SystemExit) as error:
            fault = f"raised {describe(error)}"
        else:
            if isinstance(paid, float) and abs(paid) <= LIMIT:
                continue
            fault = f"returned {paid!r:.40}, and it takes a float within ±{LIMIT:,.0f}"
        return [
            f"on its trial call {place} (where progress is {params['progress']}, "
            f"distance_from_center is {params['distance_from_center']:.2g}, waypoints is a NumPy "
            f"array and there is no projection_distance), the function {fault}"
        ]
    return []


def _trials(track: Track) -> dict[str, dict[str, Any]]:
    """The validator's params. It takes the inner border for the centre line."""
    known = track.take(~np.isnan(track.center[:, 0]))
    center, inner, outer = known.center, known.inner, known.outer
    width, last = float(np.hypot(*(outer[0] - inner[0]))), len(inner) - 1
    outwards = (outer[0] - center[0]) / np.hypot(*(outer[0] - center[0]))

    def at(place: np.ndarray, **own: Any) -> dict[str, Any]:
        return {
            "x": place[0], "y": place[1], "heading": 359.9, "progress": 0, "steps": 1,
            "speed": 1.0, "steering_angle": 6, "distance_from_center": 0, "track_width": width,
            "track_length": float(np.hypot(*np.diff(inner, axis=0).T).sum()),
            "waypoints": inner.copy(), "closest_waypoints": [0, 1], "is_reversed": True,
            "all_wheels_on_track": True, "is_left_of_center": True,
            "is_offtrack": False, "is_crashed": False,
            "closest_objects": [0, 1], "object_in_camera": True,
            "objects_location": [[1.0 + number, 2.0] for number in range(OBJECTS)],
            "objects_distance": [2.0 + 2.5 * number for number in range(OBJECTS)],
            "objects_left_of_center": [True] * OBJECTS,
            "objects_heading": [0.5] * OBJECTS, "objects_speed": [0.2] * OBJECTS,
        } | own  # fmt: skip

    return {
        "beside the start": at((inner[0] + center[0]) / 2, heading=0, speed=0.5),
        "at the start": at(inner[0], heading=0, speed=0.1, steering_angle=0.2),
        "half way": at(inner[len(inner) // 2], progress=50, steps=100, closest_waypoints=[3, 4]),
        "off the track": at(
            center[0] + width * outwards, speed=1, steering_angle=15, distance_from_center=width,
            all_wheels_on_track=False, is_offtrack=True,
        ),
        "at the finish": at(
            inner[last], progress=100, steps=10_000, speed=5.0, steering_angle=0,
            closest_waypoints=[last - 1, last],
        ),
    }  # fmt: skip
