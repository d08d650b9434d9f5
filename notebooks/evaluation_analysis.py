# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How did this model do in its evaluations and races?

# %% [markdown] tags=["interactive"]
# Choose **Run > Run All Cells**, and scroll back up. Then type your own source in the box below and
# press Enter: a model folder, a folder of models, a downloaded archive, a log or
# `s3://bucket/prefix`. You can also upload an archive. Every result follows the choice, and the
# notebook remembers it until you edit `SOURCE`.

# %% tags=["parameters"]
SOURCE = "demo"  # Simulated. Replace it with your own.
RUN = None  # A model or job, if the source holds several.
TRACK = None  # A track's name or .npy file. Seldom needed.
ITERATION = None  # Evaluations have only iteration 0.
EPISODE = None  # The lap to open on, counted from 0. By default the fastest.
LAPS = 3  # The race that the advice is for.
PENALTY = None  # Its seconds for each reset. By default what the source tells.
SECTORS = None  # In place of corners: a number, or {"hairpin": (20, 44)} by waypoints.
BUCKET = None  # With PREFIX, another way to name a source in S3.
PREFIX = None
PROFILE = None  # An AWS profile, such as "minio".
S3_ENDPOINT_URL = None  # Such as "http://localhost:9000" for MinIO.

# %%
import matplotlib.pyplot as plt

import analysis_helpers as ah

choice = ah.Choice(
    SOURCE, RUN, kind="evaluation", track=TRACK, iteration=ITERATION, episode=EPISODE,
    bucket=BUCKET, prefix=PREFIX, profile=PROFILE, endpoint_url=S3_ENDPOINT_URL,
)  # fmt: skip
choice

# %% [markdown]
# ## What should I know first?
# This is about the job named above, while the times and lap maps cover all the model's jobs. A
# *pass* is one drive through a corner or straight, and an *exit* is going off or crashing.

# %%
choice.show(ah.summary, laps=LAPS, penalty=PENALTY, sectors=SECTORS)

# %% [markdown]
# ## What were the times?
# Times are in seconds on the simulator's own clock, with penalties included. A *reset* puts the car
# back on the track after it went off or crashed, and holds it there for the penalty.

# %%
choice.show_all(ah.job_table)

# %%
choice.show_all(ah.plot_lap_times)

# %% [markdown]
# Progress is a percentage of the lap, and speed is the measured mean in m/s.

# %%
choice.show_all(ah.lap_table)

# %% [markdown]
# ## What line did each lap take?
# All the maps share one colour scale. An exit at the same place in several laps is a weakness of
# the model, and one that moves about is more likely luck.

# %%
ah.pick_laps(choice)

# %% [markdown]
# ## Where does it go off?
# Exits are counted per pass. With only a few laps the intervals are wide.

# %%
choice.show(ah.plot_exit_rates, sectors=SECTORS)

# %% [markdown]
# ## Why was one lap faster than another?
# The laps are lined up by distance, and grey bands are corners. Where the gap climbs, B is losing
# time: look straight up to see whether speed or steering differs there. A cliff is a penalty.

# %%
ah.pick_two_laps(choice)

# %% [markdown]
# ## Does it weave on the straights?
# On a straight the steering should stay near zero. Bars over the dashed line mean weaving, which
# costs time, and more on a physical car.

# %%
choice.show(ah.plot_steering)

# %% [markdown]
# ## How fast could it be?
# This lap is stitched together from the job's own good passes.

# %%
choice.show(ah.plot_best_lap, sectors=SECTORS)

# %% [markdown]
# ## What will it score in a race?
# Races are simulated from the job's pace and exits. Each colour is one more penalty.

# %%
choice.show(ah.plot_forecast, laps=LAPS, penalty=PENALTY)

# %% [markdown]
# ## What happened in one lap?
# Measured speed that stays under the commanded speed means that the car never gets to use it.
# Lateral acceleration shows how hard each corner was taken.

# %%
ah.inspect_episode(choice)

# %% [markdown] tags=["interactive"]
# ## How does it look in motion?
# A replay runs in real time, with other laps as ghosts.

# %% tags=["interactive"]
ah.pick_replay(choice)

# %% [markdown]
# ## Look at the data
# The charts all come from two pandas tables. `run.episodes` has a row for each lap of the job.


# %%
def laps(run):
    columns = ["episode", "outcome", "time", "progress", "off_tracks", "crashes", "speed"]
    return run.episodes[columns].sort_values("time").head(10)  # Try sorting by "off_tracks".


choice.show(laps)

# %% [markdown]
# ### What was it doing when it went off?
# `run.steps` has a row for each decision, 15 a second. These are the first ten on which it left the
# track or crashed. `throttle` is the speed that it asked for, and `speed` the one reached, in m/s.


# %%
def exits(run):
    steps = run.steps.query("status in ['off_track', 'crashed']")  # Try "not on_track".
    return steps[["episode", "waypoint", "steering", "throttle", "speed", "status"]].head(10)


choice.show(exits)

# %% [markdown]
# ### Where is it slowest?
# The chosen lap stands against the mean of them all. A dip that both share is a habit of the model,
# and one in this lap alone is a mishap.


# %%
def speed_along_the_lap(run, episode):
    moving = run.steps.query("status == 'in_progress'")
    for name, steps in [("all laps", moving), ("this lap", moving[moving["episode"] == episode])]:
        plt.plot(steps.groupby("waypoint")["speed"].mean(), label=name)  # Try "throttle".
    plt.gca().set(title="Speed along the lap", xlabel="Waypoint", ylabel="Speed (m/s)")
    plt.legend()


choice.show(speed_along_the_lap, "episode")

# %% [markdown]
# ## Did everything load?

# %%
choice.show_all(ah.problem_list)

# %% [markdown] tags=["interactive"]
# ## Your own question
# Write any pandas or matplotlib in this function and run the cell. What it returns, plots or prints
# follows the box at the top. `docs/columns.md` explains every column. How hard does it steer? Try
# `plt.hist(run.steps["steering"])`.


# %% tags=["interactive"]
def my_question(run):
    return run.steps[["steering", "throttle", "speed"]].describe()


choice.show(my_question)
