"""Whether a specification allows a device's outputs.

profiles/ reads what is allowed, judging/ applies it to lanes, segments/ bounds it over many lanes
at once, and outputs/ presents the verdicts. The modules beside them work on whole runs. Start
at run_check.py.
"""

from ...warehouse.sweep_facts import VERDICT_COLUMNS as SCHEMA
from ..completeness import OLDER_RULES
from .judging.lane_verdicts import Judged, judge
from .judging.tally import Tally, Verdict
from .outputs import limits
from .outputs.unjudged_notes import unjudged_note, with_note
from .profiles import rules_ids
from .profiles.files import SHIPPED, load_profile, shipped_rules_ids
from .profiles.profile import Profile
from .profiles.selection import default_name, fitting_names
from .segments import binades

__all__ = [
    "OLDER_RULES",
    "SCHEMA",
    "SHIPPED",
    "Judged",
    "Profile",
    "Tally",
    "Verdict",
    "binades",
    "default_name",
    "fitting_names",
    "judge",
    "limits",
    "load_profile",
    "rules_ids",
    "shipped_rules_ids",
    "unjudged_note",
    "with_note",
]
