"""Build the command line that the report shows beside a bad lane, to run that lane again."""

import shlex

from ..backends import arrays_for, selector_for
from ..catalogue import Kernel
from ..floats import F32
from ..lanes import Provenance


def template(run_id: str, provenance: Provenance, is_sweep: bool) -> str:
    """The page fills in `{kernel}`, `{inputs}` and `{meaning}`, each in its first place.

    If no `--device` can select the run's device, the command only shows the stored outputs.
    """
    selector = selector_for(provenance.backend, provenance.device, provenance.labels)
    if selector is None:
        return "ulpmap explain {kernel} {inputs}{meaning}"
    words = ["--device", selector]
    if provenance.options:
        words.append(f"--options={provenance.options}")
    if arrays := arrays_for(provenance.backend, provenance.api):
        words += ["--arrays", arrays]
    if provenance.computed_in:
        words.append("--via-f32")
    if provenance.form == "native":
        words.append("--native")
    elif provenance.source:
        words += _user_code_options(provenance.source)
    if (provenance.width or 1) > 1:
        words += ["--width", str(provenance.width)]
        # The other lanes of a vector can affect the result, so the whole run is repeated.
        again = "sweep" if is_sweep else f"run --inputs {run_id}"
        return f"ulpmap {again} --kernel {{kernel}}{{meaning}} {shlex.join(words)}"
    return f"ulpmap explain {{kernel}} {{inputs}}{{meaning}} {shlex.join(words)}"


def meaning_options(kernel: Kernel) -> str:
    """The options that say what a kernel's name means, each after a space."""
    words = ["--dtype", kernel.dtype.name] if kernel.dtype != F32 else []
    if kernel.is_users:
        words += ["--define", f"{kernel.name}={kernel.definition}"]
    return "".join(f" {shlex.quote(word)}" for word in words)


def _user_code_options(source: str) -> list[str]:
    first, _, _ = source.partition("\n")
    entry = first.removeprefix("// entry: ")
    return [f"--expr={source}"] if entry == first else ["--source", "FILE", "--entry", entry]
