"""The CUDA backend. CuPy is used only to call the driver and NVRTC, and computes nothing."""

from .discovery import devices as devices
from .session import connect as connect
