"""Boxes as the simulator places them with shapely, and runs that have them in their settings."""

from dataclasses import replace

import numpy as np
from shapely import LineString


def with_settings(run, workers=None, **parameters):
    parameters = {"RACE_TYPE": "OBJECT_AVOIDANCE", **parameters}
    settings = replace(
        run.settings,
        race_type=parameters["RACE_TYPE"],
        parameters=parameters,
        worker_parameters={worker: parameters | own for worker, own in (workers or {}).items()},
    )
    return replace(run, settings=settings)


def shapely_boxes(track, distances, lanes):
    """A Point for each."""
    center = LineString(track.center)
    borders = {1: track.inner, -1: track.outer}
    lines = [LineString((track.center + borders[lane]) / 2) for lane in lanes]
    return [
        line.interpolate(line.project(center.interpolate(distance)))
        for distance, line in zip(distances, lines, strict=True)
    ]


def as_array(points):
    return np.array([[point.x, point.y] for point in points])
