# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Is my new reward function worth a training job?
#
# This notebook looks for bugs in a reward function, shows what it would have paid for a run's
# driving, and previews where it leads. That takes seconds, where training takes hours.

# %% [markdown] tags=["interactive"]
# Choose **Run > Run All Cells**, and scroll back up. Then type your own source in the box below and
# press Enter, or set `SOURCE`.
# The Python files that you name are run as your own code. No other file is run.

# %% tags=["parameters"]
SOURCE = "demo"  # Simulated. Replace it with your own.
RUN = None  # A model or job, if the source holds several.
TRACK = None  # A track's name or .npy file. Seldom needed.
ITERATION = None  # The iteration to open on.
EPISODE = None  # The episode to open on. By default the fastest lap.
ORIGINAL = None  # The reward_function.py that the run was trained with. None: the cell below.
REWARD = None  # The reward_function.py to try. None: the cell below.
DISCOUNT = None  # None: the run's own factor, or else 0.999 for checks and 0.99 for previews.
CANDIDATES = []  # More reward_function.py files to preview.
PREVIEW = False  # True: start the previews without pressing the button.
PREVIEW_TRACK = None  # A track's name, such as "reinvent_base", to preview with no logs.
SEEDS = 2  # Previews of each reward.
BUCKET = None  # With PREFIX, another way to name a source in S3.
PREFIX = None
PROFILE = None  # An AWS profile, such as "minio".
S3_ENDPOINT_URL = None  # Such as "http://localhost:9000" for MinIO.

# %%
import matplotlib.pyplot as plt

import analysis_helpers as ah

s3 = {"bucket": BUCKET, "prefix": PREFIX, "profile": PROFILE, "endpoint_url": S3_ENDPOINT_URL}
choice = ah.Choice(SOURCE, RUN, track=TRACK, iteration=ITERATION, episode=EPISODE, **s3)
choice

# %% [markdown]
# ## Which two functions?
#
# The first stands for the one that the run was trained with. It pays for staying near the centre
# line, as many first models do. If you change it, keep its name.


# %%
def original_reward(params):
    share = params["distance_from_center"] / params["track_width"]
    for band, reward in ((0.1, 1.0), (0.25, 0.5), (0.5, 0.1)):
        if share <= band:
            return reward
    return 0.001


# %% [markdown]
# **Paste your whole `reward_function.py` over the next cell, and press Shift+Enter.** Everything
# below then follows. Or type a file's path beside *New file*, and press **Replay** after each edit.


# %%
def reward_function(params):
    if not params["all_wheels_on_track"]:
        return 0.001
    metres = params["progress"] / 100 * params["track_length"]
    seconds = max(params["steps"], 1) / 15
    return float(params["speed"] * min(metres / seconds, 4) ** 2)


# %% [markdown]
# ## Would the new function waste a job?
#
# It is called on every logged step, then on the same steps with one thing changed, and on laps
# faster than any in the logs. "Unclear" means that these do not settle it. Passing them all does
# not show that it trains well: the preview below goes further.

# %%
lab = ah.RewardLab(
    choice, REWARD or reward_function, original=ORIGINAL or original_reward, discount=DISCOUNT
)
lab.checks()

# %% [markdown]
# ## Is it better than the old one?
#
# Speed is judged on passes of one section by one checkpoint: does the quicker pass earn more?
# At each exit the question is: did leaving pay more than driving on from the same place?

# %%
lab.verdict()

# %% [markdown]
# ## Where does it lead?
#
# A preview trains a small driver on a reward, in a car fitted to this run, and then races it.
# Rewards with no bad habit rank first, and then the quicker. Each seed is a fresh start, so a gap
# within their range may be luck. **It is no forecast of the lap time that training will give.**
#
# Add your own ideas to `others`, as functions or files. With no logs, type a track's name.

# %%
others = {"original": ORIGINAL or original_reward} | {str(file): file for file in CANDIDATES}
lab.previews(others, track=PREVIEW_TRACK, seeds=SEEDS, start=PREVIEW)

# %% [markdown]
# ## Can I trust the replay?
#
# The function that the run was trained with should give back the logged rewards, on 99.5% of steps
# or more. On your own run, name its file here. If it still does not, check that the track above is
# the right one. The other comparisons take the old reward from the logs, and need no original.

# %%
lab.reproduction()

# %% [markdown]
# ## Where on the track does each pay?
#
# Bright is where the car is drawn to. Each map has its own scale.

# %%
lab.on_track()

# %% [markdown]
# ## Which corners does each favour?
#
# The size of a reward matters little, so from here on each is divided by its own mean: 1 is an
# average step. A corner far below 1 is one where the car gets little to learn from.

# %%
lab.by_corner()

# %% [markdown]
# ## Which actions does each favour?
#
# Bars that rise to the right pay for fast actions. An action also scores well if the car tends to
# take it in well-paid places.

# %%
lab.by_action()

# %% [markdown]
# ## What does each pay along an episode?
#
# Corners are shaded. The lower chart is what the car learns to raise: the reward still to come,
# shrunk by the discount at each step. Spikes in the upper chart are hard to learn from.

# %%
lab.along_episode()

# %% [markdown]
# ## Do quicker passes earn more?
#
# This is the evidence for the check on speed. A fit that rises to the right pays for speed.

# %%
lab.show(ah.plot_reward_alignment, discount=lab.discount)

# %% [markdown]
# ## Do faster laps earn more?
#
# Each dot is a finished lap. A line that falls to the right favours the faster laps. Laps from
# different stages of training differ in more than speed, so the verdict above is the better test.

# %%
lab.against_lap_time()

# %% [markdown]
# ## What goes with a high reward?
#
# From here on the cells are plain pandas and matplotlib, for you to change. `lab.show` hands each
# the run in view and the new function's `rewards`, one for each row of `run.steps`. A flat cloud
# means that it does not care about that column. `speed` is measured, and `throttle` is commanded.


# %%
def reward_against(run, rewards, column):
    steps = run.steps.assign(new=rewards).iloc[::10]  # Every tenth step is plenty.
    plt.plot(steps[column], steps["new"], ".", alpha=0.3)
    plt.gca().set(title=f"The new reward against {column}", xlabel=column, ylabel="Reward")


lab.show(reward_against, column=["speed", "throttle", "steering", "progress"])

# %% [markdown]
# ## Which episodes does it like best?
#
# These are what training will copy. They should be the ones that you would pick.


# %%
def best_paid(run, rewards):
    earned = rewards.groupby(run.steps["episode"]).sum().rename("new_total")
    episodes = run.episodes.join(earned, on="episode")
    best = episodes.nlargest(5, "new_total")  # Try nsmallest.
    return best[["episode", "outcome", "progress", "time", "new_total"]]


lab.show(best_paid)

# %% [markdown]
# ## What does a wheel off the track cost?
#
# The row where `on_track` is no should earn clearly less.


# %%
def paid_by(run, rewards, column):
    return rewards.groupby(run.steps[column], observed=True).agg(["count", "mean", "min", "max"])


lab.show(paid_by, column=["on_track", "status"])

# %% [markdown]
# ## Did everything load?

# %%
choice.show(ah.problem_list)

# %% [markdown] tags=["interactive"]
# ## Your own question
#
# Return a table or draw with `plt`. It follows the Source box and the new function. To see what the
# function was given at a step, try `ah.reward_params(run, episode=0, step=10)`.


# %% tags=["interactive"]
def my_question(run, rewards):
    return run.steps.assign(new=rewards).nlargest(5, "new")


lab.show(my_question)
