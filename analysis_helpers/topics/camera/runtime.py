"""TensorFlow, which is an extra: nothing imports it until a model is to be run."""

import os
from importlib import import_module
from typing import Any

from analysis_helpers.common.errors import NoDataError

INSTALL = (
    "Running a model needs TensorFlow, which Pitwall leaves out for its size (about 1.4 GB). "
    'In Pitwall\'s folder, run `pip install -e ".[camera]"`, or in a notebook '
    "`%pip install tensorflow`. Then restart the kernel."
)


def tensorflow() -> Any:
    """The `tensorflow` module. Raises NoDataError, with what to install, if there is none."""
    # It would log straight to the terminal, and oneDNN announces itself at any level.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    try:
        return import_module("tensorflow")
    except ModuleNotFoundError:
        raise NoDataError(INSTALL) from None
