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
# This notebook calls a reward function on every logged step of a training run, with the `params`
# that the simulator had, and sets it against the reward that the run was paid. It shows what the
# new function would have said of this driving, not how a model trained on it will drive.
#
# Set `SOURCE` to a folder, an archive or `s3://bucket/prefix`. `"demo"` is simulated data.
# `ORIGINAL` and `REWARD` name Python files, which are run as your own code. No other file is run.

# %% tags=["parameters"]
SOURCE = "demo"
RUN = None
TRACK = None
ITERATION = None
EPISODE = None
ORIGINAL = None  # The reward_function.py that the run was trained with. None: the cell below.
REWARD = None  # The reward_function.py to try. None: the cell below.
DISCOUNT = None  # None: the run's own factor, or 0.999 if the source does not give it.
BUCKET = None
PREFIX = None
PROFILE = None
S3_ENDPOINT_URL = None

# %%
import analysis_helpers as ah

s3 = {"bucket": BUCKET, "prefix": PREFIX, "profile": PROFILE, "endpoint_url": S3_ENDPOINT_URL}
choice = ah.Choice(SOURCE, RUN, track=TRACK, iteration=ITERATION, episode=EPISODE, **s3)
choice

# %%
choice.show(ah.problem_list)

# %% [markdown]
# ## Which two functions?
#
# These two stand in where no file is named. The first pays for staying near the centre line, as
# many first models do. To try an idea, edit the second and run its cell, or save your file, and
# then press **Replay** under the checks.


# %%
def original_reward(params):
    share = params["distance_from_center"] / params["track_width"]
    for band, reward in ((0.1, 1.0), (0.25, 0.5), (0.5, 0.1)):
        if share <= band:
            return reward
    return 0.001


# %%
def new_reward(params):
    if not params["all_wheels_on_track"]:
        return 0.001
    metres = params["progress"] / 100 * params["track_length"]
    seconds = max(params["steps"], 1) / 15
    return params["speed"] * (metres / seconds) ** 2


# %% [markdown]
# ## Can I trust the replay?
#
# The function that the run was trained with should give back the logged rewards, on 99.5% of steps
# or more. If it does not, check that it is the right file, and that the track above is the right
# one. The comparisons below take the old reward from the logs, so they do not need the original.

# %%
lab = ah.RewardLab(
    choice, REWARD or new_reward, original=ORIGINAL or original_reward, discount=DISCOUNT
)
lab.reproduction()

# %% [markdown]
# ## Would the new function waste a job?
#
# The simulator stops at an exception, a NaN or a value past its limit. The other checks find
# rewards that run but teach nothing, or teach the wrong thing. "Unclear" means that this run does
# not settle it.

# %%
lab.checks()

# %% [markdown]
# ## Which one prefers fast, safe driving?
#
# Speed is judged on passes of one section by one checkpoint: does the quicker pass earn more?
# Safety is judged at the exits: did leaving pay more than driving on from the same place?

# %%
lab.verdict()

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
# ## Do faster laps earn more?
#
# Each dot is a finished lap. A line that falls to the right favours the faster laps. Laps from
# different stages of training differ in more than speed, so the verdict above is the better test.

# %%
lab.against_lap_time()
