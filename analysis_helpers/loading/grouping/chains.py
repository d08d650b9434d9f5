"""Chain a model's CSVs and logs into outputs: what one process wrote in one launch."""

import re
from collections import defaultdict
from typing import NamedTuple

from analysis_helpers.loading.grouping.evidence import describing_metrics
from analysis_helpers.loading.grouping.outputs import ProcessOutput
from analysis_helpers.loading.records import Record, TraceSummary

_ROLLED = re.compile(r"\.(\d{1,3})$")  # As in robomaker.log.2


def chain_records(records: list[Record], metrics: list[ProcessOutput]) -> list[ProcessOutput]:
    """The outputs that say most about their job come first, so that the rest can join them."""
    csvs = [record for record in records if record.type == "csv"]
    outputs = [
        *_trace_folders([record for record in csvs if record.clues.in_trace_folder]),
        *_container_logs([record for record in records if record.type == "log"]),
        *_loose_csvs([record for record in csvs if not record.clues.in_trace_folder], metrics),
    ]
    for output in outputs:
        output.worker = output.clues.worker if output.facts.worker is None else output.facts.worker
    return outputs


def _trace_folders(csvs: list[Record]) -> list[ProcessOutput]:
    """A `training-simtrace` or `evaluation-simtrace` folder holds one car's iterations."""
    folders = defaultdict(list)
    for record in sorted(csvs, key=lambda record: record.path):
        folders[record.path.rpartition("/")[0], record.car or 0].append(record)
    return [
        ProcessOutput(sorted(own, key=lambda r: r.clues.iteration or 0)) for own in folders.values()
    ]


def _container_logs(logs: list[Record]) -> list[ProcessOutput]:
    """A container's log may lie in many files, and may hold several launches."""
    containers = defaultdict(list)
    for record in logs:
        file = "" if record.container else _ROLLED.sub("", record.path)
        containers[record.container, file].append(record)
    launches = [
        ProcessOutput(part) for own in containers.values() for part in _launches(_by_age(own))
    ]
    return sorted(launches, key=lambda launch: launch.facts.parameters is None)


def _by_age(logs: list[Record]) -> list[Record]:
    """Oldest first: by their time stamps, or else by the numbers of rolled files."""

    def number(record: Record) -> int:
        return int(rolled[1]) if (rolled := _ROLLED.search(record.path)) else 0

    logs = sorted(logs, key=lambda record: (record.began, -number(record)))
    if all(record.began for record in logs):
        return logs
    logs.sort(key=lambda record: -number(record))  # Most loggers give the oldest the highest.
    episodes = [record.trace.episode[0] for record in logs if record.trace]
    backwards = len({record.path for record in logs}) > 1 and episodes[:1] > episodes[-1:]
    return sorted(logs, key=number) if backwards else logs


def _launches(logs: list[Record]) -> list[list[Record]]:
    """Cut where a car has driven, and then parameters are printed or episode 0 comes again."""
    launches: list[list[Record]] = [[]]
    reached = None  # The last episode of this launch so far.
    for record in logs:
        went_back = reached and record.trace and record.trace.episode[0] == 0
        if reached is not None and (went_back or record.facts.parameters):
            launches.append([])
            reached = None
        launches[-1].append(record)
        reached = record.trace.episode[-1] if record.trace else reached
    return launches


class _Gap(NamedTuple):
    """How badly one CSV follows another. The fields count in this order."""

    episodes_skipped: int
    other_car: bool
    other_name: bool
    other_size: bool
    seconds: float


def _loose_csvs(csvs: list[Record], metrics: list[ProcessOutput]) -> list[ProcessOutput]:
    """Renamed or moved CSVs, each after the one whose episodes and clock it best continues."""
    by_first_episode = defaultdict(list)
    for record in csvs:
        by_first_episode[_trace(record).episode[0]].append(record)
    # Workers' clocks run close together, but each has a metrics file of its own.
    described = {
        r: describing_metrics(ProcessOutput([r]), metrics) for r in csvs if len(metrics) > 1
    }
    chains: list[list[Record]] = []
    for _, waiting in sorted(by_first_episode.items()):
        links = [
            (gap, record, chain, chain[-1])
            for record in waiting
            for chain in chains
            if (gap := _gap(chain[-1], record))
            and len({described.get(chain[-1]), described.get(record)} - {None}) < 2
        ]
        for _, record, chain, end in sorted(links, key=lambda link: link[0]):
            if record in waiting and chain[-1] is end:
                chain.append(record)
                waiting.remove(record)
        chains += [[record] for record in waiting]
    return [ProcessOutput(chain) for chain in chains]


def _gap(before: Record, after: Record) -> _Gap | None:
    """None if `after` cannot follow `before`."""
    a, b = _trace(before), _trace(after)
    skipped, seconds = b.episode[0] - a.episode[-1] - 1, b.start[0] - a.end[-1]
    other_car = before.car != after.car
    if skipped < 0 or seconds < 0 or a.track_length != b.track_length:
        return None
    if before.clues._replace(iteration=None) != after.clues._replace(iteration=None):
        return None
    if (skipped and a.looks_like == "evaluation") or (other_car and before.path == after.path):
        return None
    names = {re.sub(r"\d+-iteration", "", record.path) for record in (before, after)}
    return _Gap(skipped, other_car, len(names) > 1, len(a.episode) != len(b.episode), seconds)


def _trace(csv: Record) -> TraceSummary:
    assert csv.trace  # A CSV with no steps gives no record.
    return csv.trace
