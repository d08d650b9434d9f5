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
# press Enter: a model folder, a folder of models, a downloaded archive, a log or
# `s3://bucket/prefix`. You can also upload an archive. Every result follows the choice, and the
# notebook remembers it until you edit `SOURCE`.

# %% tags=["parameters"]
SOURCE = "demo"  # Simulated. Replace it with your own.
RUN = None  # A model or job, if the source holds several.
TRACK = None  # A track's name or .npy file. Seldom needed.
ITERATION = None  # The iteration to open on.
EPISODE = None  # The episode to open on. By default the fastest lap.
SECTORS = None  # In place of corners: a number, or {"hairpin": (20, 44)} by waypoints.
LAPS = 3  # The race that the advice is for.
PENALTY = None  # Its seconds for each reset. By default what the source tells.
BUCKET = None  # With PREFIX, another way to name a source in S3.
PREFIX = None
PROFILE = None  # An AWS profile, such as "minio".
S3_ENDPOINT_URL = None  # Such as "http://localhost:9000" for MinIO.

# %%
import matplotlib.pyplot as plt
import pandas as pd

import analysis_helpers as ah

choice = ah.Choice(
    SOURCE, RUN, kind="training", track=TRACK, iteration=ITERATION, episode=EPISODE,
    bucket=BUCKET, prefix=PREFIX, profile=PROFILE, endpoint_url=S3_ENDPOINT_URL,
)  # fmt: skip
choice

# %% [markdown]
# ## What should I do next?
# The decision comes first, then the findings behind it. Ranges in brackets show how sure a figure
# is. A *checkpoint* is the model as saved before an iteration, a *pass* is one drive through a
# corner or straight, an *exit* is going off or crashing, and a *flying lap* is one begun at speed.

# %%
choice.show(ah.summary, laps=LAPS, penalty=PENALTY, sectors=SECTORS)

# %% [markdown] tags=["interactive"]
# To carry it out, this button writes the files and commands for DeepRacer-for-Cloud, and the values
# to enter in DeepRacer on AWS. Start with its `README.md`.

# %% tags=["interactive"]
ah.export_button(choice, laps=LAPS, penalty=PENALTY)

# %% [markdown]
# ## The five views that matter
# ### 1. Is it learning?
# An *episode* is one try at a lap, and an *iteration* is a batch of episodes driven by one version
# of the model. Blue is training, where the car explores. Orange is the simulator's evaluation
# between iterations, where it does not. Look for progress and finished laps to rise, then lap times
# to fall.

# %%
choice.show(ah.plot_training)

# %% [markdown]
# ### 2. Which checkpoint should I race?
# Each is scored by its expected race time, which weighs its pace against its penalties. Lower is
# better, and those whose bands overlap are hard to tell apart.

# %%
choice.show(ah.plot_checkpoints, laps=LAPS, penalty=PENALTY)

# %% [markdown]
# ### 3. Where does it go off?
# Corners (T) and straights (S) are numbered from the start line. Each mark is the end of a failed
# episode. A cluster outside a corner suggests too much speed or a late turn, and one inside it
# suggests cutting.

# %%
choice.show(ah.plot_exit_points, sectors=SECTORS, **choice.filters())

# %% [markdown]
# ### 4. Where does it lose time?
# The loss is the time between a usual pass of a section and a fast one that also survived. Its
# colours tell whether the usual pass is slower or longer.

# %%
choice.show(ah.plot_time_loss, sectors=SECTORS)

# %% [markdown]
# ### 5. Does my reward pay for speed?
# Quick and slow passes of the same section are compared by what they earned. If the slow ones earn
# more, training will make the car slower.

# %%
choice.show(ah.plot_reward_alignment)

# %% [markdown]
# ## Look at the data
# The charts all come from two pandas tables. `run.episodes` has a row for each try at a lap, with
# `time` in seconds and `progress` in percent. These are the last five.


# %%
def last_episodes(run):
    columns = ["episode", "iteration", "outcome", "progress", "time", "steps", "reward"]
    return run.episodes[columns].tail(5)  # Try .nlargest(5, "reward").


choice.show(last_episodes)

# %% [markdown]
# `run.steps` has a row for each decision, 15 a second. `throttle` is the speed that the car asked
# for and `speed` the one that it reached, in m/s. This is how one episode ended.


# %%
def last_steps(run, episode):
    steps = run.steps[run.steps["episode"] == episode]
    columns = ["episode", "step", "waypoint", "steering", "throttle", "speed", "reward", "status"]
    return steps[columns].tail(5)  # Try .head(20), to see it pull away.


choice.show(last_steps, "episode")

# %% [markdown]
# ### Do quicker laps earn more?
# Each dot is a finished lap. They all cover the same distance, so reward that climbs to the right
# hints that slow laps are paid more.


# %%
def reward_by_lap_time(run):
    laps = run.episodes.query("complete")  # Try "progress > 50".
    plt.scatter(laps["time"], laps["reward"], alpha=0.5)
    plt.gca().set(title="Reward against lap time", xlabel="Time (s)", ylabel="Total reward")


choice.show(reward_by_lap_time)

# %% [markdown]
# ### Where has it got faster?
# Where the late line lies above the early one, training has added speed.


# %%
def early_and_late(run, column):
    steps = run.steps[["step", "waypoint", column]].sort_index()  # In driving order.
    moving = steps.query("step > 25")  # By then it has pulled away from its start.
    count = len(moving) // 5  # Try 10, for the first and last tenth.
    for name, part in [("early", moving.head(count)), ("late", moving.tail(count))]:
        plt.plot(part.groupby("waypoint")[column].mean(), label=name)
    unit = {"speed": "m/s", "steering": "degrees", "reward": "per step"}.get(column, "")
    plt.gca().set(title=f"Mean {column} along the lap", xlabel="Waypoint", ylabel=unit)
    plt.legend()


choice.show(early_and_late, column=["speed", "steering", "reward"])

# %% [markdown]
# ### How do episodes end?
# Episodes are counted by their outcome, ten iterations to a row. Laps should take over from exits.


# %%
def outcomes(run):
    stage = run.episodes["iteration"] // 10 * 10  # Try // 5 * 5.
    return pd.crosstab(stage.rename("from iteration"), run.episodes["outcome"])


choice.show(outcomes)

# %% [markdown]
# ## More on learning
# ### Is it still getting safer, or faster?
# The two are judged apart, over the latest iterations, since one often improves at the cost of the
# other. A line that falls is good. The `compare_models` notebook puts clones on one timeline.

# %%
choice.show(ah.plot_trends)

# %% [markdown]
# ### What will it score in a race?
# Races are simulated from its recent pace and exits. Each colour is one more penalty.

# %%
choice.show(ah.plot_forecast, laps=LAPS, penalty=PENALTY)

# %% [markdown]
# ### Is the trainer steady?
# Entropy should fall slowly as the model grows sure of itself. Once it levels off low, the car has
# stopped trying new things. Spikes in KL divergence are large changes of policy, which a lower
# learning rate calms.

# %%
choice.show(ah.plot_updates)

# %% [markdown]
# ### How do the episodes differ?
# Each dot is an episode, and later ones are darker. In progress against time, the top left is best.
# Dots that stray from the line of steps against time were hit by a stall of the simulator, which
# the `run_health` notebook looks into.

# %%
choice.show(ah.plot_episodes, **choice.filters())

# %% [markdown]
# Read these from top to bottom, through the five fifths of the run. Progress should move to the
# right, and lap times to the left.

# %%
choice.show(ah.plot_distributions, episodes=choice.filter())

# %% [markdown]
# ### Does the action space fit?
# A car that is pressed against a limit would often go beyond it if it could. A limit counts as
# *saturated* only when it is clearly used for over half the steps. The `action_breakdown` notebook
# has the detail.

# %%
choice.show(ah.plot_action_limits)

# %% [markdown]
# ## More on the track
# ### Which waypoint is where?
# The small numbers are the waypoints that your reward function sees.

# %%
choice.show(ah.plot_track, sectors=SECTORS)

# %% [markdown]
# ### How does it do on each track?
# A job whose workers drive several tracks has a row for each, and a *Track* control under the
# source. Compare them by exits per 100 m.

# %%
choice.show(ah.track_table)

# %% [markdown]
# ### Which corner is the most dangerous?
# Exits are counted per pass, so a corner that few episodes reach is judged as fairly as one that
# all do. With fixed boxes, each box has its own bar of crashes.

# %%
choice.show(ah.plot_exit_rates, sectors=SECTORS)

# %% [markdown]
# ### Where does it earn its reward?
# Each cell shows the mean of the steps taken in it. Your reward function draws the car to the
# bright cells: check that they lie on the line you want.

# %%
choice.show(ah.plot_heatmap, value=choice.measures("reward", cells=True), **choice.filters())

# %% [markdown]
# ### Where is it fast?
# This is the speed that the car reached, which lags behind the speed that it asked for. Dark
# patches on a straight are time left unused, unless episodes start there.

# %%
choice.show(ah.plot_heatmap, value=choice.measures("speed", cells=True), **choice.filters())

# %% [markdown]
# ### Does it weave on the straights?
# On a straight the steering should stay near zero. Bars over the dashed line mean weaving, which
# costs time, and more on a physical car. Evaluations are used if there are any, since in training
# the car also steers at random to explore.

# %%
choice.show(ah.plot_steering)

# %% [markdown]
# ### How fast could it be?
# This lap is stitched together from the model's own good passes of each section.

# %%
choice.show(ah.plot_best_lap, sectors=SECTORS)

# %% [markdown]
# ### Does it matter where it starts?
# Progress that dips for a few start points in a row means that trouble lies just after them.

# %%
choice.show(ah.plot_starts, **choice.filters())

# %% [markdown]
# ## Single episodes
# ### Which were best?
# The fastest laps come first, then the episodes that got furthest.

# %%
choice.show(ah.top_episodes, episodes=choice.filter("best"))

# %% [markdown]
# ### How did one iteration drive?
# Each line is an episode, from its ring to the mark of how it ended. A tight bundle is a settled
# line.

# %%
choice.show(ah.plot_paths, "iteration", value=choice.measures("speed"))

# %% [markdown]
# ### What happened in one episode?
# Grey bands are corners. Steering that swings from side to side costs time, and dips in the reward
# show which waypoints your function objects to.

# %%
ah.inspect_episode(choice)

# %% [markdown] tags=["interactive"]
# ### How does it look in motion?
# A replay runs in real time. The ghost is another episode, started as near as possible to this one.

# %% tags=["interactive"]
ah.pick_replay(choice)

# %% [markdown]
# ## How was it set up, and did everything load?

# %%
choice.show(ah.settings_table)

# %%
choice.show(ah.problem_list)

# %% [markdown] tags=["interactive"]
# ## Your own question
# Write any pandas or matplotlib in this function and run the cell. What it returns, plots or prints
# follows the box at the top. `docs/columns.md` explains every column. Which worker finishes the
# most laps? Try `run.episodes.groupby("worker")["complete"].mean()`.


# %% tags=["interactive"]
def my_question(run):
    return run.episodes[["progress", "time", "reward"]].describe()


choice.show(my_question)
