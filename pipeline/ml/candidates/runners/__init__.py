"""Building a bundle for a device, in this process. Each language is imported only if it is used."""

import importlib
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ....backends import Device
from ....exceptions import SystemFailure, UlpmapError
from ...ops.key import Key
from ..bundle import Bundle, Config
from .callables import CallableRunner
from .contract import Runner
from .frameworks import framework
from .kernels import KernelRunner

#: The path is a folder for a callable's files, which must outlive the runner.
Builder = Callable[[Key, Bundle, Config, Path], Runner]


def builder(device: Device, arrays: str | None) -> Builder:
    """For kernels, open the device. For callables, import the library that `arrays` names."""
    if arrays:
        return partial(CallableRunner, framework(arrays, device))
    queue = importlib.import_module(f".{device.backend}", __name__).DeviceQueue(device)
    return lambda key, bundle, config, folder: KernelRunner(queue, key, bundle, config)


@contextmanager
def as_system_failure() -> Iterator[None]:
    """Turn whatever a candidate or its driver raises into a SystemFailure that gives the line."""
    try:
        yield
    except UlpmapError:
        raise
    except (Exception, SystemExit) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(last.filename).name}, line {last.lineno}"
        raise SystemFailure(f"{type(error).__name__}: {error} ({where})") from None
