"""The `c` backend: a shared library's functions, or C source, as a device."""

from .description import selector_for as selector_for
from .session import open_selector as open_selector
