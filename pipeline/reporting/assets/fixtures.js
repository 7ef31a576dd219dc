// The Fixtures view: why BLAS routines failed, and their errors against their thresholds.

const MIN_SHARE = 0.01;
const MAX_SHARE = 10;

const shownFixtures = () => data.fixtures.filter((row) => matches(state.devices, row.subject));

/** Null if no case gave a number, as after a crash. */
const worstOf = (row) => (row.is_infinite ? Infinity : row.worst);

function showFixtures() {
  if (!data.fixtures.length)
    return nothing(["There are no BLAS results. ", code("ulpmap fixtures"), " tests a library."]);
  const rows = shownFixtures();
  if (!rows.length) return noDeviceMatches("or library");
  const isAsked = (row) => row.subject === state.library && row.routine === state.routine;
  const rank = (row) => ["fail", "known_failure", "pass", "missing"].indexOf(row.verdict);
  rows.sort((a, b) => isAsked(b) - isAsked(a) || rank(a) - rank(b));
  const ran = rows.filter((row) => worstOf(row) !== null);
  const failed = rows.filter((row) => ["fail", "known_failure"].includes(row.verdict));
  return [
    element(
      "div",
      firstOf(failed, (shown) => shown.map(failureArticle), 20),
      { id: "fixture-failures" },
    ),
    ran.length && [
      element("h2", [
        "Worst error over threshold ",
        element("small", "from each library's latest suite"),
      ]),
      fixtureChart(ran),
    ],
    firstOf(rows, fixtureTable),
  ];
}

function failureArticle(row) {
  const verdict =
    row.verdict === "fail"
      ? `fails ${numberText(row.failed)} of ${plural(row.cases, "case")}`
      : "has a known failure";
  return element("article", [
    element("h2", [
      marked(row.verdict, `${row.routine} ${verdict} `),
      element("small", `${row.subject}, on ${row.day}`),
    ]),
    row.failures.map((failure) => failureList(failure, { "known because": failure.excuse })),
  ]);
}

/** Why a case or a trial failed, and how to run it again. */
function failureList(failure, more) {
  const parts = {
    problem: failure.problem,
    reason: failure.reason,
    ...more,
    case: failure.case && code(failure.case),
    replay: command(failure.command),
  };
  const stated = Object.entries(parts).filter(([, value]) => value);
  return element(
    "dl",
    stated.map(([name, value]) => [element("dt", name), element("dd", value)]),
  );
}

function fixtureChart(rows) {
  const share = (row) =>
    worstOf(row)
      ? Math.min(Math.max(worstOf(row) / row.threshold, MIN_SHARE), MAX_SHARE)
      : MIN_SHARE;
  const bySubject = [...Map.groupBy(rows, (row) => row.subject)];
  const routines = [...new Set(rows.map((row) => escaped(row.routine)))].sort().reverse();
  const traces = bySubject.map(([subject, its], number) => ({
    name: escaped(subject),
    mode: "markers",
    orientation: "h",
    x: its.map(share),
    y: its.map((row) => escaped(row.routine)),
    text: its.map((row) =>
      escaped(`${row.metric} ${numberText(worstOf(row))} of ${row.threshold}`),
    ),
    hoverinfo: "y+text+name",
    marker: {
      size: 10,
      color: colour(number),
      symbol: its.map((row) => (row.verdict === "fail" ? "x" : symbol(number))),
    },
  }));
  const line = { color: INK, width: 1.5, dash: "dash" };
  return [
    legend([
      ...bySubject.map(([subject], number) => legendEntry(number, subject)),
      ["✖", INK, "fails"],
      ["╍╍", INK, "the threshold"],
    ]),
    chart("fixture-chart", "", traces, {
      height: 70 + 24 * routines.length,
      xaxis: clampedAxis("worst ÷ threshold", MIN_SHARE, MAX_SHARE, ["≤ 0.01", "≥ 10"]),
      yaxis: { type: "category", categoryarray: routines, dtick: 1 },
      shapes: [{ type: "line", x0: 1, x1: 1, yref: "paper", y0: 0, y1: 1, line }],
    }),
  ];
}

const fixtureTable = (rows) =>
  table(
    "fixture-table",
    ["library", "routine", "verdict", "metric", "worst", "threshold", "cases", "failed"],
    rows.map((row) => [
      row.subject,
      row.routine,
      marked(row.verdict, row.verdict.replace("_", " ")),
      row.metric,
      worstOf(row),
      row.threshold,
      row.cases,
      row.failed || null,
    ]),
  );
