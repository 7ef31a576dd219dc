"""Judging billions of lanes: screened on the device, certified on the host."""

from .audit import Exam
from .kernel_sweep import Outcome, sweep_kernel
from .plan import Plan

__all__ = ["Exam", "Outcome", "Plan", "sweep_kernel"]
