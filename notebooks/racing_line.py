# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How fast could this car go round this track?
#
# This notebook measures what the car did in a run, solves the fastest line within those limits,
# and writes an action space and a reward function with which to train for it. The ideal lap is
# that of a model of the car, a point that never slides. It is not a promise.

# %% [markdown] tags=["interactive"]
# Choose **Run > Run All Cells**, and scroll back up. Then type your own source in the box below and
# press Enter, or set `SOURCE`.

# %% tags=["parameters"]
SOURCE = "demo"  # Simulated. Replace it with your own.
RUN = None  # A model or job, if the source holds several.
TRACK = None  # A track's name or .npy file. Seldom needed.
GRIP = None  # m/s². None measures it from the run, as for the next three.
ACCELERATION = None  # m/s²
BRAKING = None  # m/s²
TOP_SPEED = None  # m/s
MARGIN = 0.1  # Metres from the border to the middle of the car.
ACTIONS = 12  # A number, or "continuous".
OUTPUT = None  # A folder in which to write the files without pressing the button.
OVERWRITE = False
BUCKET = None  # With PREFIX, another way to name a source in S3.
PREFIX = None
PROFILE = None  # An AWS profile, such as "minio".
S3_ENDPOINT_URL = None  # Such as "http://localhost:9000" for MinIO.

# %%
import analysis_helpers as ah

s3 = {"bucket": BUCKET, "prefix": PREFIX, "profile": PROFILE, "endpoint_url": S3_ENDPOINT_URL}
choice = ah.Choice(SOURCE, RUN, kind=None, track=TRACK, **s3)
choice

# %% [markdown]
# ## What can the car do?
#
# Each limit is the 99th percentile of the steps after which the car drove on for at least a
# second. A run shows only what it tried: if its actions were slow, raise the top speed and the grip
# below to plan a faster model. A margin of 0.1 m keeps all four wheels on the track.

# %%
limits = {"grip": GRIP, "acceleration": ACCELERATION, "braking": BRAKING, "top_speed": TOP_SPEED}
lab = ah.LineLab(choice, actions=ACTIONS, margin=MARGIN, **limits)
lab.car()

# %% [markdown]
# ## Where should it drive?
#
# The thick line is the fastest within those limits, coloured by speed. The thin one is the run's
# best lap, if it finished one.

# %%
lab.track()

# %% [markdown]
# ## How fast should it be at each place?
#
# Corners are shaded. Where the ideal lap is flat, the top speed is the limit, and where it dips,
# the grip. A training lap starts from rest, so it rises from 0 somewhere.

# %%
lab.speeds()

# %% [markdown]
# ## Where does the best lap lose to the ideal one?
#
# The bars add up to the difference in lap time. The ideal lap has a flying start, so part of a grey
# bar cannot be won back. A bar below 0 means that the lap was faster there than the ideal one.

# %%
lab.gaps()

# %% [markdown]
# ## Which actions does that line need?
#
# Grey dots are the steering and speed that the line asks for. The actions cover them, and two slow
# turns at full lock get the car out of trouble. A clone must keep its parent's number of actions.

# %%
lab.action_space()

# %% [markdown]
# ## How do I train on it?
#
# The button writes `model_metadata.json`, `reward_function.py` and `racing_line.csv`. It replaces
# no file unless you tick Overwrite. Try the reward in the `reward_lab` notebook before you train.

# %%
lab.export(OUTPUT, OVERWRITE)

# %% [markdown]
# ## Did everything load?

# %%
choice.show(ah.problem_list)
