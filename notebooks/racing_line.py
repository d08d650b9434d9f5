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
# This notebook fits a car to a run's steps, solves the fastest line within that car's limits,
# and writes an action space and a reward function with which to train for it. The ideal lap is
# that of a model of the car, which steers at once and makes no mistake. It is not a promise.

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
ACTIONS = "parent"  # As this model's, for a clone. For a new model: 3 to 30, or "continuous".
OUTPUT = None  # A folder in which to write the files without pressing the button.
OVERWRITE = False
PREVIEW = True  # Whether to preview the files once they are written.
BUCKET = None  # With PREFIX, another way to name a source in S3.
PREFIX = None
PROFILE = None  # An AWS profile, such as "minio".
S3_ENDPOINT_URL = None  # Such as "http://localhost:9000" for MinIO.

# %%
import matplotlib.pyplot as plt

import analysis_helpers as ah

s3 = {"bucket": BUCKET, "prefix": PREFIX, "profile": PROFILE, "endpoint_url": S3_ENDPOINT_URL}
choice = ah.Choice(SOURCE, RUN, kind=None, track=TRACK, **s3)
choice

# %% [markdown]
# ## What can the car do?
#
# The limits are those that best explain the logged steps, and the top speed is that of the fastest
# action. A run shows only what it tried: if its actions were slow, raise the top speed below to
# plan a faster model. A margin of 0.1 m keeps all four wheels on the track.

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
lab.show(ah.plot_line_speeds)

# %% [markdown]
# ## Where does the best lap lose to the ideal one?
#
# The bars add up to the difference in lap time. The ideal lap has a flying start, so part of a grey
# bar cannot be won back. A bar below 0 means that the lap was faster there than the ideal one.

# %%
lab.show(ah.plot_ideal_gaps)

# %% [markdown]
# ## Which actions does that line need?
#
# Grey dots are the steering and speed that the line asks for. A fast car understeers, so it needs
# more steering than the bend suggests. A clone knows each action only by its number, so with
# "parent" each moves just a little towards the dots. Two slow, sharp turns get it out of trouble.

# %%
lab.action_space()

# %% [markdown]
# ## How do I train on it?
#
# The button writes `model_metadata.json`, `reward_function.py` and `racing_line.csv`. It replaces
# no file unless you tick Overwrite. A preview then trains a small driver on those files and shows
# its lap beside the ideal one. **That is no forecast of the lap time that training will give.**

# %%
lab.export(OUTPUT, OVERWRITE, PREVIEW)

# %% [markdown]
# ## What does the line ask for along the lap?
#
# From here on the cells are plain pandas and matplotlib, for you to change. `lab.show` hands each
# the line for the sliders above and the run in view. Speed is in m/s and steering in degrees: ±30°
# is a corner at the limit.


# %%
def along_the_line(line, run, column):
    points = line.points.sort_values("distance")
    plt.plot(points["distance"], points[column])
    plt.gca().set(title="The ideal lap", xlabel="Metres from the start line", ylabel=column)


lab.show(along_the_line, column=["steering", "speed"])

# %% [markdown]
# ## Does the model drive at the speeds that the line needs?
#
# If the run's bars lie left of the line's, it has speed to find.


# %%
def speeds_used(line, run):
    speeds = [line.points["speed"], run.steps["speed"].dropna().clip(upper=line.limits.top_speed)]
    plt.hist(speeds, bins=20, density=True, label=["the ideal lap", "this run"])
    plt.gca().set(title="How often each speed is driven", xlabel="Speed (m/s)", ylabel="Density")
    plt.legend()


lab.show(speeds_used)

# %% [markdown]
# ## Which three sections would gain most?
#
# `best` and `ideal` are the seconds that each lap spends there.


# %%
def biggest_gaps(line, run):
    gaps = ah.ideal_gaps(run, line)  # Try sectors=6.
    return gaps[~gaps["standing_start"]].nlargest(3, "gap")[["section", "best", "ideal", "gap"]]


lab.show(biggest_gaps)

# %% [markdown]
# ## Did everything load?

# %%
choice.show(ah.problem_list)

# %% [markdown] tags=["interactive"]
# ## Your own question
#
# Return a table or draw with `plt`. It follows the Source box and the sliders.


# %% tags=["interactive"]
def my_question(line, run):
    return line.points.nsmallest(5, "speed")


lab.show(my_question)
