"""What an emulator must copy, inferred from a device's lanes."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from ...catalogue import CATALOGUE, Kernel
from ...floats.mode import default_mode
from ...oracle import Sample
from . import choices, exactness
from .elimination import Elimination
from .evidence import NOT_DETERMINED, SCHEMA, TraitDetector
from .generated_nans import GeneratedNans
from .large_angles import Collapse

__all__ = ["NOT_DETERMINED", "SCHEMA", "TRAITS", "VERSION", "infer", "infer_by_run"]

#: Raise this whenever a finding can change. The stored table is then rebuilt.
VERSION = 1

#: In the order in which they are listed.
TRAITS = (
    "accuracy", "subnormal_operands", "subnormal_results", "fma", "quiet_nan_operand",
    "signalling_nan_operand", "signed_zeros", "ties", "out_of_range", "nan_to_integer",
    "float16_direction", "float16_ties", "float16_subnormals", "nan_made", "nan_payload",
    "collapse",
)  # fmt: skip


def infer(samples: Iterable[Sample], kernels: Iterable[str] = CATALOGUE) -> pa.Table:
    """Every trait of the named kernels, determined or not, whether or not they have lanes."""
    return next(infer_by_run(samples, 1, kernels))


def infer_by_run(
    samples: Iterable[Sample], runs: int, kernels: Iterable[str] = CATALOGUE
) -> Iterator[pa.Table]:
    """What `infer` gives for each of several runs, whose lanes are mixed in the samples.

    Only shipped float32 kernels have traits. Another kernel with one of their names is left out.
    """
    detectors = {kernel: _detectors(kernel) for kernel in filter(None, map(CATALOGUE.get, kernels))}
    for sample in samples:
        with default_mode():
            defined = sample[sample.right.defined]
            for detector in detectors.get(sample.kernel, ()):
                detector.add(defined)
    for run in range(runs):
        findings = [f for some in detectors.values() for each in some for f in each.findings(run)]
        findings.sort(key=lambda finding: TRAITS.index(finding.trait))
        yield pa.Table.from_pylist([vars(finding) for finding in findings], SCHEMA)


def _detectors(kernel: Kernel) -> list[TraitDetector]:
    questions = [*exactness.questions(kernel), *choices.questions(kernel)]
    detectors: list[TraitDetector] = [Elimination(kernel, question) for question in questions]
    if kernel.is_float and kernel.operands == "float":
        detectors.append(GeneratedNans(kernel))
    if kernel.name in Collapse.KERNELS:
        detectors.append(Collapse(kernel))
    return detectors
