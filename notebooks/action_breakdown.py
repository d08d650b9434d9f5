# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Which actions does this model use, and where?

# %% [markdown] tags=["interactive"]
# Run all cells. Then type your own source in the box below, or set it here: a model folder, a
# folder of models, a downloaded archive, a log or `s3://bucket/prefix`. Every chart follows the
# choice. Jupyter drops an upload of over 10 MB unless it is set up for more: drag such an archive
# into the file browser, and type its name.

# %% tags=["parameters"]
SOURCE = "demo"  # Simulated. Replace it with your own.
RUN = None  # A model or job, if the source holds several.
TRACK = None  # A track's name or .npy file. Seldom needed.
ITERATION = None  # Count only this iteration. By default all of them.
EPISODE = None  # Count only this episode.
SECTORS = None  # In place of corners: a number, or {"hairpin": (20, 44)} by waypoints.
BUCKET = None  # With PREFIX, another way to name a source in S3.
PREFIX = None
PROFILE = None  # An AWS profile, such as "minio".
S3_ENDPOINT_URL = None  # Such as "http://localhost:9000" for MinIO.

# %%
import analysis_helpers as ah

choice = ah.Choice(
    SOURCE, RUN, kind=None, track=TRACK, iteration=ITERATION, episode=EPISODE,
    bucket=BUCKET, prefix=PREFIX, profile=PROFILE, endpoint_url=S3_ENDPOINT_URL,
)  # fmt: skip
choice

# %% [markdown]
# ## Which actions does it use?
# An *action* is a steering angle with a speed. A continuous action space is cut into 7 by 4 bins,
# each named by its middle. An *idle* action gets under a fifth of an even share of the steps, late
# in training. In a continuous space the bins on the edges are always large early on, since every
# try beyond an edge lands on it.

# %%
counted = choice.filters(as_given=True)
choice.show(ah.plot_actions, **counted)

# %% [markdown]
# Shares are percentages of the steps, and `early` and `late` are the first and last fifth of
# training. Reward and measured speed are means over the steps that took the action. In an
# evaluation the reward is the simulator's own, and not yours.

# %%
choice.show(ah.action_table, **counted)

# %% [markdown]
# ## What has training changed?
# An untrained model picks at random, so what it has learnt is the move from early to late. A drift
# towards the slowest speed suggests a reward that pays for caution.

# %%
choice.show(ah.plot_action_use)

# %% [markdown]
# An idle action is a place for a more useful one: a clone may change an action's angle and speed,
# but must keep the number of actions.

# %%
choice.show(ah.plot_action_shift)

# %% [markdown]
# ## What does it do in each corner?
# Each row adds up to 100%, with left turns on the left. Dark cells at both ends of a straight's row
# mean that the car zigzags there.

# %%
choice.show(ah.plot_track, sectors=SECTORS)

# %%
choice.show(ah.plot_corner_actions, sectors=SECTORS, **counted)

# %% [markdown]
# ## Where is each action taken?
# Dark means that the car usually takes that action at that place. Hard turns along the borders are
# rescues, and hard turns in the middle of the road are its line.

# %%
choice.show(ah.plot_action_maps, **counted)

# %% [markdown]
# Here is one action in detail, with the waypoints at which it is taken.

# %%
choice.show(ah.plot_action_map, action=choice.actions(), **counted)

# %% [markdown]
# ## How does it steer and how fast does it ask to go?
# These are the means of all the actions taken in each cell. Red on one side of the road and blue on
# the other is a car that steers back towards its line.

# %%
choice.show(ah.plot_heatmap, value="steering", **counted)

# %%
choice.show(ah.plot_heatmap, value="throttle", **counted)

# %% [markdown]
# ## Did everything load?

# %%
choice.show(ah.problem_list)
