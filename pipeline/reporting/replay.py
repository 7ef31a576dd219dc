"""The command that runs a lane again."""

import shlex

from ..backends import BACKENDS, python_function
from ..lanes import Provenance


def template(run_id: str, stated: Provenance, is_sweep: bool) -> str:
    """With `{kernel}` and `{inputs}` to fill in. With no such device, it shows what is stored."""
    selector = _selector(stated)
    if selector is None:
        return "ulpmap explain {kernel} {inputs}"
    words = ["--device", selector]
    if stated.options:
        words.append(f"--options={stated.options}")
    if stated.form == "native":
        words.append("--native")
    elif stated.source:
        words += _own_code(stated.source)
    if (stated.width or 1) > 1:
        words += ["--width", str(stated.width)]
        # A lane's neighbours in its vector can matter, so they are run again too.
        again = "sweep" if is_sweep else f"run --inputs {run_id}"
        return f"ulpmap {again} --kernel {{kernel}} {shlex.join(words)}"
    return f"ulpmap explain {{kernel}} {{inputs}} {shlex.join(words)}"


def _selector(stated: Provenance) -> str | None:
    if stated.backend == python_function.BACKEND:
        module, _, name = (stated.device or "").rpartition(".")
        can_be_imported = name.isidentifier() and module != "__main__"
        return f"{python_function.PREFIX}{module}:{name}" if can_be_imported else None
    is_known = stated.backend in BACKENDS and stated.device is not None
    return f"{stated.backend}:{stated.device}" if is_known else None


def _own_code(source: str) -> list[str]:
    first, _, _ = source.partition("\n")
    entry = first.removeprefix("// entry: ")
    return [f"--expr={source}"] if entry == first else ["--source", "FILE", "--entry", entry]
