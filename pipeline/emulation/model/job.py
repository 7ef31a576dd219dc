"""One whole model: gather the evidence, find the structure, write the C and check it."""

import logging
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...analysis.completeness import unreadable_lines
from ...backends import Session, Variant
from ...backends.build import build
from ...backends.sweep_protocol import has_table
from ...catalogue import Kernel
from ...exceptions import GateFailure, InputError
from ...floats.text import decimal_text
from ...lanes import Provenance
from ...sweeps.domain import Domain, Ranges
from ...sweeps.job import run_sweep
from ...sweeps.request import Request
from ...sweeps.runners import LocalRunner
from ...warehouse import Run, Warehouse
from ...wording import plural
from . import compiled
from .compiled import Block
from .evidence import DeviceEvidence, Evidence, Observed, RunEvidence, merged
from .header import Coverage, header
from .inference import Inference
from .reductions import family_of
from .rules import Unknown
from .structure import Structure, range_text

log = logging.getLogger(__name__)

DEFAULT_MOST_BYTES = 8_000_000
#: A device's own code is quoted in the header, up to this many characters.
_LONGEST_QUOTED_CODE = 200


@dataclass(frozen=True)
class Model:
    """A model that has been compiled, and has passed its check."""

    kernel: str
    #: The name of the C function.
    function: str
    #: The whole C file.
    source: str
    #: Where the lanes came from, in words.
    origins: tuple[str, ...]
    #: What was found, in sentences.
    findings: tuple[str, ...]
    #: What was checked, in sentences.
    checks: tuple[str, ...]
    #: The bytes of its tables, corrections and exceptions.
    data_bytes: int
    #: How many of its tables' entries need a correction, and how many inputs break the rules.
    corrections: int
    exceptions: int
    #: On how many inputs it equals the device, and how many were never seen.
    checked_inputs: int
    unseen_inputs: int


def model_of_runs(runs: Mapping[str, Run], kernel: Kernel, most_bytes: int) -> Model:
    """The keys describe the runs. The checksums of any sweeps among them check the model too."""
    sweeps = [run for run in runs.values() if run.sweep and has_table(kernel)]
    blocks = [block for sweep in sweeps for block in compiled.stored_blocks(sweep, kernel.name)]
    with tempfile.TemporaryDirectory(prefix="ulpmap-") as folder:
        batches = (lanes for run in runs.values() for lanes in run.batches())
        evidence = RunEvidence(kernel, batches, Path(folder))
        _require_dense(evidence)
        inference = Inference(evidence, most_bytes)
        inference.read_whole(evidence.counts)
        structure = inference.structure()

        ranges = merged([*evidence.stretches, *(block.inputs for block in blocks)])
        scattered = sum(len(_outside(ranges, evidence.lanes(b))) for b in evidence.counts)
        wrong_guesses = _wrong_guesses(structure, ranges)
        doubts = [*wrong_guesses, *_damage_of(runs)]
        method = "compiled and compared lane by lane" + " and by a sweep's checksums" * bool(blocks)
        origins = [line for text, run in runs.items() for line in (text, *_code_of(run.provenance))]
        model = _written(structure, origins, Coverage(kernel, ranges, scattered, method, doubts))
        program = compiled.compile_model(model.source, model.function)
        for binade in evidence.counts:
            if missed := compiled.missed_lanes(program, evidence.lanes(binade)):
                raise GateFailure(
                    f"the compiled model does not give the run's output for "
                    f"{kernel.operand_dtype.shown(int(missed.inputs[0]))}, so it is not written. "
                    "This is a fault of ulpmap or of the C compiler."
                )
    if differing := compiled.differing_blocks(program, blocks):
        raise GateFailure(
            f"the model differs from the sweep in {plural(len(differing), 'block')}, so it is not "
            f"written. The first is {range_text(kernel, differing[0])}. Capture "
            f"{_every(kernel, differing[0])}, and give that run too."
        )
    _warn_of_gaps(structure, model)
    for doubt in wrong_guesses:
        log.warning("%s", doubt)
    return model


def model_of_device(
    session: Session,
    variant: Variant,
    kernel: Kernel,
    within: Ranges,
    most_bytes: int,
    target: Warehouse,
) -> Model:
    """The device is asked for samples, then for whole binades where those show no simple rule."""
    ranges = merged(range(side.low, side.high + 1) for side in Domain.of(kernel, within).sides[0])
    if not ranges:
        raise InputError(f"the range {within[0]} holds no {kernel.operand_dtype.name}")
    built = build(session, [kernel], variant)
    evidence = DeviceEvidence(kernel, built.programs[kernel], ranges)
    if not evidence.dense:
        raise InputError(
            f"expected a --range that holds at least 1/64 of a binade; found {within[0]}, which "
            f"holds {plural(sum(map(len, ranges)), 'input')}"
        )
    inference = Inference(evidence, most_bytes)
    inference.read_samples()

    provenance, blocks = built.provenance(), []
    origins = [str(provenance), *_code_of(provenance)]
    # A device that judges its own sweeps gives its checksums without sending back any outputs.
    if has_table(kernel) and session.device.backend != "c" and session.needs_tables:
        request = Request.of([kernel], variant, within, "adjacent", None, 0)
        sweep = run_sweep(LocalRunner(request, session), None, target, named=True).run
        origins.append(f"Its checksums are those of sweep {sweep.run_id}.")
        blocks = compiled.stored_blocks(sweep, kernel.name)
    # A sweep leaves out the inputs that have no reference, and a model needs them too.
    lacking = {*compiled.in_blocks(ranges)} - {block.inputs for block in blocks}
    in_order = sorted(lacking, key=lambda inputs: inputs.start)
    blocks += compiled.swept(built.programs[kernel], in_order, "sweeping the device")
    method = f"compiled and compared by the checksums of {plural(len(blocks), 'block')}"
    return _checked(inference, origins, Coverage(kernel, ranges, 0, method), blocks)


def _checked(
    inference: Inference, origins: Sequence[str], coverage: Coverage, blocks: Sequence[Block]
) -> Model:
    """A sample can miss an exception. The binades whose checksums show one are then read whole."""
    kernel = coverage.kernel
    shift = kernel.operand_dtype.fraction_width
    for is_last_try in (False, True):
        model = _written(inference.structure(), origins, coverage)
        program = compiled.compile_model(model.source, model.function)
        if not (differing := compiled.differing_blocks(program, blocks)):
            return model
        if not is_last_try:
            binades = (range(each[0] >> shift, (each[-1] >> shift) + 1) for each in differing)
            inference.read_whole({binade for some in binades for binade in some})
    raise GateFailure(
        f"the model differs from the device in {plural(len(differing), 'block')} whose lanes it "
        f"was made from, so it is not written. The first is {range_text(kernel, differing[0])}. "
        "The device's output may depend on more than its input: capture "
        f"{_every(kernel, differing[0])} twice, and `diff` the runs."
    )


def _written(structure: Structure, origins: Sequence[str], coverage: Coverage) -> Model:
    return Model(
        kernel=structure.kernel.name,
        function=structure.function,
        source=f"{header(structure, origins, coverage)}\n\n{structure.code()}",
        origins=tuple(origins),
        findings=tuple(structure.findings()),
        checks=tuple(coverage.paragraphs()),
        data_bytes=structure.size,
        corrections=sum(table.corrected for table in structure.tables),
        exceptions=len(structure.exceptions),
        checked_inputs=coverage.checked,
        unseen_inputs=coverage.unseen,
    )


def _require_dense(evidence: Evidence) -> None:
    if evidence.dense:
        return
    kernel, size = evidence.kernel, len(evidence.inputs_of(0))
    family = family_of(kernel)
    inputs = f"--every {family.needed_range if family else 'LO:HI'}"
    if kernel.operand_dtype.width < 32:
        inputs = f"--dtype {kernel.dtype.name}"
    raise InputError(
        f"expected every input of some range of {kernel.name}; found a sparse sample of "
        f"{plural(sum(evidence.counts.values()), 'input')}, with at most "
        f"{max(evidence.counts.values(), default=0):,} of the {size:,} in any binade. Capture "
        f"whole binades, with `ulpmap capture --kernel {kernel.name} {inputs}` or a probe's dump "
        "of that range, or give --device."
    )


def _warn_of_gaps(structure: Structure, model: Model) -> None:
    kernel = structure.kernel
    if any(isinstance(span.rule, Unknown) for span in structure.spans):
        is_complete = structure.reduction and structure.reduction.is_complete
        family = None if is_complete else family_of(kernel)
        hint = f" A capture of --every {family.needed_range} may give them all." if family else ""
        log.warning(
            "some binades of %s are not modelled at all: the header of the C lists them.%s",
            model.kernel,
            hint,
        )


def _wrong_guesses(structure: Structure, ranges: Sequence[range]) -> list[str]:
    """A sampled lane that breaks its rule shows that the rule is no guide to the lanes near it."""
    kernel, lanes = structure.kernel, _outside(ranges, structure.exceptions)
    shift = kernel.operand_dtype.fraction_width
    # A binade's first input may be special on its own: it is zero, infinity or a power of two.
    lanes = lanes[lanes.inputs & kernel.operand_dtype.fraction_mask != 0]
    unmodelled = [span.inputs for span in structure.spans if isinstance(span.rule, Unknown)]
    if not (lanes := _outside(unmodelled, lanes)):
        return []
    binades, counts = np.unique(lanes.inputs >> shift, return_counts=True)
    start = int(binades[counts.argmax()]) << shift
    worst = range(start, start + (1 << shift))
    return [
        f"The guess is probably WRONG for unseen inputs in {plural(len(binades), 'binade')}, "
        f"where the rules miss {plural(len(lanes), 'sampled lane')}. Only those lanes themselves "
        f"are corrected. The most are from {range_text(kernel, worst)}: capture "
        f"{_every(kernel, worst)}, and give that run too."
    ]


def _damage_of(runs: Mapping[str, Run]) -> list[str]:
    if not (lines := sum(map(unreadable_lines, runs.values()))):
        return []
    return [
        f"{plural(lines, 'line')} of the captures could not be read. If any other line was "
        "damaged and is still well formed, the model has copied its wrong output."
    ]


def _outside(ranges: Sequence[range], lanes: Observed) -> Observed:
    """The lanes that are in none of the ranges, which are in order."""
    ends = [end for inputs in ranges for end in (inputs.start, inputs.stop)]
    return lanes[np.searchsorted(ends, lanes.inputs, "right") % 2 == 0]


def _every(kernel: Kernel, inputs: range) -> str:
    """The option that captures a block."""
    dtype = kernel.operand_dtype
    if dtype.is_nan(np.array(inputs[-1])):
        return "those NaNs"
    ends = (inputs[0], inputs[-1])[:: -1 if inputs[0] >= dtype.sign else 1]
    return "--every=" + ":".join(decimal_text(bits, dtype) for bits in ends)


def _code_of(provenance: Provenance) -> list[str]:
    if not provenance.source:
        return []
    code = " ".join(provenance.source.split())
    if len(code) > _LONGEST_QUOTED_CODE:
        code = f"{code[:_LONGEST_QUOTED_CODE]}..."
    return [f"Its code: {code}"]
