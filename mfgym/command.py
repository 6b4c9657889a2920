"""What every `python -m mfgym.*` command does around its own work."""

import os
import sys
import threading
from collections.abc import Callable
from typing import Any

import tyro


def run_command[T](settings: Any, work: Callable[[T], object], defaults: T | None = None) -> None:
    """Parse the arguments into `settings` and do `work`. Bad input gets a line, not a traceback."""
    threading.excepthook = _report_thread
    try:
        work(tyro.cli(settings, default=defaults or tyro.MISSING_NONPROP))
    except (ValueError, OSError, ImportError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.stdout.flush()
        os._exit(130)  # an ordinary exit would wait for the jobs that other threads are running


def _report_thread(failure: threading.ExceptHookArgs) -> None:
    """TensorBoard writes on a thread of its own, which may be the first to meet a full disk."""
    if isinstance(failure.exc_value, OSError):
        print(f"error: {failure.exc_value}", file=sys.stderr)
    else:
        threading.__excepthook__(failure)
