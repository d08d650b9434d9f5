"""Look at a run with other sectors or another discount factor than its own."""

import copy
from dataclasses import replace

from analysis_helpers.run.measures import discount_for
from analysis_helpers.run.run import Run
from analysis_helpers.track.corners import Sectors


def with_options(run: Run, sectors: Sectors | None = None, discount: float | None = None) -> Run:
    """The run, or a copy with these options, so that nothing further down need pass them on.

    The copy is kept, and with it every result for those options.
    """
    if sectors is None and discount is None:
        return run
    memo, key = run.memo, (with_options, repr(sectors), repr(discount))
    if key not in memo:
        twin = copy.copy(run)
        twin.placement = run.placement
        if sectors is not None:
            twin.sectors = copy.deepcopy(sectors)
        if discount is not None:
            factor = {"discount_factor": discount_for(run, discount)}
            twin.settings = replace(
                run.settings, hyperparameters=run.settings.hyperparameters | factor
            )
        memo[key] = twin
    return memo[key]
