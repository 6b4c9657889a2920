"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(name: str) -> Iterator[None]:
    """Around the imports that an optional extra provides, so that a failure names the fix."""
    try:
        yield
    except ModuleNotFoundError as error:
        fix = f"install mfgym with its {name} extra (in a clone, `pip install '.[{name}]'`)"
        raise ModuleNotFoundError(f"{error.name} is not installed; {fix}") from error
    except ImportError as error:
        raise ImportError(f"the {name} extra needs a system library: {error}") from error
