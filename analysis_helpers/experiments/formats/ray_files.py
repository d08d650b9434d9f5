"""Ray Tune's result.json and progress.csv, as flat records with nothing left out."""

import ast
import json
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import orjson

from analysis_helpers.common.errors import UnreadableError
from analysis_helpers.common.spreadsheet import require_few_lines
from analysis_helpers.common.text import to_text, to_utf8
from analysis_helpers.experiments.formats.headers import Layout
from analysis_helpers.experiments.formats.ray_resume import Row, align
from analysis_helpers.experiments.formats.settings import flatten, plain, valid_text
from analysis_helpers.experiments.formats.tables import CUT_ROW, Table, read_table

MAX_DICT_CHARACTERS = 200_000  # Python's parser is slow and deep; a real config has 10,000.

Record = dict[str, Any]

_CONFIG = '"config": '
_RETURNS = (
    "episode_reward_mean",
    "env_runners/episode_return_mean",
    "env_runners/episode_reward_mean",
    "sampler_results/episode_reward_mean",
)
# Each standard column's names in successive versions of RLlib.
RAY_NAMES = {
    "step": (
        "timesteps_total",
        "num_env_steps_sampled_lifetime",
        "env_runners/num_env_steps_sampled_lifetime",
    ),
    "episode": ("episodes_total", "env_runners/num_episodes_lifetime", "info/episodes_so_far"),
    "time": ("time_total_s",),
    "episode_return": _RETURNS,
    "evaluation_return": tuple(f"evaluation/{name}" for name in _RETURNS),
    "episode_length": ("episode_len_mean", "env_runners/episode_len_mean"),
}
LAYOUT = Layout(
    "ray",
    # `event_step` marks an archive made from event files.
    [{"training_iteration"}, {"timesteps_total"}, {"event_step"}],
    [
        *(name for names in RAY_NAMES.values() for name in names),
        *("training_iteration", "event_step", "event_time", "iterations_since_restore"),
        *("done", "date", "timestamp", "time_this_iter_s", "time_since_restore"),
        *("hostname", "node_ip", "pid", "experiment_id", "trial_id", "experiment_tag"),
    ],
)


@dataclass
class Results:
    """One file's records. Values from a CSV are still text."""

    records: list[Record] = field(default_factory=list)
    configs: list[tuple[int, Record]] = field(default_factory=list)  # With the row it starts at.
    notes: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)  # Notes on whole rows that were not understood.


def read_json_lines(data: bytes) -> Results:
    """Read result.json."""
    require_few_lines(data)
    results = Results()
    lines = to_text(to_utf8(data)).split("\n")
    known, bad = "", []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            # The config is most of each line and seldom changes, so it is parsed once.
            at = line.find(_CONFIG)
            same = bool(known) and at >= 0 and line.startswith(known, at)
            record = _loads(f"{line[:at]}{_CONFIG}null{line[at + len(known) :]}" if same else line)
            if not isinstance(record, dict):
                raise ValueError("not an object")
            if isinstance(record.get("config"), dict):
                config = record.pop("config")
                known = _CONFIG + json.dumps(config)
                _add_config(results, plain(config))
            elif same and record.pop("config", "") is not None:
                record = json.loads(line)  # That text belonged to a nested key.
            results.records.append(flatten(record))
        except (ValueError, RecursionError, UnreadableError):
            bad.append(number)
    if bad and bad[-1] == len(lines):
        results.notes.append(CUT_ROW)
        bad.pop()
    if bad:
        results.losses.append(f"{len(bad):,} lines are not JSON results, first line {bad[0]}.")
    return results


def _loads(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return json.loads(text)  # Slower, but it takes the bare NaN that Ray writes.


def _dumps(values: list[Any]) -> str:
    with suppress(orjson.JSONEncodeError):
        if b"null" not in (text := orjson.dumps(values)):  # Which NaN would have become.
            return text.decode()
    return json.dumps(values, separators=(",", ":"))


def _add_config(results: Results, config: Record) -> None:
    if not results.configs or repr(results.configs[-1][1]) != repr(config):
        results.configs.append((len(results.records), config))


def read_progress(data: bytes, *, from_tune: bool) -> Results:
    """Read progress.csv. Tune appends to it after a resume without writing a new header."""
    table = read_table(data, [LAYOUT], verbatim=not from_tune)
    if table.layout is None:
        raise UnreadableError(
            "It has no header naming training_iteration. Tune leaves the header out when it resumes"
            " onto an empty file; result.json has the same rows."
        )
    results = Results(notes=table.notes)
    names = table.cells.column_names
    columns = [column.to_pylist() for column in table.cells.columns]
    rows: list[Row] = list(zip(*columns, strict=True))
    if from_tune or table.ragged:
        rows = _aligned(table, rows, results)
    pairs = zip(names, columns, strict=True)
    nested = [name for name, cells in pairs if from_tune and any(c[:1] == "{" for c in cells)]
    last: dict[str, tuple[str, Record | None]] = {}  # A cell like the one above is parsed once.
    for row in rows:
        record: Record = dict(zip(names, row, strict=False))
        for name in nested:  # Until 0.6.2, nested values were written as Python dicts.
            text = record.get(name, "")
            changed = name not in last or text != last[name][0]
            if changed:
                last[name] = text, _python_dict(text)
            if (value := last[name][1]) is not None:
                del record[name]
                if name != "config":
                    flatten(value, f"{name}/", record)
                elif changed:
                    _add_config(results, value)
        results.records.append(record)
    return results


def _aligned(table: Table, whole: list[Row], results: Results) -> list[Row]:
    """The whole and the ragged rows in their order, with notes on what a resume did to them."""
    rows: list[Row] = []
    start = 0
    for at, row in table.ragged:
        rows += [*whole[start:at], row]
        start = at
    aligned = align(table.cells.column_names, rows + whole[start:])
    if aligned.resumed_in_order:
        results.notes.append(
            "Resumed without a new header. Later rows look in order; only result.json can prove it."
        )
    if misfits := aligned.skipped + aligned.partial:
        results.losses.append(
            f"{misfits:,} rows do not fit the header, as happens after a resume:"
            f" {aligned.partial:,} keep their top-level values and {aligned.skipped:,} were"
            " skipped. result.json has them whole."
        )
    return aligned.rows


def _python_dict(text: str) -> Record | None:
    """Parse, but never run, the text of a dict. It may hold `nan`, calls and `<function f>`."""

    def value(node: ast.expr | None) -> Any:
        if isinstance(node, ast.Dict):
            return {str(value(k)): value(v) for k, v in zip(node.keys, node.values, strict=True)}
        if isinstance(node, ast.List | ast.Tuple):
            return [value(item) for item in node.elts]
        try:
            return ast.literal_eval(node or "None")
        except ValueError:
            return ast.unparse(node) if node else None

    if text[:1] != "{" or len(text) > MAX_DICT_CHARACTERS:
        return None
    quoted = re.sub(r"(?<=: )<[^<>]*(<\w+>[^<>]*)*>", lambda match: repr(match[0]), text)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # About the text's escapes, not about our code.
            parsed = value(ast.parse(quoted, mode="eval").body)
        return plain(parsed) if isinstance(parsed, dict) else None
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError, UnreadableError):
        return None


def cell_text(value: Any) -> str:
    """A record's value as progress.csv would hold it."""
    if isinstance(value, list):
        return _dumps(value)
    return "" if value is None else valid_text(value) if isinstance(value, str) else str(value)
