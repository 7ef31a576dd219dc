// The Fixtures view (BLAS errors against their thresholds) and the Tuning view (error against time).

const MIN_SHARE = 0.01;
const MAX_SHARE = 10;

function showFixtures(data) {
  if (!data.fixtures.length) return;
  const rows = data.fixtures.filter((row) => isShownDevice(row.subject));
  const share = ({ worst, threshold }) =>
    worst === 0 ? MIN_SHARE : Math.min(Math.max((worst ?? Infinity) / threshold, MIN_SHARE), MAX_SHARE);
  const ran = rows.filter((row) => row.verdict !== "missing");
  const traces = [...Map.groupBy(ran, (row) => row.subject)].map(([subject, its], number) => ({
    name: escaped(subject),
    mode: "markers",
    x: its.map((row) => escaped(row.routine)),
    y: its.map(share),
    text: its.map((row) => escaped(`${row.metric} ${numberText(row.worst ?? Infinity)} of ${row.threshold}`)),
    hoverinfo: "x+text+name",
    marker: {
      size: 10,
      color: colour(number),
      symbol: its.map((row) => (row.verdict === "fail" ? "x" : symbol(number))),
    },
  }));
  const line = { color: INK, width: 1.5, dash: "dash" };
  plot("fixture-chart", traces, {
    scattermode: "group",
    scattergap: 0.4,
    xaxis: { type: "category" },
    yaxis: clampedAxis("worst ÷ threshold", MIN_SHARE, MAX_SHARE, ["≤ 0.01", "≥ 10"]),
    shapes: [{ type: "line", xref: "paper", x0: 0, x1: 1, y0: 1, y1: 1, line, label: { text: "threshold", textposition: "end" } }],
  });
  const inOrder = rows.toSorted((a, b) => (b.verdict === "fail") - (a.verdict === "fail"));
  fillTable(
    "fixture-table",
    ["library", "routine", "metric", "worst", "threshold", "runs", "failed", "verdict"],
    inOrder.map((row) => [
      row.subject, row.routine, row.metric, row.worst ?? (row.failed ? "∞" : null), row.threshold,
      row.runs, row.failed || null, verdictMark(row.verdict, row.verdict),
    ]),
  );
}

function trialMark(row) {
  const text = row.is_winner ? "the winner" : row.admitted ? "admitted" : row.reason;
  if (!row.is_current) return verdictMark(null, `${text}, but the gates have changed since: run ulpmap tune again`);
  return verdictMark(row.admitted ? "pass" : "fail", text);
}

function showTuning(data) {
  if (!data.trials.length) return;
  const shown = data.trials.filter((row) => isShownDevice(row.key));
  setOptions(byId("key-choice"), [...new Set(shown.map((row) => row.key))]);
  const rows = shown.filter((row) => row.key === byId("key-choice").value);
  const timed = rows.filter((row) => row.warm_ns !== null);
  const most = Math.max(4, ...timed.map((row) => row.max_ulp ?? 0)) * 3;
  const trace = (name, its, marker) => ({
    name, marker,
    mode: "markers",
    x: its.map((row) => row.warm_ns / 1000),
    y: its.map((row) => Math.max(row.max_ulp ?? most, 0.3)),
    text: its.map((row) => escaped(`${row.candidate} ${row.config}: ${row.max_ulp ?? "NaN"} ulp`)),
    hoverinfo: "x+text",
  });
  const current = timed.filter((row) => row.is_current);
  const older = timed.filter((row) => !row.is_current);
  const traces = [
    trace("admitted", current.filter((row) => row.admitted), { size: 9, color: colour(0) }),
    trace("rejected", current.filter((row) => !row.admitted), { size: 9, color: colour(1), symbol: "x" }),
    trace("the winner", timed.filter((row) => row.is_winner), { size: 20, color: INK, symbol: "star-open", line: { width: 2 } }),
  ];
  if (older.length) traces.push(trace("judged by older gates", older, { size: 9, color: INK, symbol: "circle-open" }));
  plot("trial-chart", traces, {
    xaxis: { title: { text: "warm time (µs)" }, type: "log", tickformat: ",~r" },
    yaxis: clampedAxis("largest distance (ulp)", 0.3, most, ["0", timed.some((row) => row.max_ulp === null) ? "NaN" : ""]),
  });
  const untimed = rows.length - timed.length;
  byId("trial-note").textContent = untimed ? `${untimed} of ${rows.length} trials were not timed, so they appear only in the table.` : "";
  fillTable(
    "trial-table",
    ["candidate", "config", "warm time (µs)", "largest distance", "allowance used (%)", "batch-invariant", "verdict"],
    rows.map((row) => [
      row.candidate, row.config, row.warm_ns === null ? null : row.warm_ns / 1000, row.max_ulp,
      row.allowance_used === null ? null : 100 * row.allowance_used,
      row.batch_invariant === null ? null : row.batch_invariant ? "yes" : "no",
      trialMark(row),
    ]),
  );
}
