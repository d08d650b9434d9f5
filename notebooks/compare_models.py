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
# Which of your models is the best, what did each clone change, and did it help?

# %% [markdown] tags=["interactive"]
# Choose **Run > Run All Cells**, and scroll back up. Then type a folder or bucket that holds
# several models in the box below and press Enter, or set `SOURCE`. All its models are ranked,
# or those that you name in `MODELS`. The charts show the ones chosen in the list (hold Ctrl or Cmd
# for more than one). `LAPS` and `PENALTY` describe the race.

# %% tags=["parameters"]
SOURCE = "demo"  # Simulated. Replace it with a folder of your own models.
MODELS = None  # A list of their names. By default all.
TRACK = None  # A track's name or .npy file. Seldom needed.
LAPS = 3  # The race that they are compared in.
PENALTY = None  # Its seconds for each exit. By default the source's, or the simulator's.
BUCKET = None  # With PREFIX, another way to name a source in S3.
PREFIX = None
PROFILE = None  # An AWS profile, such as "minio".
S3_ENDPOINT_URL = None  # Such as "http://localhost:9000" for MinIO.

# %%
import matplotlib.pyplot as plt
import pandas as pd

import analysis_helpers as ah

models = ah.Models(
    SOURCE, MODELS, track=TRACK, laps=LAPS, penalty=PENALTY,
    bucket=BUCKET, prefix=PREFIX, profile=PROFILE, endpoint_url=S3_ENDPOINT_URL,
)  # fmt: skip
models

# %% [markdown]
# ## Which model is the best, and how did it come about?
#
# Models are ranked by their forecast race time, and only against those on the same track.
# Click a line under the tree to see what a clone changed.

# %%
models.show_all(ah.family_tree, laps=LAPS, penalty=PENALTY)

# %% [markdown]
# ## Does A beat B?
#
# A and B start as the best two. Pace and exits are from the later part of each model's training.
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

# %% [markdown]
# ## How steady are their laps?
#
# A narrow box means that the finished laps took much the same time.


# %%
def lap_spread(runs, last):
    laps = [run.episodes.query("complete")["time"].dropna().tail(last) for run in runs]
    plt.boxplot(laps, showfliers=False)
    names = [run.model for run in runs]
    plt.xticks(range(1, len(runs) + 1), names, rotation=15, ha="right", parse_math=False)
    plt.gca().set(title=f"The last {last} finished laps in training", ylabel="Lap time (s)")


models.show(lap_spread, last=[100, 20, 500])

# %% [markdown]
# ## How do their episodes end?
#
# Each row is in percent of that model's last episodes.


# %%
def endings(runs):
    shares = [run.episodes["outcome"].tail(100).value_counts(normalize=True) for run in runs]
    table = 100 * pd.DataFrame(shares, index=[run.model for run in runs]).rename_axis("model")
    return table.loc[:, table.any()].fillna(0).round()


models.show(endings)

# %% [markdown]
# ## Which clones went off less often than their parents?
#
# `ah.family`, `ah.rank_models` and `ah.race_table` give the tables at the top as plain DataFrames.


# %%
def safer_clones(runs):
    clones = ah.family(runs).query("exits_per_lap < exits_per_lap_before")  # Try lap_time.
    return clones[["model", "changes", "exits_per_lap_before", "exits_per_lap"]]


models.show_all(safer_clones)

# %% [markdown] tags=["interactive"]
# ## Your own question
#
# `runs` holds the chosen models. Return a table, or draw with `plt`.


# %% tags=["interactive"]
def my_question(runs):
    return pd.DataFrame([{"model": run.model, "steps": len(run.steps)} for run in runs])


models.show(my_question)
