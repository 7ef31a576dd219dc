// How a profile's verdict is shown. A tick is only for a pass on every lane, under today's rules.

const SIGNS = { pass: ["✓", "yes"], partial: ["◐", "warn"], known_failure: ["◌", "warn"], fail: ["✗", "no"] };

function marked(mark, content) {
  const [sign, style] = SIGNS[mark] ?? ["–", "quiet"];
  return styled("span", style, [`${sign} `, content]);
}

/** The inverse of `_packed` in results.py. */
const unpackedVerdict = ([profile, isOwn, mark, judged, unjudged, violations, limit, note]) =>
  ({ profile, isOwn, mark, judged, unjudged, violations, limit, note });

/** The verdict of the named profile or, with no name, the one that `check` gives. */
const verdictOf = (result, profile) =>
  result.verdicts.find((verdict) => (profile ? verdict.profile === profile : verdict.isOwn));

const noVerdictText = (profile) => (profile ? `not judged by ${profile}` : "the run has no profile of its own");

function verdictText({ profile, mark, judged, unjudged, violations }) {
  const rest = unjudged ? `; ${numberText(unjudged)} of ${plural(judged + unjudged, "lane")} are unjudged` : "";
  const wrong = violations ? ` on ${plural(violations, "lane")}` : "";
  if (mark.startsWith("older_")) return `${profile}: ${mark.replace("older_", "")}, by older rules`;
  if (mark === "unjudged") return noVerdictText(profile);
  if (mark === "fail") return `fails ${profile}${wrong}${rest}`;
  if (mark === "known_failure") return `fails ${profile}${wrong}, which is a known failure${rest}`;
  return mark === "pass" ? `passes ${profile}` : `passes ${profile} where it is judged${rest}`;
}

const verdictMark = (verdict) => marked(verdict.mark, verdictText(verdict));

const isFailure = (verdict) => ["fail", "older_fail"].includes(verdict?.mark);

/** The verdict of the named profile, or the run's own. If it has none, those for its language. */
function standingVerdicts(result, profile) {
  const verdict = verdictOf(result, profile);
  if (verdict || profile) return verdict ? [verdict] : [];
  return result.verdicts.filter((each) => each.profile !== "exact");
}

const verdictLines = (result, profile) =>
  lines([!verdictOf(result, profile) && marked(null, noVerdictText(profile)), ...standingVerdicts(result, profile).map(verdictMark)]);
