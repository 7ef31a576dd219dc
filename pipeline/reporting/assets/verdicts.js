// How a profile's verdict is shown. A tick is only for a pass with no caveat, under today's rules.

const SIGNS = {
  pass: ["✓", "yes"],
  partial: ["◐", "warn"],
  known_failure: ["◌", "warn"],
  fail: ["✗", "no"],
};

function marked(mark, content) {
  const [sign, style] = SIGNS[mark] ?? ["–", "quiet"];
  return styled("span", style, [`${sign} `, content]);
}

/** The inverse of `_packed` in results.py. */
const unpackedVerdict = ([
  profile,
  isOwn,
  mark,
  judged,
  unjudged,
  violations,
  badlyWrong,
  limit,
  note,
]) => ({ profile, isOwn, mark, judged, unjudged, violations, badlyWrong, limit, note });

/** The verdict of the named profile or, with no name, the one that `check` gives. */
function verdictOf(result, profile) {
  if (result.failure) return { mark: "fail", hasNotRun: true, note: result.failure };
  return result.verdicts.find((verdict) => (profile ? verdict.profile === profile : verdict.isOwn));
}

const noVerdictText = (profile) =>
  profile ? `not judged by ${profile}` : "the run has no profile of its own";

function verdictText({ profile, mark, judged, unjudged, violations, badlyWrong, note, hasNotRun }) {
  if (hasNotRun) return "did not run";
  if (mark.startsWith("older_")) return `${profile}: ${mark.replace("older_", "")}, by older rules`;
  if (mark === "unjudged") return noVerdictText(profile);
  const caveats = [
    unjudged && `${numberText(unjudged)} of ${plural(judged + unjudged, "lane")} are unjudged`,
    badlyWrong && `${numberText(badlyWrong)} allowed but badly wrong`,
  ].filter(Boolean);
  // The note on a failure says if its count is only a lower bound.
  const wrong = violations
    ? ` on ${mark === "fail" && note ? "at least " : ""}${plural(violations, "lane")}`
    : "";
  const verdict = {
    fail: `fails ${profile}${wrong}`,
    known_failure: `fails ${profile}${wrong}, which is a known failure`,
    partial: `passes ${profile}${caveats.length ? "" : ", with a caveat"}`,
    pass: `passes ${profile}`,
  }[mark];
  return [verdict, ...caveats].join("; ");
}

const verdictMark = (verdict) => marked(verdict.mark, verdictText(verdict));

const isFailure = (verdict) => ["fail", "older_fail"].includes(verdict?.mark);

const failuresFirst = (profile) => (a, b) =>
  isFailure(verdictOf(b, profile)) - isFailure(verdictOf(a, profile)) || worstFirst(a, b);

/** Of results that have the same key, keep the worst. */
const worstOfEach = (results, key, profile) =>
  [...Map.groupBy(results, key).values()].map((alike) => alike.sort(failuresFirst(profile))[0]);

/** The state that `status` gives a timeline, unless it is ok. It covers more than the kernels' verdicts. */
function stateMark(timeline) {
  const name = data.states.get(timeline) ?? "ok";
  return (
    name !== "ok" &&
    marked(
      "fail",
      link(`its status is ${name}`, { view: "summary", only: timeline }, { className: "no" }),
    )
  );
}

/** For each profile that judged some kernels, the number with each verdict. */
function verdictCounts(results, profile) {
  const words = {
    fail: "failing",
    known_failure: "known to fail",
    pass: "passing",
    partial: "passing with caveats",
    unjudged: "unjudged",
  };
  const verdicts = results.map((result) => verdictOf(result, profile));
  return lines(
    [...Map.groupBy(verdicts, (verdict) => verdict?.hasNotRun ?? verdict?.profile)].map(
      ([name, its]) => {
        if (its[0]?.hasNotRun) return marked("fail", `${plural(its.length, "kernel")} did not run`);
        if (!name)
          return marked(
            null,
            `${profile ? noVerdictText(profile) : "no profile"}: ${plural(its.length, "kernel")}`,
          );
        const byMark = Map.groupBy(its, ({ mark }) => (mark in words ? mark : "older"));
        const marks = [...Object.keys(words), "older"].filter((mark) => byMark.has(mark));
        const counts = marks.map(
          (mark) => `${byMark.get(mark).length} ${words[mark] ?? "by older rules"}`,
        );
        const isWhole =
          marks.length === 1 && (profile || data.states.get(results[0].run.timeline) !== "failing");
        return [
          marked(marks[0] === "pass" && !isWhole ? "partial" : marks[0], name),
          quiet(`: ${counts.join(", ")}`),
        ];
      },
    ),
  );
}

/** The verdict of the named profile, or the run's own. If it has none, those for its language. */
function standingVerdicts(result, profile) {
  const verdict = verdictOf(result, profile);
  if (verdict || profile) return verdict ? [verdict] : [];
  return result.verdicts.filter((each) => each.profile !== "exact");
}

const verdictLines = (result, profile) =>
  lines([
    !verdictOf(result, profile) && marked(null, noVerdictText(profile)),
    ...standingVerdicts(result, profile).map(verdictMark),
  ]);
