"""Calling the driver's compiler."""

import warnings

import pyopencl as cl

from ...exceptions import BuildError, InputError


def build(queue: cl.CommandQueue, text: str, options: str = "") -> cl.Program:
    program = cl.Program(queue.context, text)
    try:
        with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
            # False turns pyopencl's cache off. Drivers keep their own, and know when it is stale.
            program.build(options, cache_dir=False)  # type: ignore[arg-type]
    except cl.Error as error:
        log = str(error).partition("\n(options:")[0].split(">:\n", 1)[-1].strip()
        if error.code == cl.status_code.INVALID_BUILD_OPTIONS:
            raise InputError(
                f"{queue.device.name} does not accept the build options {options!r}: {log}"
            ) from None
        raise BuildError(log or str(error)) from None
    return program
