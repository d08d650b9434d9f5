# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Compare models
#
# Which of your models is better, where on the lap, and what did you change?

# %% [markdown] tags=["interactive"]
# Choose **Run > Run All Cells**, and scroll back up. Then type a folder or bucket that holds
# several models in the box below and press Enter, or set `SOURCE`. Name some in `MODELS`, or choose
# them from the list (hold Ctrl or Cmd for more than one). `LAPS` and `PENALTY` describe the race.

# %% tags=["parameters"]
SOURCE = "demo"  # Simulated. Replace it with a folder of your own models.
MODELS = None  # A list of their names. By default the first six.
TRACK = None  # A track's name or .npy file. Seldom needed.
LAPS = 3  # The race that they are compared in.
PENALTY = 3.0  # Its seconds for each reset.
BUCKET = None  # With PREFIX, another way to name a source in S3.
PREFIX = None
PROFILE = None  # An AWS profile, such as "minio".
S3_ENDPOINT_URL = None  # Such as "http://localhost:9000" for MinIO.

# %%
import analysis_helpers as ah

models = ah.Models(
    SOURCE, MODELS, track=TRACK,
    bucket=BUCKET, prefix=PREFIX, profile=PROFILE, endpoint_url=S3_ENDPOINT_URL,
)  # fmt: skip
models

# %% [markdown]
# ## Does A beat B?
#
# Pace and exits are from the later part of each model's training.
# Figures in brackets are intervals.

# %%
models.show_pair(ah.head_to_head, laps=LAPS, penalty=PENALTY)

# %% [markdown]
# ## What would each score?
#
# Each bar holds 8 of 10 simulated races by the model's advised checkpoint. Where bars overlap,
# either model can win on the day. Only times on the same track can be compared.

# %%
models.show(ah.plot_race_times, laps=LAPS, penalty=PENALTY)

# %% [markdown]
# ## Where on the lap is the gap?
#
# A bar below zero means that A gets through that section sooner. Trust it if its line stays clear
# of zero.

# %%
models.show_pair(ah.plot_section_gaps)

# %% [markdown]
# ## Which learnt more from each step?
#
# Look for the curve that reaches many finished laps, few exits and a low lap time furthest to the
# left. A clone carries on from its parent's checkpoint, if the parent is chosen too.

# %%
models.show(ah.plot_timeline, by="steps")

# %% [markdown]
# ## Which learnt more in each hour?
#
# The same curves by time. More workers put more steps into an hour.

# %%
models.show(ah.plot_timeline, by="hours")

# %% [markdown]
# ## What differs in their settings?
#
# Only what differs is listed, and a blank means that the source does not say. To credit a gap to
# one of these, train each variant several times.

# %%
models.show(ah.differences)
