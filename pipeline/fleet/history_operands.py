"""The bits that the text of `history --operand` means, which depend on a kernel's formats."""

from collections.abc import Iterable, Sequence

from ..analysis.user_arrays import parse_int32
from ..exceptions import InputError
from ..floats.text import parse_float
from ..warehouse import Run


def by_kernel(texts: Sequence[str], runs: Iterable[Run]) -> dict[str, list[int]]:
    """The value of the variable `kernel_operands`: the bits for each `DTYPE KERNEL` of these runs.

    A kernel is left out if the text is no input of it. If it is an input of none, that is an error.
    """
    found: dict[str, list[int]] = {}
    errors = []
    for run in {run.input_set: run for run in runs}.values():
        known = run.known_kernels
        for name in (name for name, arity in run.kernels if arity == len(texts)):
            kernel = known.get(name)
            dtype = kernel.operand_dtype if kernel else run.dtype
            floats = len(texts) - bool(kernel and kernel.ends_with_integer)
            try:
                bits = [parse_float(text, dtype) for text in texts[:floats]]
                found[f"{run.dtype.name} {name}"] = [*bits, *map(parse_int32, texts[floats:])]
            except InputError as error:
                errors.append(error)
    if errors and not found:
        raise errors[0]
    return found
