import pytest

from ulpmap import backends


@pytest.fixture(
    scope="module",
    params=["numpy", "c", "pocl", "llvmpipe", "opencl-gpu", "webgpu-gpu", "cuda-gpu"],
)
def session(request, devices):
    """Each device of the contract suite: the four CPU devices, and each backend's GPU."""
    backend, _, on_gpu = request.param.partition("-")
    if not on_gpu:
        fixture = "libm" if backend == "c" else backend
        return backends.connect("numpy" if backend == "numpy" else request.getfixturevalue(fixture))
    gpus = [device for device in devices if device.backend == backend and device.type != "cpu"]
    if not gpus:
        pytest.skip(f"the {backend} backend finds no GPU here, or is not installed")
    return backends.connect(gpus[0].selector)


@pytest.fixture(scope="module")
def compiling(session):
    """The session that takes a user's code. For a C library, that is the C compiler's."""
    return backends.connect("c") if session.device.backend == "c" else session
