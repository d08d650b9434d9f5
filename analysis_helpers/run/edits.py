"""Notice that a user has edited a run's tables, and make the tables agree again."""

from collections.abc import Mapping
from operator import is_
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from xxhash import xxh3_64_intdigest

from analysis_helpers.common.errors import PitwallError
from analysis_helpers.run.steps import HELD

T = TypeVar("T")
Fields = Mapping[str, Any]  # A run's, by name.

COPY_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3
TOTALLED = ["reward", "speed"]  # The columns of `steps` that `episodes` sums up.


def own_copy(value: T) -> T:
    """A frame or Series whose edits stay its own. pandas 3 copies a column only on an edit."""
    is_table = isinstance(value, pd.DataFrame | pd.Series)
    return value.copy(deep=not COPY_ON_WRITE) if is_table else value  # type: ignore[attr-defined]


class Snapshot:
    """A run's fields as they were.

    It shares each frame's arrays, so copy-on-write must put a new array in the frame for any edit,
    even one in place. Comparing identities then takes microseconds at any size. Before pandas 3 the
    arrays are hashed too.
    """

    def __init__(self, fields: Fields) -> None:
        steps = fields["steps"] if COPY_ON_WRITE else fields["steps"].filter(TOTALLED)
        self.values = {name: own_copy(value) for name, value in {**fields, "steps": steps}.items()}
        self._objects = self._objects_of(fields)
        self._hashes = _hashes(self._objects)

    def matches(self, fields: Fields, *, trusting: bool) -> bool:
        """Whether nothing has changed. `trusting` skips the hashes."""
        now = self._objects_of(fields)
        same = len(now) == len(self._objects) and all(map(is_, now, self._objects))
        return same and (trusting or _hashes(now) == self._hashes)

    def _objects_of(self, fields: Fields) -> list[object]:
        found = [fields[name] for name in self.values]
        # The public way to the arrays takes 0.6 ms, and this 0.006. `findings` asks 370 times.
        for manager in [value._mgr for value in found if isinstance(value, pd.DataFrame)]:
            found += [*manager.axes, *(block.values for block in manager.blocks)]
        return found


def _hashes(objects: list[Any]) -> list[int]:
    if COPY_ON_WRITE:
        return []
    # A categorical keeps its values in `codes`, and a nullable column in `_data`.
    arrays = [o for o in objects if isinstance(o, np.ndarray | pd.api.extensions.ExtensionArray)]
    plain = (getattr(array, "codes", getattr(array, "_data", array)) for array in arrays)
    flat = (np.asarray(array).ravel("K") for array in plain)
    return [
        xxh3_64_intdigest(a.tobytes() if a.dtype.hasobject else a.view("u1").data) for a in flat
    ]


def reconciled(now: Fields, before: Fields | None) -> dict[str, Any]:
    """The fields that must change for `steps`, `episodes` and the rest to agree after an edit.

    The rows of those two stay in the user's order, each labelled with its place in driving order.
    """
    steps, episodes = now["steps"], now["episodes"]
    if before is None and _agree(steps, episodes):  # As loaded, which must cost nothing.
        return {}
    steps = _with_columns(steps, "steps", ["episode", "step"])
    episodes = _with_columns(episodes, "episodes", ["episode"])
    size, numbers = steps["episode"].value_counts().sort_index(), episodes["episode"]
    episodes = _kept(episodes, (numbers.isin(size.index) & ~numbers.duplicated()).to_numpy())
    size = size[size.index.isin(numbers)]
    if size.sum() < len(steps):
        steps = _kept(steps, steps["episode"].isin(numbers).to_numpy())
    steps, episodes = _labelled(steps, ["episode", "step"]), _labelled(episodes, ["episode"])
    derived, rest = {"steps": size, "first_row": size.cumsum() - size}, {}
    if before is not None:
        derived |= _totals(in_driving_order(steps), in_driving_order(before["steps"]))
        rest = without_others(before["episodes"], episodes["episode"], now)
    return {**rest, "steps": steps, "episodes": _assigned(episodes, derived)}


def in_driving_order(table: pd.DataFrame) -> pd.DataFrame:
    """Any table of a reconciled run. It is the same object if it was so already."""
    return (
        table if table.index.is_monotonic_increasing else table.sort_index().reset_index(drop=True)
    )


def without_others(episodes: pd.DataFrame, kept: pd.Series, run: Fields) -> dict[str, Any]:
    """The run's other tables and `left_out`, when of all its `episodes` only these are kept."""
    stays = episodes["episode"].isin(kept)
    if stays.all():
        return {}
    staying, gone, metrics = episodes[stays], episodes[~stays], run["metrics"]

    def among_staying(*columns: str) -> np.ndarray:
        keys = (pd.MultiIndex.from_frame(table[list(columns)]) for table in (metrics, staying))
        return next(keys).isin(next(keys))

    # An evaluation between iterations has no episode, and goes with the iteration before it.
    untraced = (metrics["phase"] == "evaluation") & (run["kind"] == "training")
    entries = np.where(
        untraced, among_staying("worker", "iteration"), among_staying("worker", "logged_episode")
    )
    by_iteration = {
        name: _kept(run[name], run[name]["iteration"].isin(staying["iteration"]).to_numpy())
        for name in ("updates", "trainer_episodes")
    }
    left_out = run["left_out"] | set(zip(gone["worker"], gone["iteration"], strict=True))
    return {"metrics": _kept(metrics, entries), **by_iteration, "left_out": left_out}


def _agree(steps: pd.DataFrame, episodes: pd.DataFrame) -> bool:
    return _from_zero(steps) and _from_zero(episodes) and episodes["steps"].sum() == len(steps)


def _from_zero(table: pd.DataFrame) -> bool:
    return table.index.equals(pd.RangeIndex(len(table)))


def _with_columns(table: Any, name: str, needed: list[str]) -> pd.DataFrame:
    """The table, with any of these columns that `set_index` took put back."""
    if not isinstance(table, pd.DataFrame):
        raise PitwallError(f"run.{name} must be a DataFrame, not a {type(table).__name__}.")
    for column in needed:
        if column not in table and column not in table.index.names:
            raise PitwallError(f"run.{name} has lost its column {column!r}. Load the run again.")
    in_index = [level for level in table.index.names if level is not None and level not in table]
    if in_index:
        table = table.reset_index(in_index)
    return table.reset_index(drop=True) if any(table.index.names) else table


def _labelled(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Indexed by each row's place in the order of `keys`. The same object if it was so already."""
    major, minor = (np.diff(table[key].to_numpy()) for key in (keys[0], keys[-1]))
    places = pd.RangeIndex(len(table))
    if not ((major > 0) | ((major == 0) & (minor >= 0))).all():
        places = pd.Index(np.lexsort([table[key] for key in reversed(keys)]).argsort())
    return table if table.index.equals(places) else table.set_axis(places)


def _kept(table: pd.DataFrame, mask: np.ndarray) -> pd.DataFrame:
    return table if mask.all() else table[mask].reset_index(drop=True)


def _assigned(episodes: pd.DataFrame, by_episode: dict[str, pd.Series]) -> pd.DataFrame:
    """With these columns. It is the same object if it had them already."""
    columns = {n: each.reindex(episodes["episode"]).to_numpy() for n, each in by_episode.items()}
    changed = {n: new for n, new in columns.items() if not np.array_equal(episodes.get(n), new)}
    return episodes.assign(**changed) if changed else episodes


def _totals(steps: pd.DataFrame, before: pd.DataFrame) -> dict[str, pd.Series]:
    """Each episode's `reward` and `speed`, if its steps' have changed."""
    edited = [n for n in TOTALLED if n in steps and not steps[n].equals(before.get(n))]
    totals = {}
    if "reward" in edited:
        reward = pd.to_numeric(steps["reward"], errors="coerce").astype(float)
        totals["reward"] = reward.groupby(steps["episode"]).sum(min_count=1)
    if "speed" in edited and "status" in steps:
        speed = pd.to_numeric(steps["speed"], errors="coerce").astype(float)
        totals["speed"] = speed.mask(steps["status"].isin(HELD)).groupby(steps["episode"]).mean()
    return totals
