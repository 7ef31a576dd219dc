import pytest

from ulpmap import backends


@pytest.fixture(
    scope="module", params=["numpy", "pocl", "llvmpipe", "opencl-gpu", "webgpu-gpu", "cuda-gpu"]
)
def session(request, devices):
    """Each device of the contract suite: the three CPU devices, and each backend's GPU."""
    backend, _, on_gpu = request.param.partition("-")
    if not on_gpu:
        return backends.connect("numpy" if backend == "numpy" else request.getfixturevalue(backend))
    gpus = [device for device in devices if device.backend == backend and device.type != "cpu"]
    if not gpus:
        pytest.skip(f"the {backend} backend finds no GPU here, or is not installed")
    return backends.connect(gpus[0].selector)
