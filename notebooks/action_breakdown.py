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
# Choose **Run > Run All Cells**, and scroll back up. Then type your own source in the box below and
# press Enter: a model folder, a folder of models, a downloaded archive, a log or
# `s3://bucket/prefix`. You can also upload an archive. Every result follows the choice, and the
# notebook remembers it until you edit `SOURCE`.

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
import matplotlib.pyplot as plt
import pandas as pd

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
# `throttle` is the speed asked for, and `speed` the mean speed reached, in m/s. `share` is a
# percentage of the steps, as are `early` and `late` for the first and last fifth of training.
# `reward` is the mean per step: in an evaluation it is the simulator's own, and not yours.


# %%
def actions(run, iteration, episodes):
    table = ah.action_table(run, iteration=iteration, episodes=episodes)
    return table.drop(columns="label")  # Try adding .sort_values("share").


choice.show(actions, **counted)

# %% [markdown]
# ## What has training changed?
# An untrained model picks at random, so what it has learnt is the move from early to late. A drift
# towards the slowest speed suggests a reward that pays for caution.

# %%
choice.show(ah.plot_action_use)

# %% [markdown]
# An idle action is room for a more useful one: in a discrete space, a clone may change an action's
# angle and speed, but must keep the number of actions.

# %%
choice.show(ah.plot_action_shift)

# %% [markdown]
# ## What does it do in each corner?
# Each row adds up to 100%, with left turns on the left. Dark cells at both ends of a straight's row
# mean that the car zigzags there. The map below shows where each row lies.

# %%
choice.show(ah.plot_corner_actions, sectors=SECTORS, **counted)

# %%
choice.show(ah.plot_track, sectors=SECTORS)

# %% [markdown]
# ## Where is each action taken?
# The darker a place, the more often the car takes that action there. Hard turns along the
# borders are rescues, and hard turns in the middle of the road are its line.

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
# ## Look at the data
# `run.steps` is a pandas table with a row for each decision, 15 a second, and `run.episodes` has
# one for each try at a lap. `run.select` keeps the part that the controls name.
# ### What did it choose just before it went off?
# Exits are counted by the speed asked for, in rows, and the steering, in columns. An action that is
# common here, but rare in the first chart, is one that gets it into trouble.


# %%
def before_exits(run, iteration, episodes):
    steps = run.select(iteration=iteration, episodes=episodes).steps
    before = steps[steps["status"].shift(-5) == "off_track"]  # Five steps before. Try 10.
    angle = 5 * (before["steering"] / 5).round().astype(int)
    return pd.crosstab(before["throttle"].round(1), angle).add_suffix("°")


choice.show(before_exits, **counted)

# %% [markdown]
# ### Does it reach the speed that it asks for?
# The car needs time to speed up and to slow down. On the dotted line it has the speed that it asks
# for. The flatter its own line is, the less its choice of speed matters from one step to the next.


# %%
def asked_and_reached(run, iteration, episodes):
    steps = run.select(iteration=iteration, episodes=episodes).steps
    steps = steps.query("status == 'in_progress' and step > 15")  # Try adding "and steering == 0".
    plt.plot(steps.groupby(steps["throttle"].round(1))["speed"].mean(), marker="o")
    plt.gca().set(title="Mean speed reached", xlabel="Asked for (m/s)", ylabel="Reached (m/s)")
    plt.axline((0, 0), slope=1, color="grey", linestyle=":")  # Where the two are equal.
    plt.xlim(left=0)


choice.show(asked_and_reached, **counted)

# %% [markdown]
# ### How sharply does it change its steering?
# A smooth driver has a tall bar at 0. Bars far to the right are swings from lock to lock.


# %%
def steering_changes(run, iteration, episodes):
    steps = run.select(iteration=iteration, episodes=episodes).steps
    change = steps.groupby("episode")["steering"].diff().abs().dropna()  # Try "throttle".
    plt.hist(change, bins=12)
    plt.gca().set(title="Change of steering between steps", xlabel="Degrees", ylabel="Steps")


choice.show(steering_changes, **counted)

# %% [markdown]
# ## Did everything load?

# %%
choice.show(ah.problem_list)

# %% [markdown] tags=["interactive"]
# ## Your own question
# Write any pandas or matplotlib in this function and run the cell. What it returns, plots or prints
# follows the box at the top. `docs/columns.md` explains every column. Which speed is paid best? Try
# `run.steps.groupby("throttle")["reward"].mean()`.


# %% tags=["interactive"]
def my_question(run):
    return run.steps[["episode", "step", "waypoint", "action", "steering", "throttle"]].tail(5)


choice.show(my_question)
