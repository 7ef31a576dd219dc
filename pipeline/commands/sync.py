"""`sync`: copy the facts that one warehouse has and another lacks."""

import os

from ..exceptions import InputError
from ..query.run_names import Location
from ..warehouse import Warehouse
from ..warehouse.fact_folders import LocalFolder, fact_folder
from ..warehouse.files import Damage
from ..warehouse.syncing import Synced, copy_missing


def sync(
    source: str | os.PathLike[str],
    target: Location = None,
    *,
    verify: bool = False,
    warehouse: Location = None,
) -> Synced:
    """Copy missing facts between two folders or object-store URLs. Nothing is ever deleted.

    The default `target` is the warehouse.
    A file of the target that has the wrong size is copied again. With `verify`, so is one that has
    the wrong content. If some of the source is damaged, this copies the rest and then raises.
    """
    target = Warehouse.at(warehouse).root if target is None else target
    origin, destination = fact_folder(source), fact_folder(target)
    local = [each.warehouse for each in (origin, destination) if isinstance(each, LocalFolder)]
    if len(local) == 2 and local[0].root.resolve() == local[1].root.resolve():
        raise InputError(f"expected two warehouses; found {origin.name} twice")
    result = copy_missing(origin, destination, verify=verify)
    if damaged := result.damaged:
        raise Damage(
            f"{result.manifests:,} manifest(s) were copied, but {len(damaged):,} could not be:\n"
            + "\n".join(damaged[:10])
        )
    return result
