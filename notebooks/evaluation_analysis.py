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
# press Enter, or set `SOURCE`: a model folder, a folder of models, a downloaded archive, a log or
# `s3://bucket/prefix`. Every chart follows the choice. You can also upload an archive.

# %% tags=["parameters"]
SOURCE = "demo"  # Simulated. Replace it with your own.
RUN = None  # A model or job, if the source holds several.
TRACK = None  # A track's name or .npy file. Seldom needed.
ITERATION = None  # Evaluations have only iteration 0.
EPISODE = None  # The lap to open on, counted from 0. By default the fastest.
LAPS = 3  # The race that the advice is for.
PENALTY = 3.0  # Its seconds for each reset.
BUCKET = None  # With PREFIX, another way to name a source in S3.
PREFIX = None
PROFILE = None  # An AWS profile, such as "minio".
S3_ENDPOINT_URL = None  # Such as "http://localhost:9000" for MinIO.

# %%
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
choice.show(ah.summary, laps=LAPS, penalty=PENALTY)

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
choice.show_all(ah.plot_laps, value=choice.measures("speed"))

# %% [markdown]
# ## Where does it go off?
# Exits are counted per pass. With only a few laps the intervals are wide.

# %%
choice.show(ah.answer, topic="exits")

# %% [markdown]
# ## Why was one lap faster than another?
# The laps are lined up by distance, and grey bands are corners. Where the gap climbs, B is losing
# time: look straight up to see whether speed or steering differs there. A cliff is a penalty.

# %%
ah.pick_two_laps(choice)

# %% [markdown]
# ## How fast could it be?
# This lap is stitched together from the job's own good passes.

# %%
choice.show(ah.answer, topic="best_lap")

# %% [markdown]
# ## What will it score in a race?
# Races are simulated from the job's pace and exits. Each colour is one more penalty.

# %%
choice.show(ah.answer, topic="forecast", laps=LAPS, penalty=PENALTY)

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
# ## Did everything load?

# %%
choice.show_all(ah.problem_list)
