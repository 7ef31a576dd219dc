"""Build the command line that the report shows beside a bad lane, to run that lane again."""

import shlex

from ..backends import selector_for
from ..lanes import Provenance


def template(run_id: str, provenance: Provenance, is_sweep: bool) -> str:
    """The page fills in `{kernel}` and `{inputs}`.

    If no `--device` can select the run's device, the command only shows the stored outputs.
    """
    selector = selector_for(provenance.backend, provenance.device)
    if selector is None:
        return "ulpmap explain {kernel} {inputs}"
    words = ["--device", selector]
    if provenance.options:
        words.append(f"--options={provenance.options}")
    if provenance.form == "native":
        words.append("--native")
    elif provenance.source:
        words += _user_code_options(provenance.source)
    if (provenance.width or 1) > 1:
        words += ["--width", str(provenance.width)]
        # The other lanes of a vector can affect the result, so the whole run is repeated.
        again = "sweep" if is_sweep else f"run --inputs {run_id}"
        return f"ulpmap {again} --kernel {{kernel}} {shlex.join(words)}"
    return f"ulpmap explain {{kernel}} {{inputs}} {shlex.join(words)}"


def _user_code_options(source: str) -> list[str]:
    first, _, _ = source.partition("\n")
    entry = first.removeprefix("// entry: ")
    return [f"--expr={source}"] if entry == first else ["--source", "FILE", "--entry", entry]
