"""The CUDA backend. CuPy reaches the driver and NVRTC, and does none of the computing."""

from .discovery import devices
from .session import connect

__all__ = ["connect", "devices"]
