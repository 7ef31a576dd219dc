"""Finding the devices of a cluster's workers, and running calls on the workers that have one.

A worker opens a device only in a child process, so no driver can crash or hang the worker.
"""

import logging
import platform
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from .. import backends
from ..exceptions import InputError, SystemFailure, UlpmapError
from ..parallel import Task, child, connect_to_cluster
from . import Device, DeviceChoice, Session

if TYPE_CHECKING:
    from ..parallel.cluster import Cluster

log = logging.getLogger(__name__)

Result = TypeVar("Result")


class DeviceIdentity(NamedTuple):
    """What two workers' devices must have in common to be treated as the same device."""

    #: The device, without its index on any one machine.
    device: Device
    #: For a CPU device, the instruction sets and the C library. They choose its math routines.
    processor: str | None

    @classmethod
    def of(cls, device: Device) -> "DeviceIdentity":
        extensions = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
        processor = " ".join([*extensions, *platform.libc_ver()]) if device.type == "cpu" else None
        return cls(replace(device, index=0, place=0), processor)


@dataclass(frozen=True)
class ClusterDevice(Device):
    """A device that some of a cluster's workers have."""

    hosts: tuple[str, ...] = ()
    processor: str | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.backend}, {self.driver}) on {', '.join(self.hosts)}"


@dataclass(frozen=True)
class _WorkerDevices:
    host: str
    identities: list[DeviceIdentity]
    crashed: dict[str, str] = field(default_factory=dict)


class WorkerGroup:
    """The workers that have the same device, including those that join later."""

    def __init__(
        self, identity: DeviceIdentity, hosts: set[str], workers: "Cluster", timeout_s: float
    ) -> None:
        self.device = ClusterDevice(
            **vars(identity.device), hosts=tuple(sorted(hosts)), processor=identity.processor
        )
        #: The hosts that had the device at first, and any that have run a call since.
        self.hosts = hosts
        self.workers = workers
        self._on_device = partial(_call_in_child, identity, timeout_s)

    def run(self, calls: Sequence[Callable[[Session], Result]]) -> list[Result]:
        """Run each call as a task, and pass it a session on its worker's device."""
        replies = list(self.workers.results(Task(partial(self._on_device, c)) for c in calls))
        self.hosts.update(host for host, _ in replies)
        return [result for _, result in replies]


@contextmanager
def worker_groups(
    address: str, wanted: DeviceChoice, shared: Path, timeout_s: float = child.TIMEOUT_S
) -> Iterator[tuple[list[WorkerGroup], dict[str, str]]]:
    """Yield a group for each distinct device, and the error of each listing that failed.

    Unless `wanted` is `all`, each worker offers only its best device that fits `wanted`.
    """
    if not isinstance(wanted, str | None) or (wanted and backends.loads_user_code(wanted)):
        raise InputError("a cluster runs only its workers' own devices, and no Python function")
    if wanted and backends.names_user_code(wanted):
        from .c.description import with_absolute_path  # Every sweep would import that backend.

        wanted = with_absolute_path(wanted)
    question = partial(_list_devices, wanted, min(timeout_s, backends.LISTING_TIMEOUT_S))
    with connect_to_cluster(address, shared) as cluster:
        hosts, unlisted = _hosts_by_device(cluster.ask_all(question), wanted)
        groups = []
        for identity in sorted(hosts, key=_preference):
            workers = replace(cluster, worker_filter=(question, partial(_has_device, identity)))
            groups.append(WorkerGroup(identity, hosts[identity], workers, timeout_s))
        yield groups, unlisted


@contextmanager
def one_worker_group(
    cluster: str | WorkerGroup, wanted: DeviceChoice, shared: Path
) -> Iterator[WorkerGroup]:
    """The group for a function that stores one run, and so needs the workers to have one device."""
    if isinstance(cluster, WorkerGroup):
        yield cluster
        return
    with worker_groups(cluster, wanted, shared) as (groups, unlisted):
        if unlisted:
            raise SystemFailure("; ".join(unlisted.values()))
        if len(groups) > 1:
            raise InputError(
                f"this function uses one device, and the workers have "
                f"{'; '.join(str(group.device) for group in groups)}: "
                f"name one, or give the function to `ulpmap.on_all_devices`"
            )
        yield groups[0]


def _hosts_by_device(
    answers: dict[str, _WorkerDevices | UlpmapError], wanted: str | None
) -> tuple[dict[DeviceIdentity, set[str]], dict[str, str]]:
    hosts: dict[DeviceIdentity, set[str]] = {}
    unlisted: dict[str, str] = {}
    without_device: dict[str, UlpmapError] = {}
    for worker, answer in answers.items():
        if isinstance(answer, _WorkerDevices):
            for identity in answer.identities:
                hosts.setdefault(identity, set()).add(answer.host)
            unlisted |= {f"{name} on {answer.host}": why for name, why in answer.crashed.items()}
        elif isinstance(answer, child.Crash) or backends.is_all(wanted):
            unlisted[f"worker {worker}"] = str(answer)
        else:
            without_device[worker] = answer
    for name, failure in unlisted.items():
        log.warning("%s could not list its devices: %s", name, failure)
    for worker, reason in without_device.items():
        if not hosts:
            raise type(reason)(f"no worker has that device. On {worker}: {reason}")
        log.info("worker %s is left out: %s", worker, reason)
    return hosts, unlisted


def _preference(identity: DeviceIdentity) -> tuple[bool, int, str]:
    device = identity.device
    backend_rank = [*backends.BACKENDS, device.backend].index(device.backend)
    return device.type == "cpu", backend_rank, repr(identity)


def _has_device(identity: DeviceIdentity, answer: _WorkerDevices | UlpmapError) -> bool:
    return isinstance(answer, _WorkerDevices) and identity in answer.identities


# The rest runs on workers.


def _list_devices(wanted: str | None, timeout_s: float) -> _WorkerDevices:
    host = socket.gethostname()
    if backends.is_all(wanted):
        found = backends.survey(timeout_s)
        return _WorkerDevices(host, list(map(DeviceIdentity.of, found.devices)), found.crashed)
    return _WorkerDevices(host, [child.call(_best_device, wanted, timeout_s=timeout_s)])


def _best_device(wanted: str | None) -> DeviceIdentity:
    return DeviceIdentity.of(backends.connect(wanted).device)


def _call_in_child(
    identity: DeviceIdentity, timeout_s: float, call: Callable[[Session], Result]
) -> tuple[str, Result]:
    from ..parallel.dask_worker import raise_if_cancelled

    host = socket.gethostname()
    with child.crash_context(f"on {host}"):
        return host, child.call(
            partial(_call_on, identity, call, timeout_s),
            timeout_s=timeout_s,
            watcher=lambda *_: raise_if_cancelled(),
        )


def _call_on(
    identity: DeviceIdentity, call: Callable[[Session], Result], timeout_s: float
) -> Result:
    if identity.device.backend in backends.USER_CODE_BACKENDS:
        # Its own limit must come before this process's, since only it can name the input that hung.
        session = backends.connect(identity.device.selector, timeout_s=timeout_s / 2)
        if DeviceIdentity.of(session.device) == identity:
            return call(session)
    else:
        for device in backends.devices_of(identity.device.backend):
            if DeviceIdentity.of(device) == identity:
                return call(backends.connect(device.selector))
    raise SystemFailure(f"the device has gone from {socket.gethostname()}, or has changed")
