"""Whether a specification allows a device's outputs."""

from .judging import Judged, judge
from .profile import Profile
from .profile_files import DEFAULT, SHIPPED, default_name, load_profile, shipped_id
from .tally import SCHEMA, Tally, Verdict

__all__ = [
    "DEFAULT",
    "SCHEMA",
    "SHIPPED",
    "Judged",
    "Profile",
    "Tally",
    "Verdict",
    "default_name",
    "judge",
    "load_profile",
    "shipped_id",
]
