// The Tuning view: one key's winners and rejections, and each trial's error against its time.

const keyName = (row) => `${row.key}, on ${row.device}`;
const shownKeys = () =>
  data.tuning.filter((row) => matches(state.devices, [keyName(row), ...row.hosts].join(" ")));
const microseconds = (ns) => (ns === null ? null : ns / 1000);
const noWinnerText = (trials) =>
  trials.some((trial) => trial.is_current)
    ? "no config is admitted"
    : "it was tuned only under older gates";

function showTuning() {
  const keys = shownKeys();
  const name = chosen("key-choice", asOptions(keys.map(keyName)));
  if (!data.tuning.length)
    return nothing(["There are no tuning trials. ", code("ulpmap tune"), " runs some."]);
  if (!name) return noDeviceMatches("or key");
  const { winners, trials, key } = keys.find((row) => keyName(row) === name);
  const rejected = trials.filter((trial) => trial.rejection && trial.is_current);
  const timed = trials.filter((trial) => trial.warm_ns !== null);
  const winnerRows = winners.map((each) => [
    each.shape,
    marked("pass", each.label),
    microseconds(each.warm_ns),
  ]);
  return [
    element("h2", key),
    winners.length
      ? table("winners", ["shapes", "winner", "warm time (µs)"], winnerRows)
      : element("p", marked("fail", noWinnerText(trials))),
    element(
      "div",
      firstOf(rejected, (shown) => shown.map(rejectionArticle), 5),
      { id: "rejections" },
    ),
    timed.length && [
      element("h2", [
        "Error against time ",
        winners.length > 1 && element("small", "at the largest shape"),
      ]),
      trialChart(timed),
    ],
    element("h2", "Every config"),
    firstOf(trials, trialTable),
  ];
}

const rejectionArticle = ({ label, rejection }) =>
  element("article", [
    element("h2", marked("fail", `${label} is rejected at ${rejection.shape}`)),
    failureList(rejection, { gates: rejection.gates.join(", ") }),
  ]);

function trialMark(trial) {
  const text = trial.is_winner
    ? "a winner"
    : trial.rejection
      ? `rejected: ${trial.rejection.problem}`
      : "admitted";
  if (!trial.is_current)
    return marked(null, `${text}, but the gates have changed since: run ulpmap tune again`);
  return marked(trial.rejection ? "fail" : "pass", text);
}

const trialTable = (trials) =>
  table(
    "trial-table",
    [
      "config",
      "verdict",
      "warm time (µs)",
      "largest distance",
      "allowance used (%)",
      "batch-invariant",
    ],
    trials.map((trial) => [
      trial.label,
      trialMark(trial),
      microseconds(trial.warm_ns),
      trial.max_ulp,
      trial.allowance_used === null ? null : 100 * trial.allowance_used,
      trial.batch_invariant === null ? null : trial.batch_invariant ? "yes" : "no",
    ]),
  );

function trialChart(timed) {
  const most = Math.max(4, ...timed.map((trial) => trial.max_ulp ?? 0)) * 3;
  const kinds = [
    [
      "admitted",
      "●",
      (trial) => trial.is_current && !trial.rejection,
      { size: 9, color: colour(0) },
    ],
    [
      "rejected",
      "✖",
      (trial) => trial.is_current && trial.rejection,
      { size: 9, color: colour(1), symbol: "x" },
    ],
    [
      "a winner",
      "☆",
      (trial) => trial.is_winner,
      { size: 20, color: INK, symbol: "star-open", line: { width: 2 } },
    ],
    [
      "judged by older gates",
      "○",
      (trial) => !trial.is_current,
      { size: 9, color: INK, symbol: "circle-open" },
    ],
  ].filter(([, , test]) => timed.some(test));
  const traces = kinds.map(([name, , test, marker]) => {
    const its = timed.filter(test);
    return {
      name,
      marker,
      mode: "markers",
      x: its.map((trial) => microseconds(trial.warm_ns)),
      y: its.map((trial) => Math.max(trial.max_ulp ?? most, 0.3)),
      text: its.map((trial) => escaped(`${trial.label}: ${trial.max_ulp ?? "NaN"} ulp`)),
      hoverinfo: "x+text",
    };
  });
  return [
    legend(kinds.map(([name, sign, , marker]) => [sign, marker.color, name])),
    chart("trial-chart", "", traces, {
      xaxis: { title: { text: "warm time (µs)" }, type: "log", tickformat: ",~r" },
      yaxis: clampedAxis("largest distance (ulp)", 0.3, most, [
        "0",
        timed.some((trial) => trial.max_ulp === null) ? "NaN" : "",
      ]),
    }),
  ];
}
