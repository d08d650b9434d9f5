"""Every format that trials are read from.

To add a trainer, write a module that describes it with a `Format`, and list it here.
`sb3_progress.py` is the shortest example.
"""

from analysis_helpers.experiments.formats import coach, coach_screen, ray, sb3_monitor, sb3_progress

# Where two formats could take a file, the earlier one does.
_FORMATS = [
    coach.FORMAT,
    ray.FORMAT,
    sb3_monitor.FORMAT,
    sb3_progress.FORMAT,
    coach_screen.FORMAT,
]

FORMATS = {format.name: format for format in _FORMATS}
LAYOUTS = [format.layout for format in _FORMATS if format.layout]
