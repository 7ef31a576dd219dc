"""The CUDA backend. CuPy is used only to call the driver and NVRTC, and computes nothing."""

from .discovery import devices
from .session import connect

__all__ = ["connect", "devices"]
