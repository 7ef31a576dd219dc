"""Compiling shaders into compute pipelines."""

from collections.abc import Iterable, Sequence

import wgpu

from ...exceptions import BuildError
from .discovery import ERRORS


def layout_of(
    gpu: wgpu.GPUDevice, is_written: Sequence[bool]
) -> tuple[wgpu.GPUBindGroupLayout, wgpu.GPUPipelineLayout]:
    """One group of storage buffers. User code that needs other bindings fails to compile."""
    kinds = ("storage" if each else "read-only-storage" for each in is_written)
    entries = [
        {"binding": binding, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": kind}}
        for binding, kind in enumerate(kinds)
    ]
    bindings = gpu.create_bind_group_layout(entries=entries)
    return bindings, gpu.create_pipeline_layout(bind_group_layouts=[bindings])


def build_first(
    gpu: wgpu.GPUDevice, layout: wgpu.GPUPipelineLayout, texts: Iterable[str], names: Sequence[str]
) -> tuple[str, list[wgpu.GPUComputePipeline]]:
    """The first text that compiles, and a pipeline for each of these entry points in it."""
    logs = []
    for text in texts:
        try:
            module = gpu.create_shader_module(code=text)
            stages = [{"module": module, "entry_point": name} for name in names]
            return text, [gpu.create_compute_pipeline(layout=layout, compute=s) for s in stages]
        except ERRORS as error:
            logs.append(str(error).strip())
    raise BuildError("\n\n".join(dict.fromkeys(logs)))
