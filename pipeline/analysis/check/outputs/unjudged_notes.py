"""Why a profile judged none of a kernel's lanes, and what a pass does not show."""

from ....catalogue import Kernel
from ..judging.tally import Verdict
from ..profiles.clauses import Clause
from ..profiles.files import load_profile
from ..profiles.profile import Profile

#: The profiles to suggest, starting with those written for fast hardware functions.
_SUGGESTED = ("vulkan", "metal", "cuda", "opencl-full", "metal-precise", "exact")
_MOST_SUGGESTIONS = 2
#: The note on a pass has these words if the profile allows any number.
UNBOUNDED = "does not bound its error"


def with_note(profile: Profile, row: Verdict) -> Verdict:
    """The row, with the reason that nothing was judged, or with what its pass does not show."""
    kernel, note, caveat = row["kernel"], row["note"], ""
    if not row["judged"]:
        return row | {"note": note or unjudged_note(profile, kernel)}
    if any(clause.allows_any_number for clause in profile.clauses.get(kernel, ())):
        caveat = f"{profile.name} {UNBOUNDED}: for that, give --max-ulp"
    elif profile.limit and row["coverage"] == "search":
        caveat = "a search, so its maxima are lower bounds: other inputs may be past the limit"
    if row["verdict"] != "pass" or caveat in (note or ""):
        return row
    return row | {"note": "; ".join(filter(None, [caveat, note]))}


def unjudged_note(profile: Profile, kernel: str) -> str:
    if profile.limit:
        if profile.catalogue.named(kernel).is_float:
            return f"no lane {'in the range ' * bool(profile.limit.within)}has a reference"
        return "an integer kernel has no ulp or error: try --profile exact"
    clauses = profile.clauses.get(kernel, ())
    if bounded := [clause for clause in clauses if clause.rules.outcome != "unjudged"]:
        exclusions = "; ".join(_exclusions(clauses, profile.catalogue.named(kernel), bounded))
        reason = f"{profile.name} promises nothing of these lanes"
        reason += f" ({exclusions})" if exclusions else ""
    else:
        stated = next((c.rules.reason for c in clauses if c.rules.reason), profile.reason)
        in_format = f" in {profile.variant.dtype}" if profile.variant.dtype else ""
        reason = stated or f"{profile.name} has no bound for {kernel}{in_format}"
    return reason + _suggestion(profile, kernel, for_every_operand=bool(bounded))


def _exclusions(clauses: tuple[Clause, ...], kernel: Kernel, bounded: list[Clause]) -> list[str]:
    """The ways in which a lane of a bounded kernel can be unjudged."""
    exclusions = [
        clause.rules.reason or f"it leaves out {clause.where.text}"
        for clause in clauses
        if clause.where and clause.rules.outcome == "unjudged"
    ]
    if all(clause.where for clause in bounded):
        domains = " or ".join(clause.where.text for clause in bounded if clause.where)
        exclusions.append(f"its bound holds only where {domains}")
    if any(clause.inherited for clause in bounded):
        exclusions.append("every step of its expression must stay finite and within its own domain")
    rules = [clause.rules for clause in bounded]
    if kernel.defined or any(each.specials == "undefined" for each in rules):
        exclusions.append("NaNs and infinities are not judged")
    elif any(each.signalling_nans == "optional" for each in rules):
        exclusions.append("signalling NaNs need not be supported")
    if any(each.overflow == "undefined" for each in rules):
        exclusions.append("a result that may overflow is not judged")
    if kernel.is_users:
        exclusions.append("a lane may have no reference")
    return exclusions


def _suggestion(profile: Profile, kernel: str, for_every_operand: bool) -> str:
    def bounds_it(name: str) -> bool:
        clauses = load_profile(name, profile.variant).clauses.get(kernel, ())
        return any(
            clause.rules.outcome == "judged"
            and (_is_unconditional(clause) or not for_every_operand)
            for clause in clauses
        )

    others = (name for name in _SUGGESTED if name != profile.name)
    names = list(filter(bounds_it, others))[:_MOST_SUGGESTIONS]
    return f"; for a bound, try --profile {' or '.join(names)}" if names else ""


def _is_unconditional(clause: Clause) -> bool:
    return not clause.where and not clause.inherited and clause.rules.specials == "required"
