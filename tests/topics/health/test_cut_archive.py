"""An archive that was cut before its traces."""

from dataclasses import replace

import pytest

import analysis_helpers as ah
from analysis_helpers.common.errors import Problem


def test_the_cut_is_named_and_the_job_is_not_blamed(demo):
    tables = {name: getattr(demo, name).iloc[:0] for name in ("steps", "episodes", "metrics")}
    cut = Problem("logs.tar.gz", "The archive is cut or damaged (it ends early).")
    run = replace(demo, **tables, load_problems=[cut])
    assert cut.reason in ah.findings(run).set_index("topic").loc["health", "text"]
    assert "archive is cut" in ah.next_step(run).text
    with pytest.raises(ah.NoDataError, match="archive is cut"):
        ah.plot_heatmap(run)
