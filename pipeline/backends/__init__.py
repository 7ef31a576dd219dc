"""The registry of backends, and opening the device that a `--device` selector names."""

import functools
import importlib
import importlib.util
import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, cast

from ..exceptions import InputError, SystemFailure, how_to_install
from ..floats import F32, FloatFormat
from ..parallel import child
from .contract import Backend, Device, Session, UserCodeBackend, UserSource, Variant
from .variant_options import ARRAYS

__all__ = ["Device", "Session", "UserSource", "Variant"]

log = logging.getLogger(__name__)

#: A selector as for `--device`, a vectorised function, an open session, or None for the default.
DeviceChoice = str | Callable[..., Any] | Session | None


class UnknownDevice(InputError):
    """The backend works, but has no device of that name."""


@dataclass(frozen=True)
class Registration:
    module: str
    #: The package that an optional backend needs. The extra of the backend's name installs it.
    needs: str | None = None
    #: Whether it keeps the user's code in child processes of its own, and hashes all of that code.
    isolates: bool = False


#: The backends that list devices, in order of preference. Each is imported only when needed.
BACKENDS = {
    "opencl": Registration(".opencl"),
    "cuda": Registration(".cuda", needs="cupy"),
    "webgpu": Registration(".webgpu", needs="wgpu"),
    "numpy": Registration(".numpy_device"),
}
#: The backends that list no devices, because their selectors name the user's own code.
USER_CODE_BACKENDS = {
    "python": Registration(".python_function"),
    "c": Registration(".c", isolates=True),
}

LISTING_TIMEOUT_S = 60.0

_TYPES_BEST_FIRST = ("discrete", "integrated", "accelerator", "cpu")

#: The devices that `opening_early` has begun to open, by selector.
_opening: dict[str | None, Future[Session]] = {}


@dataclass(frozen=True)
class Survey:
    #: Best first, with no duplicates.
    devices: list[Device] = field(default_factory=list)
    #: For each backend that has no device: why not, and what to install.
    absent: dict[str, str] = field(default_factory=dict)
    #: For each backend whose driver crashed or hung: what happened.
    crashed: dict[str, str] = field(default_factory=dict)


def connect(
    wanted: DeviceChoice = None,
    variant: Variant | None = None,
    dtype: FloatFormat = F32,
    timeout_s: float = child.TIMEOUT_S,
) -> Session:
    """Open the best working device that fits `wanted`.

    If no device is named, NumPy is the last resort, unless `variant` is one that NumPy lacks.
    And those that have a type for `dtype` come first, unless the variant computes in float32.
    The time limit applies to each call of a C function.
    """
    variant = variant or Variant()
    if callable(wanted):
        from .python_function import open_function

        return open_function(wanted, variant.arrays)
    if not isinstance(wanted, str | None):
        return wanted
    if is_all(wanted):
        raise InputError("this function uses one device: give it to `ulpmap.on_all_devices`")
    if wanted and names_user_code(wanted):
        name, rest = _split(wanted)
        return _user_code_backend(name).open_selector(rest, variant.arrays, timeout_s)
    early = _opening.pop(wanted, None)
    session = early.result() if early else None
    if wanted is None and dtype != F32 and not variant.via_f32:
        if session is None or not session.device.has_type(dtype):
            session = _first_that_works(_with_type_first(dtype, variant))
        if session.device.backend == "numpy" and session.device.has_type(dtype):
            log.warning(
                "no default device has a type for %s, so the numpy device is used", dtype.name
            )
            return session
    session = session or _open(wanted)
    if wanted is None and session.device.backend == "numpy":
        log.warning("no GPU or OpenCL device can run a kernel, so the numpy device is used")
        if not variant.is_plain:
            raise SystemFailure(
                "the numpy device does not have that variant, and no other default device works. "
                "`ulpmap devices` lists what --device can name."
            )
    return session


@contextmanager
def opening_early(selector: str | None) -> Iterator[None]:
    """Open a device in a thread. The block's first `connect` to it gets the outcome."""
    # Importing in two threads at once would only delay the driver's start.
    with suppress(KeyError, ImportError):
        _backend(_split(selector)[0] if selector else next(iter(BACKENDS)))
    opened = _opening[selector] = Future()

    def open_device() -> None:
        try:
            opened.set_result(_open(selector))
        except BaseException as error:
            opened.set_exception(error)

    # A daemon, so that Ctrl-C can end the process even if the driver hangs.
    thread = threading.Thread(target=open_device, daemon=True)
    thread.start()
    try:
        yield
    except Exception:
        thread.join()  # A process that exits while its driver is starting may crash.
        raise
    finally:
        _opening.pop(selector, None)


def is_all(wanted: DeviceChoice) -> bool:
    return isinstance(wanted, str) and wanted.strip().lower() == "all"


def names_user_code(selector: str) -> bool:
    return _split(selector)[0] in USER_CODE_BACKENDS


def loads_user_code(selector: str) -> bool:
    """Whether opening this selector would load the user's own code into this very process."""
    return names_user_code(selector) and not USER_CODE_BACKENDS[_split(selector)[0]].isolates


def selector_for(
    backend: str | None, device_name: str | None, labels: Iterable[tuple[str, str]] = ()
) -> str | None:
    """A selector that opens a stored run's device again, or None if there is none."""
    if backend is None or device_name is None:
        return None
    if backend in USER_CODE_BACKENDS:
        return _user_code_backend(backend).selector_for(device_name, dict(labels))
    return f"{backend}:{device_name}" if backend in BACKENDS else None


def arrays_for(backend: str | None, api: str | None) -> str | None:
    """The `--arrays` that a stored run was given, which it records as its `api`."""
    return api if backend == "python" and api in ARRAYS else None


def matching(wanted: str) -> list[Device]:
    """The devices that fit `BACKEND`, `BACKEND:NAME` or `BACKEND:#INDEX`, best first."""
    name, part = _split(wanted.lower())
    if name not in BACKENDS:
        raise InputError(
            f"unknown device {wanted!r}: expected all, BACKEND or BACKEND:part of its name, where "
            f"BACKEND is one of {', '.join(BACKENDS)}. `ulpmap devices` lists them. "
            "For your own code, give c:LIBRARY or python:MODULE:FUNCTION."
        )
    devices = _best_first(devices_of(name))
    exact = [d for d in devices if part in (d.name.lower(), d.api, f"#{d.index}")]
    by_name = [d for d in devices if part in d.name.lower()]
    by_driver = [d for d in devices if part in f"{d.platform or ''} {d.driver}".lower().split()]
    if matches := exact or by_name or by_driver:
        return _without_duplicates(matches)
    names = ", ".join(f"#{d.index} {d.name!r} ({d.driver})" for d in devices)
    raise UnknownDevice(f"unknown device {wanted!r}: the {name} devices here are {names}")


def survey(timeout_s: float = LISTING_TIMEOUT_S, only: str | None = None) -> Survey:
    """List the devices of every backend, or `only` one, without loading any driver here."""

    def list_devices_in_child(name: str) -> list[Device]:
        _require_extra(name)  # This check is not worth starting a process for.
        return child.call(devices_of, name, timeout_s=timeout_s)

    names = [only] if only else list(BACKENDS)
    with ThreadPoolExecutor(len(names)) as pool:
        listings = {name: pool.submit(list_devices_in_child, name) for name in names}
    found = Survey()
    for name, listing in listings.items():
        try:
            found.devices.extend(listing.result())
        except child.Crash as crash:
            log.warning("the %s backend could not list its devices: %s", name, crash)
            found.crashed[name] = str(crash)
        except SystemFailure as failure:
            found.absent[name] = str(failure)
    return replace(found, devices=_without_duplicates(_best_first(found.devices)))


def list_devices() -> Iterator[Device]:
    """The devices to try when none is named, best first. Backends are asked only as needed."""
    default_devices = functools.cache(_default_devices)
    for kind in _TYPES_BEST_FIRST:
        for name in BACKENDS:
            yield from (device for device in default_devices(name) if device.type == kind)


def devices_of(name: str) -> list[Device]:
    """One backend's devices, in its own order. Raises SystemFailure, with the reason, if none."""
    _require_extra(name)
    try:
        return _backend(name).devices()
    except ImportError as missing:
        raise SystemFailure(f"the {name} backend cannot be loaded: {missing}") from None


def list_in_child(name: str) -> list[Device]:
    """One backend's devices, best first, without loading its driver here. There may be none."""
    return survey(only=name).devices


def _open(selector: str | None) -> Session:
    return _first_that_works(list_devices() if selector is None else matching(selector))


def _with_type_first(dtype: FloatFormat, variant: Variant) -> Iterator[Device]:
    others = []
    for device in list_devices():
        if device.has_type(dtype) and (device.backend != "numpy" or variant.is_plain):
            yield device
        else:
            others.append(device)
    yield from others


def _first_that_works(devices: Iterable[Device]) -> Session:
    failure = None
    for device in devices:
        if failure:
            log.warning("%s", failure)
        try:
            return _backend(device.backend).connect(device)
        except SystemFailure as reason:
            failure = SystemFailure(f"{device.name} ({device.driver}) cannot be used: {reason}")
    raise failure or SystemFailure("no device was found")


def _default_devices(name: str) -> list[Device]:
    if BACKENDS[name].needs is not None:
        # The user did not ask for this optional backend, so it must not crash or print here.
        # Its CPU devices are emulators, which say little about the machine.
        return [device for device in list_in_child(name) if device.type != "cpu"]
    try:
        return _without_duplicates(devices_of(name))
    except SystemFailure as failure:
        log.warning("%s", failure)
        return []


def _split(selector: str) -> tuple[str, str]:
    name, _, rest = selector.partition(":")
    return name.strip().lower(), rest.strip()


def _best_first(devices: Iterable[Device]) -> list[Device]:
    return sorted(devices, key=lambda device: _TYPES_BEST_FIRST.index(device.type))


def _without_duplicates(devices: Iterable[Device]) -> list[Device]:
    """A driver that is registered twice lists each device twice, with only the index differing."""
    firsts: dict[Device, Device] = {}
    for device in devices:
        firsts.setdefault(replace(device, index=0), device)
    return list(firsts.values())


def _require_extra(name: str) -> None:
    package = BACKENDS[name].needs
    if package and not importlib.util.find_spec(package):
        raise SystemFailure(
            f"the {name} backend needs the package {package}: {how_to_install(name)}"
        )


def _backend(name: str) -> Backend:
    return cast(Backend, importlib.import_module(BACKENDS[name].module, __name__))


def _user_code_backend(name: str) -> UserCodeBackend:
    return cast(UserCodeBackend, importlib.import_module(USER_CODE_BACKENDS[name].module, __name__))
