"""What every `python -m mfgym.*` command does around its own work."""

import os
import sys
from collections.abc import Callable
from typing import Any

import tyro


def run_command[T](settings: Any, work: Callable[[T], object], defaults: T | None = None) -> None:
    """Parse the arguments into `settings` and do `work`. Bad input gets a line, not a traceback."""
    try:
        work(tyro.cli(settings, default=defaults or tyro.MISSING_NONPROP))
    except (ValueError, OSError, ImportError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.stdout.flush()
        os._exit(130)  # an ordinary exit would wait for the jobs that other threads are running
