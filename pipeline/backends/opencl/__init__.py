"""The OpenCL backend."""

from .discovery import devices as devices
from .session import connect as connect
