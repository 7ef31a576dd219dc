"""`devices`: list the devices on this machine."""

import logging

from .. import backends
from ..backends import Device

log = logging.getLogger(__name__)


def devices() -> list[Device]:
    """Every device on this machine, best first. A backend that has none says why in a note."""
    found = backends.survey()
    for reason in found.absent.values():
        log.info("%s", reason)
    return found.devices
