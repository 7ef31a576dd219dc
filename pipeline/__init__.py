"""Where a device is approximate, and by how much. Each command is the function of the same name."""

import lazy_loader

# __init__.pyi lists the public names. Each is imported when it is first used, because a machine
# that only runs a device may lack polars and DuckDB, and because --help should be quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
