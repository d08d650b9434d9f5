"""Read a trace, without the columns that differ from run to run whatever the seed."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from analysis_helpers.common.errors import UnreadableError
from analysis_helpers.experiments.formats.cells import to_numbers
from analysis_helpers.experiments.formats.ray import is_identifier
from analysis_helpers.experiments.formats.ray_files import RAY_NAMES
from analysis_helpers.experiments.formats.tables import CUT_ROW, ragged_note, read_table
from analysis_helpers.experiments.formats.trainers import LAYOUTS

BASELINE_VERSION = 1

# What each trainer adds to every row that it logs. A baseline never has these.
_ROW_CLOCKS = {
    "coach": {"Wall-Clock Time"},
    "monitor": {"t"},
    "sb3": {"time/fps", "time/time_elapsed"},
    "ray": {
        *("date", "timestamp", "time_this_iter_s", "time_total_s", "time_since_restore"),
        *("warmup_time", "experiment_tag"),
    },
}
# Ray's own timings and loads, from 2018 to 2.61. Each may stand in a group, such as `evaluation/`.
# They are named in full, as a user's `lap_time_ms` or `perf/accuracy` is a result.
_RAY_TIMINGS = (
    r"perf/(cpu|ram|gpu|vram)_util_percent\d*",
    r"timers/.+",
    r"(sampler_perf|connector_metrics)/.+_ms",
    r"info/(apply|dispatch|grad|load|replay|sample|update|wait)_time_ms",
    r"info/(timing_breakdown|replay_shard_\d+)/.+_time_ms",
    r"info/(opt_peak|sample|train)_throughput",
    r"num_(env|agent|module)_steps_\w+_(throughput.*|per_second)",
    r"(connector_pipeline|env_reset|env_step|rlmodule_inference)_timer",
    r"(offline_sampling|ray_get_episodes|gpu_loader_\w+|learner_thread_\w+)_timer",
    r"env_runners/(sample|time_between_sampling|env_runner_state_server_pull)",
    r"episode_duration_sec_mean|allreduce_latency",
)
_RAY_TIMING = re.compile(rf"(?!.*custom_metrics/)(.*/)?({'|'.join(_RAY_TIMINGS)})")
_STEP_COLUMNS = ("Total steps", "time/total_timesteps", *RAY_NAMES["step"])


@dataclass
class Trace:
    """The cells that a check compares, as text."""

    cells: pa.Table
    notes: list[str]  # On repairs.
    layout: str | None  # Whose header it has.
    is_raw_log: bool  # It still has the trainer's clock.

    @property
    def is_cut_off(self) -> bool:
        return CUT_ROW in self.notes

    def steps(self) -> np.ndarray:
        """The environment steps taken by the end of each row, or else the rows' numbers."""
        names = self.cells.column_names
        for name in _STEP_COLUMNS:
            if name in names:
                return np.nan_to_num(to_numbers(self.cells[name])[0])
        if "l" in names:  # A monitor's episode lengths.
            return np.nancumsum(to_numbers(self.cells["l"])[0])
        return np.arange(1.0, self.cells.num_rows + 1)


def read_trace(data: bytes) -> Trace:
    table = read_table(data, LAYOUTS)
    marker = re.search(r"pitwall-baseline (\d{1,9})", table.preamble)
    if marker and int(marker[1]) > BASELINE_VERSION:
        raise UnreadableError(f"It is a baseline of format version {marker[1]}. Upgrade Pitwall.")
    if table.ragged:
        raise UnreadableError(ragged_note(table).replace(" and were skipped", ""))
    names = table.cells.column_names
    clocks = _ROW_CLOCKS.get(table.layout or "", _ROW_CLOCKS["coach"]).intersection(names)
    kept = [name for name in names if name not in clocks]
    if table.layout == "ray":
        kept = [name for name in kept if not (is_identifier(name) or _RAY_TIMING.fullmatch(name))]
    if not (kept and table.cells.num_rows):
        raise UnreadableError("It has no rows.")
    return Trace(table.cells.select(kept), table.notes, table.layout, is_raw_log=bool(clocks))
