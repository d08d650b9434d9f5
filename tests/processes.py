"""Waiting for processes that are not this one's children."""

import time

import psutil

PATIENCE = 60  # Seconds. Only a test that fails waits so long.


def assert_all_end(pids):
    """A zombie has ended too: in a container, nothing may ever come to collect it."""
    deadline = time.monotonic() + PATIENCE
    for pid in pids:
        while _is_alive(pid):
            assert time.monotonic() < deadline, f"process {pid} lives on"
            time.sleep(0.02)


def _is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
