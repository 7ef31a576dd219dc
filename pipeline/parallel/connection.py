"""The way to a cluster. Dask is optional, so nothing imports it until one is asked for."""

import importlib.util
import re
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from ..exceptions import InputError, SystemFailure, how_to_install
from .local import LOCAL
from .tasks import Workers

if TYPE_CHECKING:
    from .cluster import Cluster

_ADDRESS = re.compile(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[0-9A-Fa-f:.]+\]):(\d{1,5})")


def require_reachable(address: str) -> None:
    """Refuse what no waiting could mend."""
    match = _ADDRESS.fullmatch(address)
    if not (match and 0 < int(match[1]) < 2**16):
        raise InputError(
            f"expected --cluster to be a Dask scheduler's address, such as tcp://HOST:8786 or "
            f"tls://HOST:8786; found {address!r}"
        )
    if not importlib.util.find_spec("distributed"):
        raise SystemFailure(f"--cluster needs the package distributed: {how_to_install('cluster')}")


def reach(address: str, shared: Path) -> "AbstractContextManager[Cluster]":
    """The workers at an address that run this ulpmap, and see the `shared` folder."""
    require_reachable(address)
    from .cluster import connected

    return connected(address, shared)


def workers_at(address: str | None, shared: Path) -> AbstractContextManager[Workers]:
    """With no address, this machine's cores."""
    return nullcontext(LOCAL) if address is None else reach(address, shared)
