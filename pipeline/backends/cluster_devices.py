"""The devices that a cluster's workers have, and the team of workers that has each."""

import copyreg
import logging
import platform
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from .. import backends
from ..catalogue import CATALOGUE, Kernel
from ..exceptions import InputError, SystemFailure, UlpmapError
from ..parallel import Task, child, reach
from ..warehouse import Warehouse
from . import Device, python_function
from .build import DeviceName

if TYPE_CHECKING:
    from ..parallel.cluster import Cluster

log = logging.getLogger(__name__)

Result = TypeVar("Result")

ALL = "all"


class Model(NamedTuple):
    """All that two devices must have in common, to be taken for one."""

    #: Without its place on any one machine.
    device: Device
    #: A CPU device's name hides what picks its routines: the instruction sets and the C library.
    processor: str | None

    @classmethod
    def of(cls, device: Device) -> "Model":
        extensions = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
        processor = " ".join([*extensions, *platform.libc_ver()]) if device.type == "cpu" else None
        return cls(replace(device, index=0, place=0), processor)


@dataclass(frozen=True)
class FleetDevice(Device):
    """A device that some workers have."""

    hosts: tuple[str, ...] = ()
    processor: str | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.backend}, {self.driver}) on {', '.join(self.hosts)}"


@dataclass(frozen=True)
class _Inventory:
    host: str
    models: list[Model]
    crashed: dict[str, str] = field(default_factory=dict)


@dataclass
class Team:
    """The workers that have one device, with those that join later."""

    device: FleetDevice
    _model: Model
    _workers: "Cluster"
    _timeout_s: float
    #: Where the device was at first, and wherever else it has worked since.
    hosts: set[str]

    @property
    def size(self) -> int:
        return len(self._workers.members())

    def do(self, calls: Sequence[Callable[[str], Result]]) -> list[Result]:
        """Each call is a task. It is given the `--device` for its machine, in a process apart."""
        tasks = (Task(partial(_apart, self._model, call, self._timeout_s)) for call in calls)
        replies = list(self._workers.results(tasks))
        self.hosts.update(host for host, _ in replies)
        return [result for _, result in replies]


@dataclass(frozen=True)
class Fleet:
    teams: list[Team]
    #: What became of each backend, or worker, that could not list its devices.
    unlisted: dict[str, str]
    call_off: Callable[[], None]


@contextmanager
def fleet_at(
    address: str, wanted: DeviceName, target: Warehouse, timeout_s: float = child.TIMEOUT_S
) -> Iterator[Fleet]:
    """A team for each distinct device: among `all`, or among each worker's best that is wanted."""
    if not isinstance(wanted, str | None) or python_function.is_named_by(wanted):
        raise InputError("a cluster runs only its workers' own devices, and no Python function")
    question = partial(_inventory, wanted, min(timeout_s, backends.LISTING_TIMEOUT_S))
    with reach(address, target.root) as cluster:
        hosts, unlisted = _gathered(cluster.answers(question), wanted)
        teams = [
            Team(
                FleetDevice(**vars(model.device), hosts=(*sorted(its),), processor=model.processor),
                model, cluster.those(question, partial(_has, model)), timeout_s, its,
            )
            for model, its in sorted(hosts.items(), key=_best_first)
        ]  # fmt: skip
        yield Fleet(teams, unlisted, cluster.call_off)


@contextmanager
def team_at(cluster: str | Team, wanted: DeviceName, target: Warehouse) -> Iterator[Team]:
    """For a function that stores one run."""
    if isinstance(cluster, Team):
        yield cluster
        return
    with fleet_at(cluster, wanted, target) as fleet:
        if fleet.unlisted:
            raise SystemFailure("; ".join(fleet.unlisted.values()))
        if len(fleet.teams) > 1:
            raise InputError(
                f"this function uses one device, and the workers have "
                f"{'; '.join(str(team.device) for team in fleet.teams)}: "
                f"name one, or give the function to `ulpmap.on_all_devices`"
            )
        yield fleet.teams[0]


def is_all(device: object) -> bool:
    return isinstance(device, str) and device.strip().lower() == ALL


def _gathered(
    answers: dict[str, _Inventory | UlpmapError], wanted: str | None
) -> tuple[dict[Model, set[str]], dict[str, str]]:
    """The hosts of each model, and what could not be listed."""
    hosts: dict[Model, set[str]] = {}
    unlisted: dict[str, str] = {}
    lacking: dict[str, UlpmapError] = {}
    for worker, answer in answers.items():
        if isinstance(answer, _Inventory):
            for model in answer.models:
                hosts.setdefault(model, set()).add(answer.host)
            unlisted |= {f"{name} on {answer.host}": why for name, why in answer.crashed.items()}
        elif isinstance(answer, child.Crash) or is_all(wanted):
            unlisted[f"worker {worker}"] = str(answer)
        else:
            lacking[worker] = answer
    for name, failure in unlisted.items():
        log.warning("%s could not list its devices: %s", name, failure)
    if lacking and not hosts:
        worker, reason = next(iter(lacking.items()))
        raise type(reason)(f"no worker has that device. On {worker}: {reason}")
    for worker, reason in lacking.items():
        log.info("worker %s is left out: %s", worker, reason)
    return hosts, unlisted


def _best_first(found: tuple[Model, set[str]]) -> tuple[bool, int, str]:
    device = found[0].device
    backend = [*backends.BACKENDS, device.backend].index(device.backend)
    return device.type == "cpu", backend, repr(found[0])


def _has(model: Model, answer: _Inventory | UlpmapError) -> bool:
    return isinstance(answer, _Inventory) and model in answer.models


# A kernel holds functions that do not pickle. Every worker has the same catalogue.
def _kernel(name: str) -> Kernel:
    return CATALOGUE[name]


copyreg.pickle(Kernel, lambda kernel: (_kernel, (kernel.name,)))


# The rest runs on workers. No driver is loaded into one, so none can crash it or hang it.


def _inventory(wanted: str | None, timeout_s: float) -> _Inventory:
    if is_all(wanted):
        found = backends.survey(timeout_s)
        return _Inventory(socket.gethostname(), list(map(Model.of, found.devices)), found.crashed)
    return _Inventory(socket.gethostname(), [child.call(_best, wanted, timeout_s=timeout_s)])


def _best(wanted: str | None) -> Model:
    return Model.of(backends.connect(wanted).device)


def _apart(model: Model, call: Callable[[str], Result], timeout_s: float) -> tuple[str, Result]:
    from ..parallel.dask_worker import stop_if_called_off

    host = socket.gethostname()
    try:
        return host, child.call(
            _serve, model, call, timeout_s=timeout_s, watcher=lambda *_: stop_if_called_off()
        )
    except child.Crash as crash:
        raise child.Crash(f"on {host}, {crash}") from None


def _serve(model: Model, call: Callable[[str], Result]) -> Result:
    for device in backends.devices_of(model.device.backend):
        if Model.of(device) == model:
            return call(device.selector)
    raise SystemFailure(f"it is no longer listed on {socket.gethostname()} as it was")
