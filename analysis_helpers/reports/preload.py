"""Imported by the process of which workers are forks, so that no worker imports these again."""

import gc
import sys
from importlib import import_module

gc.disable()  # Importing makes many objects and no garbage.
# jsonschema would spend a second on this optional parser of addresses, which notebooks never use.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
for name in (
    "analysis_helpers.reports.engine",
    "analysis_helpers.reports.front",
    "analysis_helpers.reports.league",
    "analysis_helpers.display.choice",
    "analysis_helpers.topics.advice.widgets",
    "analysis_helpers.topics.episode.widgets",
    "analysis_helpers.topics.evaluation.widgets",
    "IPython.core.completerlib",
    "IPython.core.magics",
    "matplotlib_inline.backend_inline",
    "nbconvert.filters.markdown",
    "pandas.io.formats.style",
    "scipy.special",
):
    import_module(name)
gc.freeze()  # A fork that collected these would have to copy their memory.
gc.set_threshold(50_000)  # A chart makes thousands of objects, and 700 is the default.
gc.enable()
