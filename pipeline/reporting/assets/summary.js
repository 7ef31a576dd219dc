// The Summary: the fleet's status, what fails, and the worst results.

const MAX_LISTED = 10;

function showSummary() {
  const status = data.status.filter((row) => isShownTimeline(row.timeline));
  const results = data.latest.filter((result) => isShownTimeline(result.run.timeline));
  const [fixtures, keys] = state.only ? [[], []] : [shownFixtures(), shownKeys()];
  if (!(status.length || fixtures.length || keys.length)) {
    return data.status.length || data.fixtures.length || data.tuning.length
      ? noDeviceMatches()
      : noRuns();
  }
  const failures = [
    ...failedKernels(results),
    ...failedRoutines(fixtures),
    ...keysWithNoWinner(keys),
  ];
  const worst = worstResults(results);
  // These have no error to be ranked by, so a device that is worse elsewhere would hide them.
  const nans = results
    .filter((result) => result.incomparable && !isFailure(verdictOf(result)))
    .filter((result) => !worst.slice(0, MAX_LISTED).includes(result))
    .sort((a, b) => b.incomparable - a.incomparable);
  const troubled = status.filter((row) => row.state !== "ok");
  const [fine, unjudged] = [true, false].map((has) =>
    status.filter((row) => row.state === "ok" && Boolean(row.profile) === has),
  );
  const byTimeline = Map.groupBy(results, (result) => result.run.timeline);
  const verdictsOf = (row) =>
    (byTimeline.get(row.timeline) ?? []).map((result) => verdictOf(result));
  const others = (id, rows) =>
    firstOf(rows, (shown) => deviceTable(id, shown, byTimeline), 2 * MAX_LISTED);
  return [
    element(
      "ul",
      answers(status, verdictsOf, fixtures, keys).map((answer) => element("li", answer)),
      { id: "answers" },
    ),
    troubled.length && [
      element("h2", "What needs attention"),
      firstOf(troubled, troubleTable, 2 * MAX_LISTED),
    ],
    failures.length && [
      element("h2", "What fails"),
      firstOf(
        failures,
        (rows) => table("failures", ["what", "where", "how"], rows),
        2 * MAX_LISTED,
      ),
    ],
    worst.length && [
      element("h2", [
        "The worst results ",
        element("small", "each float kernel on its worst device, or on one that fails it"),
      ]),
      firstOf(worst, (rows) => resultTable("worst-results", rows), MAX_LISTED),
    ],
    nans.length && [
      element("h2", ["A NaN against a number ", element("small", "where it is not shown above")]),
      firstOf(nans, (rows) => resultTable("nan-results", rows), MAX_LISTED),
    ],
    unjudged.length && [
      element("h2", "Not judged"),
      remark([
        "No profile fits these runs or promises anything of them, or they are sweeps that kept too few lanes. Give ",
        code("--profile"),
        " to ",
        code("report"),
        " or to ",
        code("sweep"),
        ".",
      ]),
      others("unjudged", unjudged),
    ],
    fine.length && [element("h2", "Ok"), others("fine", fine)],
  ];
}

const noRuns = () =>
  nothing(["There are no runs of a device yet. ", code("ulpmap run"), " stores one."]);

/** A sentence for each kind of result that the warehouse has. A row counts in the first part that fits it. */
function answers(status, verdictsOf, fixtures, keys) {
  const answer = (subject, view, rows, parts) => {
    const byPart = Map.groupBy(rows, (row) => parts.find(([, , test]) => test(row)));
    const found = parts
      .filter((part) => byPart.has(part))
      .map((part) => [part[0], part[1], byPart.get(part).length]);
    const counts = found.map(([, text, count]) => `${numberText(count)} ${text}`).join(", ");
    return found.length && marked(found[0][0], link(`${subject}: ${counts}.`, { view }));
  };
  return [
    answer("Devices", "overview", status, [
      ...["failing", "regressed", "silent"].map((name) => [
        "fail",
        name,
        (row) => row.state === name,
      ]),
      ["partial", "not judged", (row) => !row.profile],
      [
        "known_failure",
        "ok with known failures",
        (row) => verdictsOf(row).some((verdict) => verdict?.mark === "known_failure"),
      ],
      [
        "partial",
        "ok but badly wrong in places",
        (row) => verdictsOf(row).some((verdict) => verdict?.badlyWrong),
      ],
      [
        "partial",
        "ok with caveats",
        (row) => verdictsOf(row).some((verdict) => verdict?.mark !== "pass"),
      ],
      ["pass", "ok", () => true],
    ]),
    answer("BLAS routines", "fixtures", fixtures, [
      ["fail", "failing", (row) => row.verdict === "fail"],
      ["known_failure", "with known failures", (row) => row.verdict === "known_failure"],
      ["pass", "passing", (row) => row.verdict === "pass"],
    ]),
    answer("ML keys", "tuning", keys, [
      ["fail", "with no admitted kernel", (row) => !row.winners.length],
      ["pass", "with a winner", (row) => row.winners.length],
    ]),
  ].filter(Boolean);
}

function timelineLink({ timeline, state: name }) {
  const view =
    name === "regressed" && data.histories.some((each) => each.timelines.includes(timeline))
      ? "history"
      : "overview";
  return data.timelines.includes(timeline) ? link(timeline, { view, only: timeline }) : timeline;
}

const lastRunText = (row) =>
  lines([row.last_seen && unbroken(row.last_seen), row.driver && quiet(`driver ${row.driver}`)]);

const troubleTable = (rows) =>
  table(
    "troubles",
    ["device, variant and host", "state", "evidence", "last run"],
    rows.map((row) => [
      timelineLink(row),
      lines([marked("fail", row.state), row.since && quiet(unbroken(`since ${row.since}`))]),
      [lines(row.evidence), command(row.command)],
      lastRunText(row),
    ]),
  );

const deviceTable = (id, rows, byTimeline) =>
  table(
    id,
    ["device, variant and host", "verdicts", "last run"],
    rows.map((row) => [
      timelineLink(row),
      verdictCounts(worstOfEach(byTimeline.get(row.timeline) ?? [], (result) => result.kernel)),
      [lastRunText(row), earlierDriverText(row, byTimeline.get(row.timeline) ?? [])],
    ]),
  );

function earlierDriverText({ driver }, results) {
  const byKernel = [...Map.groupBy(results, (result) => result.kernel).values()];
  const count = byKernel.filter((its) => its.every(({ run }) => run.driver !== driver)).length;
  return count && lines([quiet(`${plural(count, "kernel")} last ran under another driver`)]);
}

const failedKernels = (results) =>
  results
    .filter((result) => isFailure(verdictOf(result)))
    .sort(worstFirst)
    .map((result) => [
      resultLink(result.kernel.heading, result),
      [result.run.timeline, quiet(` ${result.run.time}`)],
      verdictMark(verdictOf(result)),
    ]);

const failedRoutines = (fixtures) =>
  fixtures
    .filter((row) => row.verdict === "fail")
    .map((row) => [
      link(row.routine, { view: "fixtures", library: row.subject, routine: row.routine }),
      row.subject,
      marked("fail", `fails ${numberText(row.failed)} of ${plural(row.cases, "case")}`),
    ]);

const keysWithNoWinner = (keys) =>
  keys
    .filter((row) => !row.winners.length)
    .map((row) => [
      link(row.key, { view: "tuning", key: keyName(row) }),
      row.device,
      marked("fail", noWinnerText(row.trials)),
    ]);

function worstResults(results) {
  const inexact = results.filter(
    (result) => result.kernel.has_errors && (result.error > 0.5 || result.incomparable),
  );
  return worstOfEach(inexact, (result) => result.kernel).sort(worstFirst);
}

const caveatLines = (result) =>
  lines(standingVerdicts(result).map(({ mark, note }) => mark === "partial" && note && quiet(note)));

const resultTable = (id, results) =>
  table(
    id,
    ["kernel", "device", "largest error", "is it allowed?"],
    results.map((result) => [
      resultLink(result.kernel.heading, result),
      result.run.timeline,
      resultText(result),
      [verdictLines(result), caveatLines(result)],
    ]),
  );
