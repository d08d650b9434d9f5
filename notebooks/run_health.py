# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Did this job run well?

# %% [markdown] tags=["interactive"]
# Choose **Run > Run All Cells**, and scroll back up. Then type your own source in the box below and
# press Enter. A single log will do, even of a job that never drove. The notebook remembers your
# choice until you edit `SOURCE`.

# %% tags=["parameters"]
SOURCE = "demo"  # Simulated. Replace it with your own.
RUN = None  # A model or job, if the source holds several.
TRACK = None  # A track's name or .npy file. Seldom needed.
BUCKET = None  # With PREFIX, another way to name a source in S3.
PREFIX = None
PROFILE = None  # An AWS profile, such as "minio".
S3_ENDPOINT_URL = None  # Such as "http://localhost:9000" for MinIO.

# %%
import matplotlib.pyplot as plt
import pandas as pd

import analysis_helpers as ah

choice = ah.Choice(
    SOURCE, RUN, kind=None, track=TRACK,
    bucket=BUCKET, prefix=PREFIX, profile=PROFILE, endpoint_url=S3_ENDPOINT_URL,
)  # fmt: skip
choice

# %% [markdown]
# ## Did it start, and did it fail?
# A job is a *trainer* and one simulator per *worker*. Each that left a log gets a line here.
# The errors that healthy jobs print too, such as those about video, raise no alarm.

# %%
choice.show(ah.launch_summary)

# %% [markdown]
# Read each column downwards: it ends where that container stopped. A missing dot above the end
# only means that this release does not print that line. Times come from the nearest stamp in the
# log, and are left out where there is none.

# %%
choice.show(ah.plot_launch)

# %% [markdown]
# ## Did the simulator keep up?
# It should take a step every 67 ms. In a *stall*, a wait of over three usual steps, the car drives
# on without steering.
# A wide spread or many stalls means an overloaded machine: use fewer workers, or slow the
# simulator down.

# %%
choice.show(ah.plot_step_timing)

# %% [markdown]
# One step in twenty takes longer than `p95`. Where the logs tell it, `real time` is simulated
# seconds per second on the wall clock.

# %%
choice.show(ah.step_timing)

# %% [markdown]
# ## Where did the time go?
# Much orange means that the car mostly waits for evaluation and learning, which more workers will
# not cure. Simulated time leaves out any time for which the simulator was paused. A gap is a
# missing iteration.

# %%
choice.show(ah.plot_time_spent)

# %% [markdown]
# ## Do starts cover the lap?
# Training should start all round the track. A worker that always starts in one place practises
# little of it until it can drive far. That happens when `CHANGE_START_POSITION` is off, and it is
# how every evaluation starts.

# %%
choice.show(ah.plot_start_coverage)

# %% [markdown]
# `waypoint` is each worker's most used start, and `share` is how often: 1 means always.

# %%
choice.show(ah.start_coverage)

# %% [markdown]
# ## Is anything missing?
# Iterations that a worker lacks, and whatever was skipped, repaired or doubtful in the files.

# %%
choice.show(ah.missing_summary)

# %%
choice.show(ah.problem_list)

# %% [markdown]
# ## Look at the data
# ### Did every worker do its share?
# `run.episodes` is a pandas table with a row for each try at a lap. Workers on one track should
# have about as many episodes and steps as one another.


# %%
def by_worker(run):
    groups = run.episodes.groupby("worker")  # Try "iteration".
    return pd.DataFrame({"episodes": groups.size(), "steps": groups["steps"].sum()})


choice.show(by_worker)

# %% [markdown]
# ### Did the machine slow down as the job went on?
# `run.steps` has a row for each decision. Points that climb above the dotted 67 ms mean that the
# simulator fell behind in those iterations.


# %%
def wait_by_iteration(run):
    steps = run.steps[["episode", "iteration", "time", "status"]].query("status == 'in_progress'")
    wait = steps.sort_index().groupby("episode")["time"].diff() * 1000
    by_iteration = wait.groupby(steps["iteration"]).mean()  # Try .max().
    plt.plot(by_iteration, marker=".")
    plt.axhline(1000 / 15, color="black", linestyle=":")
    plt.gca().set(title="Wait between steps", xlabel="Iteration", ylabel="Wait (ms)")
    plt.ylim(0, max(100, 1.1 * by_iteration.max()))


choice.show(wait_by_iteration)

# %% [markdown]
# ### How did its episodes end?
# `unfinished` means that the log stops in mid-episode. Many that are `immobilized` or `time_up`
# suggest a simulator that has hung.


# %%
def endings(run):
    return pd.crosstab(run.episodes["outcome"], run.episodes["worker"]).add_prefix("worker ")


choice.show(endings)

# %% [markdown] tags=["interactive"]
# ## Your own question
# Write any pandas or matplotlib in this function and run the cell. What it returns, plots or prints
# follows the box at the top. `docs/columns.md` explains every column.
# When did the car wait longest? Try `ah.stalls(run).head()`.


# %% tags=["interactive"]
def my_question(run):
    return run.events[["side", "worker", "event", "file", "line"]].tail(10)


choice.show(my_question)
