# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What does this model see?
# A model steers by a grey picture of 160 by 120 pixels, called a *frame*. This notebook shows your
# model some frames, and asks what it would do and why. It reads the model itself, and no logs.

# %% [markdown] tags=["interactive"]
# Choose **Run > Run All Cells**, and scroll back up. Then fill in the two boxes and press Enter, or
# upload. **Source** is a `.pb` file, a model's folder, `s3://bucket/prefix` or the archive for a
# physical car. **Frames** are pictures or a video *from the car's own camera*. The simulator's
# race videos are filmed from behind the car, so they will not do.

# %% tags=["parameters"]
SOURCE = "demo"  # Simulated. Replace it with your own.
FRAMES = "demo"  # Simulated. A picture, a video, or a folder of them.
RUN = None  # A model, if the source holds several.
CHECKPOINT = None  # By default the simulator's best, or else the last.
BUCKET = None  # With PREFIX, another way to name a source in S3.
PREFIX = None
PROFILE = None  # An AWS profile, such as "minio".
S3_ENDPOINT_URL = None  # Such as "http://localhost:9000" for MinIO.

# %%
import matplotlib.pyplot as plt
import pandas as pd

import analysis_helpers as ah

choice = ah.CameraChoice(
    SOURCE, FRAMES, RUN, checkpoint=CHECKPOINT,
    bucket=BUCKET, prefix=PREFIX, profile=PROFILE, endpoint_url=S3_ENDPOINT_URL,
)  # fmt: skip
choice

# %% [markdown]
# ## What would it do here, and why?
# The colours mark the parts of the frame that favour one action, whose bar is orange. (The method
# is Grad-CAM.) They should lie on the track. Colour on walls, lights or people suggests a model
# that steers by its room, and would be lost in another. Trust the area, and not the pixel.

# %%
choice.show_frame(ah.plot_attention)

# %% [markdown]
# ## Would it survive a physical track?
# A real room is darker or brighter than the simulator, and a moving camera blurs. Short bars are
# good. If they are long, train with `DR_ENABLE_DOMAIN_RANDOMIZATION`, which varies the
# light, and compare checkpoints here before you load one onto the car.

# %%
choice.show(ah.plot_sensitivity)

# %% [markdown]
# ## What has training changed?
# Here is the same frame and action at each checkpoint that the source still holds. As a model
# learns, its attention should settle on the track, and its choice grow firmer.

# %%
choice.show_frame(ah.plot_checkpoint_attention)

# %% [markdown]
# Over all the frames, how far is each checkpoint from the chosen one? `changed` is the percentage
# of frames with another action, and `confidence` the mean probability of the likeliest. The shifts
# are in degrees and m/s.

# %%
choice.show(ah.checkpoint_shift)

# %% [markdown]
# ## What does it choose, frame by frame?
# `ah.action_probabilities` is a pandas table with a row per frame. Its columns are the actions'
# probabilities or, for a continuous model, its mean steering and speed.


# %%
def first_frames(model, frames):
    return ah.action_probabilities(model, frames).head(8).round(2)  # Try .describe().


choice.show(first_frames)

# %% [markdown]
# Here is one column, frame by frame. If the frames are a video of a lap, the line should rise and
# fall with the corners. One that leaps at every frame suggests a car that weaves.


# %%
def along_the_frames(model, frames, action):
    table = ah.action_probabilities(model, frames[:300])  # Try frames[300:600].
    table.columns = list(model.actions)
    plt.plot(list(table.max(axis=1) if action is None else table[action]), marker=".")
    title = f"Action: {model.actions.get(action, 'the likeliest')}"
    plt.gca().set(title=title, xlabel="Frame", ylabel="Probability, or mean in ° or m/s")


choice.show(along_the_frames, action=choice.action_box)

# %% [markdown]
# ## Does it need the background?
# Paint over the top of every frame, and see how far the choice moves. A model that
# steers by the track will hardly notice until the paint reaches the road.


# %%
def without_the_top(model, frames, rows):
    frames = frames[:150]
    covered = [pixels.copy() for pixels in frames.pixels]
    for pixels in covered:
        pixels[:rows] = 128  # Try pixels[:, :rows], the left side.
    before, after = (ah.action_probabilities(model, each) for each in (frames, covered))
    change = (after - before.to_numpy()).abs()
    return pd.DataFrame({"mean before": before.mean(), "mean change": change.mean()}).round(2)


choice.show(without_the_top, rows=[30, 45, 60])

# %% [markdown] tags=["interactive"]
# ## Your own question
# This follows the frame and action chosen above. `ah.attention_map` is an array of 120 rows.


# %% tags=["interactive"]
def my_question(model, frame, action):
    attention = ah.attention_map(model, frame, action)
    share = attention[:40].sum() / (attention.sum() or 1)
    return f"The top third of the frame has {share:.0%} of the attention."


choice.show_frame(my_question)
