"""Settings for a process that makes reports. It imports this before any library."""

import gc
import sys

gc.set_threshold(50_000)  # A chart makes thousands of objects, and 700 is the default.
# Optional parts of jsonschema and papermill that take over a second to import. They check
# addresses and keep notebooks in S3, which reports never do.
for name in "rfc3987_syntax", "papermill.s3":
    sys.modules.setdefault(name, None)  # type: ignore[arg-type]
