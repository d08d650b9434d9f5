"""The column names that trainers write, however a person has since cased or spaced them."""

import re
from collections.abc import Collection
from typing import NamedTuple

from analysis_helpers.common.errors import UnreadableError

_RETURNS = (
    "episode_reward_mean",
    "env_runners/episode_return_mean",
    "env_runners/episode_reward_mean",
    "sampler_results/episode_reward_mean",
)
# Each standard column's names in successive versions of RLlib.
RAY_NAMES = {
    "step": (
        "timesteps_total",
        "num_env_steps_sampled_lifetime",
        "env_runners/num_env_steps_sampled_lifetime",
    ),
    "episode": ("episodes_total", "env_runners/num_episodes_lifetime", "info/episodes_so_far"),
    "time": ("time_total_s",),
    "episode_return": _RETURNS,
    "evaluation_return": tuple(f"evaluation/{name}" for name in _RETURNS),
    "episode_length": ("episode_len_mean", "env_runners/episode_len_mean"),
}
COACH_NAMES = (
    *("Episode #", "In Heatup", "Episode Length", "Total steps", "Training Reward"),
    *("Wall-Clock Time", "Evaluation Reward"),
)
DUMP_NAMES = ("Episode Steps", "Total steps", "Reward")


class _Layout(NamedTuple):
    signs: tuple[set[str], ...]  # A header is recognised by holding all the names of one.
    names: tuple[str, ...]  # Those that mean something to the readers.


_LAYOUTS = {
    "coach": _Layout(
        ({"Episode #"},),
        (*COACH_NAMES, "Shaped Training Reward", "Shaped Evaluation Reward", "Loss/Mean"),
    ),
    "dump": _Layout(({"Episode Steps"},), (*DUMP_NAMES, "Wall-Clock Time")),
    "ray": _Layout(
        # `event_step` marks an archive made from event files.
        ({"training_iteration"}, {"timesteps_total"}, {"event_step"}),
        (
            *(name for names in RAY_NAMES.values() for name in names),
            *("training_iteration", "event_step", "event_time", "iterations_since_restore"),
            *("done", "date", "timestamp", "time_this_iter_s", "time_since_restore"),
            *("hostname", "node_ip", "pid", "experiment_id", "trial_id", "experiment_tag"),
        ),
    ),
    "monitor": _Layout(({"r", "l", "t"},), ("r", "l", "t")),
    "sb3": _Layout(
        ({"time/total_timesteps"},),
        (
            *("time/total_timesteps", "time/episodes", "time/time_elapsed", "time/fps"),
            *("rollout/ep_rew_mean", "rollout/ep_len_mean", "eval/mean_reward"),
        ),
    ),
}


def recognise(header: Collection[str]) -> str | None:
    """Which trainer wrote these names, if any. An exact spelling outranks a changed one."""
    for spell in (str, _folded):
        names = set(map(spell, header))
        for layout, (signs, _) in _LAYOUTS.items():
            if any(set(map(spell, sign)) <= names for sign in signs):
                return layout
    return None


def respelled(header: list[str], layout: str) -> list[str]:
    """The header with the trainer's own spelling of each name that it does not already hold."""
    lacking = {_folded(name): name for name in _LAYOUTS[layout].names if name not in header}
    names = [lacking.get(_folded(name), name) for name in header]
    for name in lacking.values():
        if names.count(name) > 1:
            rivals = [given for given, own in zip(header, names, strict=True) if own == name]
            raise UnreadableError(f"Its columns {rivals} could each be {name!r}. Rename one.")
    return names


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()
