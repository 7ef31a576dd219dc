"""Judging billions of lanes: screened on the device, certified on the host."""

from .audit import Exam
from .driver import Outcome, sweep_kernel
from .plan import Plan

__all__ = ["Exam", "Outcome", "Plan", "sweep_kernel"]
