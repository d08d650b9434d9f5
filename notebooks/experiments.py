# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Experiments: which settings learn best?
#
# Learning curves across repeats, for Intel Coach, Ray Tune and Stable-Baselines3 runs, and for
# your own loops logged with `ah.SignalLogger`.

# %% [markdown] tags=["interactive"]
# Choose **Run > Run All Cells**, and scroll back up. Then type a folder, an archive or
# `s3://bucket/prefix` in the box below and press Enter. The notebook remembers it until you edit
# `SOURCE`. `"demo"` is a simulated sweep. `IGNORE` lists settings that do not make two trials
# different, such as `["learning_starts"]`. Seeds are always ignored.

# %% tags=["parameters"]
SOURCE = "demo"
IGNORE = None
SIGNAL = None  # The signal to open on, such as "evaluation_return".
X_AXIS = None  # What to draw it against, such as "time".
SMOOTHING = None  # How many values to average. None suits it to the signal.
PROFILE = None  # An AWS profile, such as "minio".
S3_ENDPOINT_URL = None  # Such as "http://localhost:9000" for MinIO.

# %%
import analysis_helpers as ah

source = ah.SourceBox(ah.load_experiments, SOURCE, profile=PROFILE, endpoint_url=S3_ENDPOINT_URL)
source

# %%
choice = ah.TrialChoice(source, ignore=IGNORE, signal=SIGNAL, x=X_AXIS, smoothing=SMOOTHING)
choice

# %% [markdown]
# ## How did each setting learn?
#
# Trials with equal settings are *repeats*, and share a colour. Thin lines are single runs. For
# repeats, the bold line is their *interquartile mean*, the mean without the best and the worst
# quarter, and it stops where the shortest run stops. From three repeats up, a band shows how far
# that line might move with other seeds. With few repeats, it is too narrow.

# %% [markdown] tags=["interactive"]
# Hold Ctrl or Cmd to choose several trials or settings. The tables below follow these controls.

# %%
choice.curves()

# %% [markdown]
# ## What did each trial reach?
#
# Trials are sorted by the best value that they logged for the signal: the highest, or for a loss or
# an error the lowest. *Final* is the last value. Either can be luck, so judge settings by repeats.
# On the right are the settings that differ. Each environment is sorted on its own.

# %%
choice.table()

# %% [markdown]
# ## Is one setting really better?
#
# *Chance* is how often a run of one group ends above a run of the other, over the last tenth of the
# range that all their runs reached. 50% means no difference. The verdict is *higher* only when the
# whole 95% interval lies above 50% and each side has at least four runs. Runs with the same seed
# count as one. Among many pairs of equal groups, about one in twenty gets it by luck.

# %%
choice.chances()

# %% [markdown] tags=["interactive"]
# ## What happened inside an episode?
#
# Coach keeps every step with `dump_in_episode_signals`, and `SignalLogger` with `keep_steps=True`.

# %% tags=["interactive"]
choice.episodes()

# %% [markdown]
# ## Was anything skipped or repaired?

# %%
choice.problems()

# %% [markdown] tags=["interactive"]
# ## Your own question
# `experiments.curves` is a pandas table with a row for each episode or training iteration, and
# `experiments.trials` has one for each trial. Write any pandas or matplotlib in this function and
# run the cell. What it returns, plots or prints follows the source and the signal chosen above.


# %% tags=["interactive"]
def my_question(experiments, signal):
    return experiments.curves.groupby("trial")[signal].describe().head(10)


choice.show(my_question, "signal")
