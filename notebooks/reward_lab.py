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

# %% [markdown] tags=["interactive"]
# Choose **Run > Run All Cells**, and scroll back up. Then type your own source in the box below and
# press Enter, or set `SOURCE`.
# `ORIGINAL` and `REWARD` name Python files, which are run as your own code. No other file is run.

# %% tags=["parameters"]
SOURCE = "demo"  # Simulated. Replace it with your own.
RUN = None  # A model or job, if the source holds several.
TRACK = None  # A track's name or .npy file. Seldom needed.
ITERATION = None  # The iteration to open on.
EPISODE = None  # The episode to open on. By default the fastest lap.
ORIGINAL = None  # The reward_function.py that the run was trained with. None: the cell below.
REWARD = None  # The reward_function.py to try. None: the cell below.
DISCOUNT = None  # None: the run's own factor, or 0.999 if the source does not give it.
BUCKET = None  # With PREFIX, another way to name a source in S3.
PREFIX = None
PROFILE = None  # An AWS profile, such as "minio".
S3_ENDPOINT_URL = None  # Such as "http://localhost:9000" for MinIO.

# %%
import analysis_helpers as ah

s3 = {"bucket": BUCKET, "prefix": PREFIX, "profile": PROFILE, "endpoint_url": S3_ENDPOINT_URL}
choice = ah.Choice(SOURCE, RUN, track=TRACK, iteration=ITERATION, episode=EPISODE, **s3)
choice

# %% [markdown]
# ## Which two functions?
#
# These two stand in where no file is named. The first pays for staying near the centre line, as
# many first models do. To try an idea, edit the second and run its cell, or save your file, and
# then press **Replay** beside *New file*.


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
# or more. On your own run, name its file here. If it still does not, check that the track above is
# the right one. The comparisons below take the old reward from the logs, and need no original.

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

# %% [markdown]
# ## Did everything load?

# %%
choice.show(ah.problem_list)
