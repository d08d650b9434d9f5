from .errors import NoDataError as NoDataError
from .errors import PitwallError as PitwallError
from .run.loading import find_runs as find_runs
from .run.loading import load_run as load_run
from .run.loading import load_runs as load_runs
from .run.model import Run as Run
