"""The options and the output of `ulpmap devices`."""

from typing import Unpack

from . import options as opt
from .options import Format


def command(form: opt.OutputFormat = Format.TABLE, **_: Unpack[opt.Common]) -> None:
    """List this machine's devices, best first."""
    from ..commands.devices import devices
    from .layout import Narrowing
    from .output import print_records

    rows = [(d.backend, d.name, d.type, d.driver, d.api, d.selector) for d in devices()]
    columns = ("backend", "device", "device_type", "driver", "api", "selector")
    print_records(columns, rows, form, Narrowing(below=["driver"], wrapping=["device"]))
