"""The error that ended a log, if one did."""

import re
from typing import NamedTuple

from analysis_helpers.common.screen_lines import COLOUR

_SIMULATOR_REPORT = re.compile(rb'\{"simapp_exception"[^\n]*')
_MESSAGE = re.compile(r'"message": ?"((?:[^"\\]|\\.)*)')
_FAULT_CODE = re.compile(r"FAULT_CODE: ([1-9]\d{0,3})")
# SageMaker's words when the training script has died, and the details that newer releases add.
_TRAINER_REPORT = re.compile(rb"Reporting training FAILURE|ExecuteUserScriptError")
_TRAINER_DETAILS = re.compile(r'ExitCode -?\d+|ErrorMessage "[^"\n]+"')
_TRACEBACK = b"Traceback (most recent call last)"
_RAISED = re.compile(
    r"(?<![\w.])[\w.]{0,80}(?:Error|Exception|Interrupt|Exit|[Tt]imeout|NoSuchKey)(?:: .*)?$", re.M
)
# Errors after one of these come from tearing down a job that has already ended.
_SHUTDOWN = re.compile(
    rb"Received termination signal|Received SIGTERM|Reporting training SUCCESS|killing on exit"
    rb"|user interrupted with ctrl-c"
)
# A job drives on without its video, and Python itself passes over an error in a destructor.
_HARMLESS = re.compile(r"Exception ignored|kinesis|video_edit|save_to_mp4", re.IGNORECASE)
_LONGEST_REPORT = 20_000  # Bytes. Some 100 frames of a traceback.


class Failure(NamedTuple):
    name: str  # "fatal" if the platform reported it, and "traceback" if only Python did.
    at: int  # Its place in the text.
    message: str


def find_failure(text: bytes, last_work: int) -> Failure | None:
    """`last_work` is where the log last shows progress. A traceback before it did no harm."""
    if report := _SIMULATOR_REPORT.search(text):
        return Failure("fatal", report.start(), _simulator_message(_from(text, report.start())))
    shutdown = _SHUTDOWN.search(text, last_work)
    end = shutdown.start() if shutdown else len(text)
    if report := _TRAINER_REPORT.search(text, last_work, end):
        # The script's own traceback comes first. The one after the report is only SageMaker's.
        cause = _last_traceback(text[: report.start()], last_work)
        details = _TRAINER_DETAILS.findall(_from(text, report.start()))
        parts = [report[0].decode(), cause.message if cause else "", *dict.fromkeys(details)]
        return Failure("fatal", report.start(), ". ".join(filter(None, parts)))
    return _last_traceback(text[:end], last_work)


def _simulator_message(report: str) -> str:
    line = report.partition("\n")[0]
    message = match[1].replace('\\"', '"') if (match := _MESSAGE.search(line)) else line
    code = _FAULT_CODE.search(report)
    return f"{message} (fault code {code[1]})" if code else message


def _last_traceback(text: bytes, start: int) -> Failure | None:
    end = len(text)
    while (at := text.rfind(_TRACEBACK, start, end)) >= 0:
        body = _from(text, at, end)
        raised = _RAISED.search(body)
        own_lines = _line_before(text, at) + (body[: raised.end()] if raised else body)
        if not _HARMLESS.search(own_lines):
            return Failure("traceback", at, raised[0] if raised else "")
        end = at
    return None


def _from(text: bytes, at: int, end: int | None = None) -> str:
    report = text[at : min(at + _LONGEST_REPORT, end or len(text))]
    return COLOUR.sub("", report.decode(errors="replace")).replace("\r", "")


def _line_before(text: bytes, at: int) -> str:
    earliest = max(at - _LONGEST_REPORT, 0)
    return b"".join(text[earliest:at].rsplit(b"\n", 2)[-2:]).decode(errors="replace")
