"""One timed piece of work in a process of its own: `work.py TOOL TASK SOURCE [TRACK]`.

It runs in Pitwall's environment or in deepracer-utils', and prints seconds and peak megabytes.
Imports are not timed.
"""

import io
import os
import resource
import sys
import time
import types
from collections.abc import Callable

import matplotlib.pyplot as plt
import numpy as np

Work = Callable[[], object]
MOVES = 20  # Of a slider, for its mean time.
PICKS = 200  # Of an episode, to show a leak.


def pitwall(task: str, source: str, track: str = "") -> Work:
    import analysis_helpers as ah

    load_run = ah.load_run
    if task == "heatmap":
        plot = ah.plot_heatmap
        return lambda: plot(load_run(source), value="reward").figure.savefig(io.BytesIO())
    if task == "replay":
        replay, run = ah.replay_reward, load_run(source)
        return lambda: replay(run, lambda params: params["speed"])
    if task == "s3":
        import boto3  # noqa: F401
    if task in ("step", "episode", "iteration", "growth"):
        return redrawing(task, source)
    return lambda: load_run(source).episodes


def redrawing(task: str, source: str) -> Work:
    """Move one slider, with the charts that follow it open."""
    import psutil

    import analysis_helpers as ah

    choice = ah.Choice(source)
    unit = "iteration" if task == "iteration" else "episode"
    if unit == "iteration":
        picker = choice.show(ah.plot_paths, "iteration", value="speed")
    else:
        picker = ah.inspect_episode(choice)
    picker.screen.result.bundle()
    if task == "step":
        episodes = choice.run.episodes
        longest = episodes.loc[episodes["steps"].idxmax()]
        choice.place.episode.value = int(longest["episode"])
        control, numbers = picker.controls["step"], list(range(2, longest["steps"]))
    else:
        control = getattr(choice.place, unit)
        numbers = np.random.default_rng(0).permutation(choice.run.episodes[unit].unique()).tolist()

    def move(times: int) -> None:
        for turn in range(times):
            control.value = numbers[turn % len(numbers)]

    def growth() -> None:
        move(PICKS // 4)
        before = psutil.Process().memory_info().rss
        move(PICKS)
        print((psutil.Process().memory_info().rss - before) / 2**20)

    return growth if task == "growth" else lambda: move(MOVES)


def peer(task: str, source: str, track: str = "") -> Work:
    from deepracer import logs
    from deepracer.tracks import Track

    def load() -> object:
        if task == "s3":
            bucket, prefix = source.removeprefix("s3://").split("/")
            handler = logs.S3FileHandler(bucket, prefix, os.environ["AWS_ENDPOINT_URL"])
        else:
            handler = logs.FSFileHandler(source)
        log = logs.DeepRacerLog(filehandler=handler)
        log.load_training_trace()
        logs.AnalysisUtils.simulation_agg(log.dataframe(), secondgroup="unique_episode")
        return log.dataframe()

    if task == "log":
        return lambda: logs.SimulationLogsIO.load_pandas(source)
    if task == "heatmap":
        plt.show = lambda: plt.savefig(io.BytesIO())
        return lambda: logs.PlottingUtils.plot_track(load(), Track("track", np.load(track)))
    if task == "replay":
        import importlib

        module = sys.modules["trivial"] = types.ModuleType("trivial")
        reward = types.SimpleNamespace(reward_function=lambda params: params["speed"])
        module.Reward = lambda verbose: reward
        importlib.reload = lambda module: module  # It has no file to be reloaded from.
        steps = load()
        return lambda: logs.NewRewardUtils.new_reward(steps, np.load(track)[:, :2], "trivial")
    return load


if __name__ == "__main__":
    work = {"pitwall": pitwall, "peer": peer}[sys.argv[1]](*sys.argv[2:])
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10))
