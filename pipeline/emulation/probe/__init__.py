"""A C program that captures a device which cannot run ulpmap. Its source is in kernels/probe."""

from .functions import Function, function_for
from .inputs import Inputs, spans_of
from .program import program

__all__ = ["Function", "Inputs", "function_for", "program", "spans_of"]
