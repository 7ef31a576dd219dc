"""The WebGPU backend: WGSL on Vulkan, Metal or DirectX 12, through wgpu."""

from .discovery import devices as devices
from .session import connect as connect
