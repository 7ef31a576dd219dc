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

#: Also takes a folder that outlasts the runner, for a callable's files.
Builder = Callable[[Bundle, Config, Path], Runner]


def builder(key: Key, device: Device, arrays: str | None) -> Builder:
    """Opens the device, for kernels; or imports the library whose `arrays` callables take."""
    if arrays:
        return partial(CallableRunner, framework(arrays, device), key)
    queue = importlib.import_module(f".{device.backend}", __name__).open_queue(device)
    return lambda bundle, config, folder: KernelRunner(queue, key, bundle, config)


@contextmanager
def blaming() -> Iterator[None]:
    """Whatever a candidate or its driver raises becomes a SystemFailure that says where."""
    try:
        yield
    except UlpmapError:
        raise
    except (Exception, SystemExit) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(last.filename).name}, line {last.lineno}"
        raise SystemFailure(f"{type(error).__name__}: {error} ({where})") from None
