# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Trace regression: did my change alter training?
#
# A *trace* is the signal CSV of a seeded run. If a change to the code should not affect learning,
# the new trace must equal the golden one, its *baseline*, in all but the wall-clock columns.

# %% [markdown] tags=["interactive"]
# Choose **Run > Run All Cells**, and scroll back up. Then type where the new traces are under
# *Source*, and the golden ones under *Baseline*: each a CSV file, a folder or `s3://bucket/prefix`.
# `"demo"` is simulated. `TOLERANCES` allows differences by column, as in
# `{"Loss/*": 0.01, "Q/Mean": "1%"}`, and `IGNORE` lists columns to leave out. This notebook changes
# no trace: `pitwall check --update` replaces baselines.

# %% tags=["parameters"]
SOURCE = "demo"
BASELINE = "demo"
TOLERANCES = None
IGNORE = None
PROFILE = None
S3_ENDPOINT_URL = None

# %%
import analysis_helpers as ah

results = ah.SourceBox(
    ah.check_traces, SOURCE, baseline=BASELINE, tolerances=TOLERANCES, ignore=IGNORE,
    profile=PROFILE, endpoint_url=S3_ENDPOINT_URL,
)  # fmt: skip
results

# %% [markdown]
# ## Which traces changed?
#
# Columns, length and values are reported apart, since a new column or a longer run need not mean
# that learning changed. A trace with no baseline fails.

# %%
results.show(ah.trace_summary)

# %% [markdown]
# ## Where does it first diverge?
#
# The columns that differ first point to the cause; later ones usually just follow. A loss that
# moves while episode lengths still agree suggests the update changed. Lengths that move first
# suggest the environment, the exploration or the seed. A difference that starts in the last digits
# and grows suggests arithmetic: another library version, thread count or processor.

# %%
ah.pick_divergence(results)
