// The Summary: the fleet's status, what fails, and the worst results.

const MAX_LISTED = 10;

function showSummary() {
  const status = data.status.filter((row) => isShownTimeline(row.timeline));
  const results = data.latest.filter((result) => isShownTimeline(result.run.timeline));
  const [fixtures, keys] = state.only ? [[], []] : [shownFixtures(), shownKeys()];
  if (!(status.length || fixtures.length || keys.length)) {
    return data.status.length || data.fixtures.length || data.tuning.length ? noDeviceMatches() : noRuns();
  }
  const failures = [...failedKernels(results), ...failedRoutines(fixtures), ...keysWithNoWinner(keys)];
  const worst = worstResults(results);
  const troubled = status.filter((row) => row.state !== "ok");
  const fine = status.filter((row) => row.state === "ok");
  return [
    element("ul", answers(status, fixtures, keys).map((answer) => element("li", answer)), { id: "answers" }),
    troubled.length && [element("h2", "What needs attention"), firstOf(troubled, troubleTable, 2 * MAX_LISTED)],
    failures.length && [
      element("h2", "What fails"),
      firstOf(failures, (rows) => table("failures", ["what", "where", "how"], rows), 2 * MAX_LISTED),
    ],
    worst.length && [
      element("h2", ["The worst results ", element("small", "each kernel on its worst device")]),
      firstOf(worst, worstTable, MAX_LISTED),
    ],
    fine.length && [element("h2", "No problem was found in these"), firstOf(fine, fineTable, 2 * MAX_LISTED)],
  ];
}

const noRuns = () => nothing(["There are no runs of a device yet. ", code("ulpmap run"), " stores one."]);

/** A sentence for each kind of result that the warehouse has. Its mark is that of its worst part. */
function answers(status, fixtures, keys) {
  const answer = (subject, view, rows, parts) => {
    const found = parts.map(([mark, text, test]) => [mark, text, rows.filter(test).length]).filter(([, , count]) => count);
    const counts = found.map(([, text, count]) => `${numberText(count)} ${text}`).join(", ");
    return found.length && marked(found[0][0], link(`${subject}: ${counts}.`, { view }));
  };
  return [
    answer("Devices", "overview", status, [
      ...["failing", "regressed", "silent"].map((name) => ["fail", name, (row) => row.state === name]),
      ["partial", "not judged", (row) => row.state === "ok" && !row.profile],
      ["pass", "ok", (row) => row.state === "ok" && row.profile],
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
  const view = name === "regressed" && data.histories.some((each) => each.timelines.includes(timeline)) ? "history" : "overview";
  return data.timelines.includes(timeline) ? link(timeline, { view, only: timeline }) : timeline;
}

const lastRunText = (row) => lines([row.last_seen && unbroken(row.last_seen), row.driver && quiet(`driver ${row.driver}`)]);

const troubleTable = (rows) =>
  table("troubles", ["device, variant and host", "state", "evidence", "last run"], rows.map((row) => [
    timelineLink(row),
    lines([marked("fail", row.state), row.since && quiet(unbroken(`since ${row.since}`))]),
    [lines(row.evidence), command(row.command)],
    lastRunText(row),
  ]));

const fineTable = (rows) =>
  table("fine", ["device, variant and host", "state", "last run"], rows.map((row) => [
    timelineLink(row),
    row.profile ? marked("pass", `ok under ${row.profile}`) : marked(null, "not judged by any profile"),
    lastRunText(row),
  ]));

const failedKernels = (results) =>
  results.filter((result) => isFailure(verdictOf(result))).sort(worstFirst)
    .map((result) => [resultLink(result.kernel.heading, result), result.run.timeline, verdictMark(verdictOf(result))]);

const failedRoutines = (fixtures) =>
  fixtures.filter((row) => row.verdict === "fail").map((row) => [
    link(row.routine, { view: "fixtures", library: row.subject, routine: row.routine }),
    row.subject,
    marked("fail", `fails ${numberText(row.failed)} of ${plural(row.cases, "case")}`),
  ]);

const keysWithNoWinner = (keys) =>
  keys.filter((row) => !row.winners.length).map((row) => [
    link(row.key, { view: "tuning", key: keyName(row) }),
    row.device,
    marked("fail", row.trials.some((trial) => trial.is_current) ? "no config is admitted" : "it was tuned only under older gates"),
  ]);

function worstResults(results) {
  const inexact = results.filter((result) => result.kernel.has_errors && (result.error > 0.5 || result.incomparable));
  return [...Map.groupBy(inexact.sort(worstFirst), (result) => result.kernel).values()].map(([worst]) => worst);
}

const worstTable = (results) =>
  table("worst-results", ["kernel", "device", "largest error", "is it allowed?"], results.map((result) => [
    resultLink(result.kernel.heading, result), result.run.timeline, resultText(result), verdictLines(result),
  ]));
