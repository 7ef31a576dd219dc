"""The OpenCL backend."""

from .discovery import devices
from .session import connect

__all__ = ["connect", "devices"]
