"""`devices` and `kernels`."""

from .. import backends
from ..backends import Device
from ..catalogue import CATALOGUE, Kernel


def devices() -> list[Device]:
    """Every device on this machine, best first."""
    return backends.list_devices()


def kernels() -> list[Kernel]:
    """The catalogue."""
    return list(CATALOGUE.values())
