"""Running work elsewhere: on this machine's cores, in a child process, or on a Dask cluster.

Dask is optional, so it is imported only for `--cluster`.
"""

import importlib.util
import re
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from ..exceptions import InputError, SystemFailure, how_to_install
from .tasks import LOCAL as LOCAL
from .tasks import Size as Size
from .tasks import Task as Task
from .tasks import Workers as Workers

if TYPE_CHECKING:
    from .cluster import Cluster

_ADDRESS = re.compile(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[0-9A-Fa-f:.]+\]):(\d{1,5})")


def check_cluster_option(address: str) -> None:
    """Raise at once if the address is malformed or Dask is not installed."""
    match = _ADDRESS.fullmatch(address)
    if not (match and 0 < int(match[1]) < 2**16):
        raise InputError(
            f"expected --cluster to be a Dask scheduler's address, such as tcp://HOST:8786 or "
            f"tls://HOST:8786; found {address!r}"
        )
    if not importlib.util.find_spec("distributed"):
        raise SystemFailure(f"--cluster needs the package distributed: {how_to_install('cluster')}")


def connect_to_cluster(address: str, shared: Path) -> "AbstractContextManager[Cluster]":
    """Connect to a scheduler, and use its workers that have this ulpmap and can see `shared`."""
    check_cluster_option(address)
    from .cluster import connected

    return connected(address, shared)


def workers_at(address: str | None, shared: Path) -> AbstractContextManager[Workers]:
    """The workers of the cluster at `address`, or this machine's cores if that is None."""
    return nullcontext(LOCAL) if address is None else connect_to_cluster(address, shared)
