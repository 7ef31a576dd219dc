"""`pyarrow.compute`, imported when one of its functions is first used.

Importing it takes longer than a GPU takes to sweep a kernel, and a sweep has no need of it.
"""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("__"):  # Tools that inspect every module ask for such names.
        raise AttributeError(name)
    return getattr(import_module("pyarrow.compute"), name)
