"""Pitwall: what a DeepRacer training run did, and what to do next.

The public names are listed in `__init__.pyi`. Each is imported on first use, so that
`import analysis_helpers` and `pitwall --help` do not wait for matplotlib or boto3.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
