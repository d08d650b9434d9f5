"""Each time that the car came to a fixed box, and whether it crashed into it."""

import numpy as np
import pandas as pd

from analysis_helpers.run.obstacles import REACH, boxes_of, layouts, nearest_box
from analysis_helpers.run.run import Run
from analysis_helpers.run.sections import require_track, waypoint_at
from analysis_helpers.topics.corners.passes import passes_of
from analysis_helpers.topics.corners.stints import Stints


def box_stretches(run: Run) -> pd.DataFrame:
    """The road within REACH of each box, with the columns that place a section."""
    boxes, track = boxes_of(run), require_track(run)
    start, end = ((boxes["distance"] + side * REACH) % track.length for side in (-1, 1))
    return pd.DataFrame(
        {
            "section": boxes["name"],
            "kind": "box",
            "direction": "",
            "first_waypoint": track.distances.searchsorted(start),
            "last_waypoint": waypoint_at(track, end),
            "start": start,
            "length": 2 * REACH,
        }
    )


def box_passes(run: Run, stints: Stints) -> pd.DataFrame:
    """As `passes_of` for `box_stretches`, but only a crash into that box is its `exit`."""
    stretches = box_stretches(run).set_index("section")
    passes = passes_of(stints, stretches["start"], stretches["length"])
    ends = run.steps.iloc[stints.rows(passes["leave"].round())]
    crashed = passes["exit"].to_numpy() & (ends["status"] == "crashed").to_numpy()
    met, hit = np.zeros((2, len(passes)), bool)
    for layout in layouts(run):  # Workers can have different boxes.
        episodes = run.episodes.iloc[layout.episodes]
        own, boxes = passes["episode"].isin(episodes["episode"]).to_numpy(), boxes_of(run, episodes)
        numbers = stretches.index.get_indexer(boxes["name"])
        met |= own & passes["stretch"].isin(numbers).to_numpy()
        nearest = np.append(numbers, -1)[nearest_box(boxes, ends)]
        hit |= own & crashed & (nearest == passes["stretch"].to_numpy())
    return passes.assign(exit=hit)[met]
