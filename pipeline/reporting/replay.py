"""The command lines that the report shows. They name files by their absolute paths."""

import shlex
from collections.abc import Iterable

from ..backends import arrays_for, selector_for
from ..backends.contract import ENTRY_COMMENT
from ..lanes import Provenance
from ..warehouse import Run
from .scope import Row, Scope


def command(scope: Scope, words: Iterable[object]) -> str:
    """`ulpmap`, these words, and the options that find the report's runs."""
    names = {scope.only.run_id: scope.only_name} if scope.only else {}
    texts = (names.get(text) or text for text in map(str, words))
    return shlex.join(["ulpmap", *texts, *scope.options])


def of_lanes(scope: Scope, run: Run) -> Row:
    """The options that follow `ulpmap explain KERNEL OPERANDS` to replay one of a run's lanes."""
    words, note = device_options(run.provenance), None
    if (source := run.provenance.source or "").startswith(ENTRY_COMMENT) and words:
        # The warehouse has the source's text, but not its path or the files that it includes.
        entry = source.partition("\n")[0].removeprefix(ENTRY_COMMENT)
        more = shlex.join([*words, "--source", "YOUR_FILE", "--entry", entry])
        words, note = [], f"To run your source again, add {more}"
    elif run.sweep and (run.provenance.width or 1) > 1:
        note = "A sweep does not keep the other lanes of a vector, and they can affect the output."
    elif words and run.provenance.backend == "python":
        note = "Run this in a folder from which Python can import the function."
    options = command(scope, ["--run", run.run_id, *words]).removeprefix("ulpmap ")
    return {"options": options, "note": note}


def device_options(stated: Provenance) -> list[str]:
    """The options that choose a run's device and variant. None can choose some devices."""
    selector = selector_for(stated.backend, stated.device, stated.labels)
    if selector is None:
        return []
    words = ["--device", selector]
    if stated.options:
        words.append(f"--options={stated.options}")
    if arrays := arrays_for(stated.backend, stated.api):
        words += ["--arrays", arrays]
    if stated.computed_in:
        words.append("--via-f32")
    if stated.form == "native":
        words.append("--native")
    elif stated.source and not stated.source.startswith(ENTRY_COMMENT):
        words.append(f"--expr={stated.source}")
    if (stated.width or 1) > 1:
        words += ["--width", str(stated.width)]
    return words
