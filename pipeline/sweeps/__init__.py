"""Judging billions of lanes: screened on the device, certified on the host."""

from .driver import Outcome, sweep_kernel
from .plan import Plan

__all__ = ["Outcome", "Plan", "sweep_kernel"]
