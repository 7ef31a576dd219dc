"""Whether a specification allows a device's outputs."""

from .judging import Judged, judge
from .profile import Profile
from .profile_files import DEFAULT, SHIPPED, default_name, fitting_names, load_profile, shipped_id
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
    "fitting_names",
    "judge",
    "load_profile",
    "shipped_id",
]
