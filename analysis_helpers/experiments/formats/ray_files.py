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
from analysis_helpers.common.text import to_utf8
from analysis_helpers.experiments.formats.settings import flatten, plain, valid_text
from analysis_helpers.experiments.formats.tables import Table, read_table

MAX_DICT_CHARACTERS = 200_000

Record = dict[str, Any]

# What each of Tune's own columns looks like, to tell whether a row still fits the header.
_ANCHORS = {
    "done": r"(?i)true|false",
    "training_iteration": r"\d{1,8}(\.0)?",
    "iterations_since_restore": r"\d{1,8}(\.0)?",
    "timestamp": r"\d{10}(\.\d*)?",
    "date": r"\d{4}-\d\d-\d\d_.*",
}


@dataclass
class Results:
    """One file's records. Values from a CSV are still text."""

    records: list[Record] = field(default_factory=list)
    configs: list[tuple[int, Record]] = field(default_factory=list)  # With the row it starts at.
    notes: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)  # Notes on whole rows that were not understood.


def read_json_lines(data: bytes) -> Results:
    """Read result.json."""
    results = Results()
    lines = to_utf8(data).decode(errors="replace").split("\n")
    known, bad = "", []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            # The config is most of each line and seldom changes, so it is parsed once.
            before, same, after = line.partition(known) if known else (line, "", "")
            record = _loads(f'{before}"config": null{after}' if same else line)
            if not isinstance(record, dict):
                raise ValueError("not an object")
            if isinstance(record.get("config"), dict):
                config = record.pop("config")
                known = f'"config": {json.dumps(config)}'
                _add_config(results, plain(config))
            elif same and record.pop("config", "") is not None:
                record = json.loads(line)  # That text belonged to a nested key.
            results.records.append(flatten(record))
        except (ValueError, RecursionError, UnreadableError):
            bad.append(number)
    if bad and bad[-1] == len(lines):
        results.notes.append("The last row is cut off, and was dropped.")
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
    table = read_table(data, verbatim=not from_tune)
    if table.layout != "ray":
        raise UnreadableError(
            "It has no header naming training_iteration. Tune leaves the header out when it resumes"
            " onto an empty file; result.json has the same rows."
        )
    results = Results(notes=table.notes)
    names = table.cells.column_names
    columns = [column.to_pylist() for column in table.cells.columns]
    rows: list[Any] = list(zip(*columns, strict=True))
    if from_tune or table.ragged:
        rows = _aligned(table, rows, results)
    pairs = zip(names, columns, strict=True)
    nested = [name for name, cells in pairs if from_tune and any(c[:1] == "{" for c in cells)]
    seen: dict[str, Any] = {}
    for row in rows:
        record = dict(zip(names, row, strict=False))
        for name in nested:  # Until 0.6.2, nested values were written as Python dicts.
            text = record.get(name, "")
            new = text != seen.get(name, (None,))[0]
            if new:
                seen[name] = text, _python_dict(text)
            if (value := seen[name][1]) is not None:
                del record[name]
                if name != "config":
                    flatten(value, f"{name}/", record)
                elif new:
                    _add_config(results, value)
        results.records.append(record)
    return results


def _aligned(table: Table, whole: list[Any], results: Results) -> list[Any]:
    """The rows, less those cells that a resume may have put under the wrong name."""
    names = table.cells.column_names
    rows, start = [], 0
    for at, row in table.ragged:
        rows += [*whole[start:at], row]
        start = at
    rows += whole[start:]
    anchors = {names.index(name): shape for name, shape in _ANCHORS.items() if name in names}
    since = names.index(name) if (name := "iterations_since_restore") in names else None
    kept: list[Any] = []
    trusted: list[Any] = []
    shuffled, skipped, partial = False, 0, 0
    for row in rows:
        fits = len(row) == len(names)
        resumed = fits and trusted and since is not None and _restarts(row[since], kept[-1][since])
        if resumed:
            shuffled = _looks_shuffled(names, trusted[-50:], row)
            if not shuffled and _RESUMED not in results.notes:
                results.notes.append(_RESUMED)
        if fits and not shuffled:
            kept.append(row)
            trusted.append(row)
        elif len(anchors) > 2 and all(
            at < len(row) and re.fullmatch(shape, row[at]) for at, shape in anchors.items()
        ):
            # Tune writes top-level values first, so those up to its last own column are in place.
            kept.append([c if "/" not in n else "" for n, c in zip(names, row, strict=False)])
            del kept[-1][max(anchors) + 1 :]
            partial += 1
        else:
            skipped += 1
    if skipped or partial:
        results.losses.append(
            f"{skipped + partial:,} rows do not fit the header, as happens after a resume:"
            f" {partial:,} keep their top-level values and {skipped:,} were skipped."
            " result.json has them whole."
        )
    return kept


_RESUMED = "Resumed without a new header. Later rows look in order; only result.json can prove it."


def _restarts(since_restore: str, before: str) -> bool:
    try:
        return float(since_restore) <= float(before)
    except ValueError:
        return since_restore != before


def _looks_shuffled(names: list[str], before: list[Any], row: Any) -> bool:
    misfits = 0
    for at, cell in enumerate(row):
        shapes = {_shape(earlier[at]) for earlier in before} - {""}
        misfits += bool(shapes and _shape(cell) and _shape(cell) not in shapes)
    cells = dict(zip(names, row, strict=True))
    for name in names:
        trio = [cells.get(name[:-4] + end, "") for end in ("min", "mean", "max")]
        if name.endswith(("_reward_mean", "_return_mean")) and set(map(_shape, trio)) == {"float"}:
            low, mean, high = map(float, trio)
            misfits += 2 * (not low - 1e-6 * abs(low) <= mean <= high + 1e-6 * abs(high))
    return misfits > 1


def _shape(cell: str) -> str:
    if cell in ("", "nan", "None"):
        return ""
    if re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", cell):
        return "integer" if cell.lstrip("-").isdecimal() else "float"
    return "list" if cell[0] in "[{" else "flag" if cell in ("True", "False") else "text"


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


def column_text(values: list[Any]) -> list[str]:
    """`cell_text` of each value, but several times faster for plain numbers."""
    if set(map(type, values)) <= {float, int} and "N" not in (text := _dumps(values)):
        return text[1:-1].split(",")
    return list(map(cell_text, values))


def cell_text(value: Any) -> str:
    """A record's value as progress.csv would hold it."""
    if isinstance(value, list):
        return _dumps(value)
    return "" if value is None else valid_text(value) if isinstance(value, str) else str(value)
