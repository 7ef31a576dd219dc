"""The WebGPU backend: WGSL on Vulkan, Metal or DirectX 12, through wgpu."""

from .discovery import devices
from .session import connect

__all__ = ["connect", "devices"]
