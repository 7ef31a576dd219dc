"""What an emulator must copy, inferred from a device's lanes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import pyarrow as pa

from ...catalogue import CATALOGUE, Kernel
from ...floats.mode import default_mode
from ...oracle import Sample
from . import choices, exactness, flushing
from .comparison import SIDES, compare
from .elimination import Elimination
from .evidence import NOT_DETERMINED, SCHEMA, STORED_SCHEMA, Finding, TraitDetector
from .generated_nans import GeneratedNans
from .large_angles import Collapse
from .precision import Precision

__all__ = [
    "NOT_DETERMINED", "SCHEMA", "SIDES", "STORED_SCHEMA", "TRAITS", "VERSION", "compare",
    "findings", "infer", "infer_by_run",
]  # fmt: skip

#: Raise this whenever a finding can change. The stored table is then rebuilt.
VERSION = 4

#: In the order in which they are listed.
TRAITS = (
    "accuracy", "subnormal_operands", "subnormal_results", "flushed_zero_sign", "rounding",
    "significant_bits", "accurate_bits", "overflow", "zero_times_infinity", "fma",
    "quiet_nan_operand", "signalling_nan_operand", "signed_zeros", "ties", "out_of_range",
    "nan_to_integer", "float16_direction", "float16_ties", "float16_subnormals", "nan_made",
    "nan_payload", "collapse",
)  # fmt: skip


def findings(samples: Iterable[Sample], kernels: Iterable[str] = CATALOGUE) -> list[Finding]:
    """Every trait of the named kernels, determined or not, whether or not they have lanes."""
    return next(_findings_by_run(samples, 1, kernels))


def infer(samples: Iterable[Sample], kernels: Iterable[str] = CATALOGUE) -> pa.Table:
    """`findings` as a table."""
    return next(infer_by_run(samples, 1, kernels)).select(SCHEMA.names)


def infer_by_run(
    samples: Iterable[Sample], runs: int, kernels: Iterable[str] = CATALOGUE
) -> Iterator[pa.Table]:
    """The rows to store for each of several runs, whose lanes are mixed in the samples."""
    for found in _findings_by_run(samples, runs, kernels):
        rows = [vars(each) | {"remaining": _texts(each.remaining)} for each in found]
        yield pa.Table.from_pylist(rows, STORED_SCHEMA)


def _texts(answers: frozenset[tuple[str, ...]] | None) -> list[str] | None:
    return None if answers is None else sorted(map("; ".join, answers))


def _findings_by_run(
    samples: Iterable[Sample], runs: int, kernels: Iterable[str]
) -> Iterator[list[Finding]]:
    """Only shipped float32 kernels have traits. Another with one of their names is left out."""
    asked = dict.fromkeys(kernels)
    needed = [*asked, *(choices.ARITHMETIC if "cvti" in asked else ())]
    detectors = {kernel: _detectors(kernel) for kernel in filter(None, map(CATALOGUE.get, needed))}
    for sample in samples:
        with default_mode():
            defined = sample[sample.right.defined]
            for detector in detectors.get(sample.kernel, ()):
                detector.add(defined)
    for run in range(runs):
        found = [f for some in detectors.values() for each in some for f in each.findings(run)]
        found = choices.with_saturation_settled(_with_precision_if_approximate(found))
        yield sorted((f for f in found if f.kernel in asked), key=lambda f: TRAITS.index(f.trait))


def _detectors(kernel: Kernel) -> list[TraitDetector]:
    questions = (q for module in (exactness, flushing, choices) for q in module.questions(kernel))
    detectors: list[TraitDetector] = [Elimination(kernel, question) for question in questions]
    if kernel.is_float:
        detectors.append(Precision(kernel))
    if kernel.is_float and kernel.operands == "float":
        detectors.append(GeneratedNans(kernel))
    if kernel.name in Collapse.KERNELS:
        detectors.append(Collapse(kernel))
    return detectors


def _with_precision_if_approximate(found: list[Finding]) -> list[Finding]:
    """An exact kernel loses the traits that count bits. An approximate one's note repeats them."""
    named = {(finding.trait, finding.kernel): finding for finding in found}
    for accuracy in [finding for finding in found if finding.trait == "accuracy"]:
        keys = [(trait, accuracy.kernel) for trait in Precision.TRAITS]
        if accuracy.finding != exactness.APPROXIMATE:
            for key in keys:
                named.pop(key, None)
            continue
        width, right = (named[key].finding for key in keys)
        if right != NOT_DETERMINED:
            kept = "" if width == NOT_DETERMINED else f" keeps {width} bits, and"
            note = f"{accuracy.kernel}{kept} is accurate to {right} bits at worst"
            named["accuracy", accuracy.kernel] = replace(accuracy, note=note)
    return list(named.values())
