# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What did this training run do, and what next?

# %% [markdown] tags=["interactive"]
# Choose **Run > Run All Cells**, and scroll back up. Then type your own source in the box below and
# press Enter, or set `SOURCE`: a model folder, a folder of models, a downloaded archive, a log or
# `s3://bucket/prefix`. Every chart follows the choice. You can also upload an archive.

# %% tags=["parameters"]
SOURCE = "demo"  # Simulated. Replace it with your own.
RUN = None  # A model or job, if the source holds several.
TRACK = None  # A track's name or .npy file. Seldom needed.
ITERATION = None  # The iteration to open on.
EPISODE = None  # The episode to open on. By default the fastest lap.
SECTORS = None  # In place of corners: a number, or {"hairpin": (20, 44)} by waypoints.
LAPS = 3  # The race that the advice is for.
PENALTY = 3.0  # Its seconds for each reset.
BUCKET = None  # With PREFIX, another way to name a source in S3.
PREFIX = None
PROFILE = None  # An AWS profile, such as "minio".
S3_ENDPOINT_URL = None  # Such as "http://localhost:9000" for MinIO.

# %%
import analysis_helpers as ah

choice = ah.Choice(
    SOURCE, RUN, kind="training", track=TRACK, iteration=ITERATION, episode=EPISODE,
    bucket=BUCKET, prefix=PREFIX, profile=PROFILE, endpoint_url=S3_ENDPOINT_URL,
)  # fmt: skip
choice

# %% [markdown]
# ## What should I know first?
# The most pressing comes first, and ranges in brackets show how sure a figure is. A *pass* is one
# drive through a corner or straight, an *exit* is going off or crashing, and a *flying lap* is one
# begun at speed.

# %%
choice.show(ah.summary, laps=LAPS, penalty=PENALTY)

# %% [markdown]
# ## Is it learning?
# An *episode* is one try at a lap, and an *iteration* is a batch of episodes driven by one version
# of the model. Blue is training, where the car explores. Orange is the simulator's evaluation
# between iterations, where it does not. Look for progress and finished laps to rise, then lap times
# to fall.

# %%
choice.show(ah.plot_training)

# %% [markdown]
# ## Should I continue, stop or clone?
# Staying on the track and pace are judged apart, over the latest iterations, since one often
# improves at the cost of the other. A line that falls is good. The `compare_models` notebook puts
# a chain of clones on one timeline.

# %%
choice.show(ah.answer, topic="trends")

# %% [markdown]
# ## Which checkpoint should I submit?
# A *checkpoint* is the model as saved before an iteration. Each is scored by its expected race
# time, which weighs its pace against its penalties. Lower is better, and those whose bands overlap
# are hard to tell apart.

# %%
choice.show(ah.answer, topic="checkpoint", laps=LAPS, penalty=PENALTY)

# %% [markdown]
# ## What will it score in a race?
# Races are simulated from its recent pace and exits. Each colour is one more penalty.

# %%
choice.show(ah.answer, topic="forecast", laps=LAPS, penalty=PENALTY)

# %% [markdown]
# ## Is the trainer steady?
# Entropy should fall slowly as the model grows sure of itself. Once it levels off low, the car has
# stopped trying new things. Spikes in KL divergence are large changes of policy, which a lower
# learning rate calms.

# %%
choice.show(ah.plot_updates)

# %% [markdown]
# ## Which corner is which?
# Corners (T) and straights (S) are numbered from the start line, and the other charts use these
# names. The small numbers are the waypoints that your reward function sees.

# %%
choice.show(ah.plot_track, sectors=SECTORS)

# %% [markdown]
# ## Where does it lose time?
# The loss is the time between a usual pass of a section and a fast one that also survived. Its
# colours tell whether the usual pass is slower or longer.

# %%
choice.show(ah.answer, topic="time_loss")

# %% [markdown]
# ## How fast could it be?
# This lap is stitched together from the model's own good passes of each section.

# %%
choice.show(ah.answer, topic="best_lap")

# %% [markdown]
# ## Where does it go off?
# Exits are counted per pass, so a corner that few episodes reach is judged as fairly as one that
# all do.

# %%
choice.show(ah.answer, topic="exits")

# %% [markdown]
# Each mark is the end of a failed episode. A cluster outside a corner suggests too much speed or a
# late turn, and one inside it suggests cutting.

# %%
choice.show(ah.plot_exit_points, **choice.filters())

# %% [markdown]
# ## Does my reward pay for speed?
# Quick and slow passes of the same section are compared by what they earned. If the slow ones earn
# more, training will make the car slower.

# %%
choice.show(ah.answer, topic="reward_alignment")

# %% [markdown]
# ## Where does it earn its reward?
# Each cell shows the mean of the steps taken in it. Your reward function draws the car to the
# bright cells: check that they lie on the line you want.

# %%
choice.show(ah.plot_heatmap, value=choice.measures("reward", cells=True), **choice.filters())

# %% [markdown]
# ## Where is it fast?
# This is the speed that the car reached, which lags behind the speed that it asked for. Dark
# patches on a straight are time left unused, unless episodes start there.

# %%
choice.show(ah.plot_heatmap, value=choice.measures("speed", cells=True), **choice.filters())

# %% [markdown]
# ## Does the action space fit?
# A car that is pressed against a limit would often go beyond it if it could. A limit counts as
# *saturated* only when it is clearly used for over half the steps. The `action_breakdown` notebook
# has the detail.

# %%
choice.show(ah.answer, topic="actions")

# %% [markdown]
# ## How do the episodes differ?
# Each dot is an episode, and later ones are darker. In progress against time, the top left is best.
# Dots that stray from the line of steps against time were hit by a stall of the simulator.

# %%
choice.show(ah.plot_episodes, **choice.filters())

# %% [markdown]
# Here are the finished laps alone. They all cover the same distance, so reward that climbs with
# time hints that slow laps are paid more.

# %%
choice.show(ah.plot_episodes, episodes="complete")

# %% [markdown]
# Read these from top to bottom, through the five fifths of the run. Progress should move to the
# right, and lap times to the left.

# %%
choice.show(ah.plot_distributions, episodes=choice.filter())

# %% [markdown]
# ## Does it matter where it starts?
# Progress that dips for a few start points in a row means that trouble lies just after them.

# %%
choice.show(ah.plot_starts, **choice.filters())

# %% [markdown]
# ## Which episodes were best?
# The fastest laps come first, then the episodes that got furthest.

# %%
choice.show(ah.top_episodes, episodes=choice.filter("best"))

# %% [markdown]
# These earned the most. Compare their times with the ones above.

# %%
choice.show(ah.top_episodes, episodes="most rewarded", count=5)

# %% [markdown]
# ## How did one iteration drive?
# Each line is an episode, from its ring to the mark of how it ended. A tight bundle is a settled
# line.

# %%
choice.show(ah.plot_paths, "iteration", value=choice.measures("speed"))

# %% [markdown]
# ## What happened in one episode?
# Grey bands are corners. Steering that swings from side to side costs time, and dips in the reward
# show which waypoints your function objects to.

# %%
ah.inspect_episode(choice)

# %% [markdown] tags=["interactive"]
# ## How does it look in motion?
# A replay runs in real time. The ghost is another episode, started as near as possible to this one.

# %% tags=["interactive"]
ah.pick_replay(choice)

# %% [markdown]
# ## Did the simulator keep up?
# A step should take 67 ms. A long tail means an overloaded machine, on which the car acts late.

# %%
choice.show(ah.plot_step_timing)

# %% [markdown]
# ## How was it set up, and did everything load?

# %%
choice.show(ah.settings_table)

# %%
choice.show(ah.problem_list)
