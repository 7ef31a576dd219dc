"""Whether a specification allows a device's outputs."""

from .lane_verdicts import Judged, judge
from .profile import Profile
from .profile_files import (
    DEFAULT,
    SHIPPED,
    default_name,
    fitting_names,
    is_by_current_rules,
    load_profile,
    shipped_id,
    shipped_rules_ids,
)
from .tally import OLDER_RULES, SCHEMA, Tally, Verdict
from .unjudged_reasons import unjudged_note

__all__ = [
    "DEFAULT",
    "OLDER_RULES",
    "SCHEMA",
    "SHIPPED",
    "Judged",
    "Profile",
    "Tally",
    "Verdict",
    "default_name",
    "fitting_names",
    "is_by_current_rules",
    "judge",
    "load_profile",
    "shipped_id",
    "shipped_rules_ids",
    "unjudged_note",
]
