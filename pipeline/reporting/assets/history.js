// The History view: the rows of `ulpmap history regressions`.

/** For each verdict: its sign, its style, and what it is called. */
const CHANGES = {
  regression: ["▲", "no", "regression"],
  mixed: ["◆", "warn", "mixed change"],
  lost_coverage: ["∅", "warn", "loss of coverage"],
  changed: ["≠", "quiet", "change that is no worse"],
  fix: ["▼", "yes", "fix"],
};
const PLURALS = {
  lost_coverage: "losses of coverage",
  changed: "changes that are no worse",
  fix: "fixes",
};

function showHistory() {
  if (!data.histories.length) return nothing("No device has more than one run yet.");
  const shown = data.histories.filter((entry) => entry.timelines.some(isShownTimeline));
  if (!shown.length) return noDeviceMatches("with several runs");
  const key = Object.values(CHANGES).map(([sign, style, name]) => [
    styled("span", style, `${sign} ${name}`),
    " · ",
  ]);
  return [
    remark([
      "Each run is compared, input by input, with the one before it on its host. Hosts that one driver changed alike share a row. ",
      key.flat().slice(0, -1),
      ". Choose a change to see it before and after.",
    ]),
    firstOf(shown, (entries) => entries.map(historyArticle)),
  ];
}

function historyArticle(entry) {
  const changes = entry.changes.filter((change) => change.timelines.some(isShownTimeline));
  const older = Object.values(entry.verdicts).reduce((a, b) => a + b, 0) - entry.changes.length;
  const isWhole = changes.length === entry.changes.length;
  const counts = Object.entries(CHANGES).flatMap(([verdict, [, , name]]) => {
    const count = isWhole
      ? (entry.verdicts[verdict] ?? 0)
      : changes.filter((change) => change.verdict === verdict).length;
    return count || verdict === "regression"
      ? `${numberText(count)} ${count === 1 ? name : (PLURALS[verdict] ?? `${name}s`)}`
      : [];
  });
  const hosts = entry.timelines.length > 1 ? ` on ${entry.timelines.length} hosts` : "";
  const drivers = entry.drivers.length ? ` Drivers: ${entry.drivers.join(", ")}.` : "";
  const steps = [
    ...Map.groupBy(changes, (change) =>
      String([change.time, change.run_id, change.hosts]),
    ).values(),
  ];
  return element("article", [
    element("h2", [
      hosts ? entry.label : entry.timelines[0],
      " ",
      element("small", counts.join(", ")),
    ]),
    remark(`${plural(entry.runs, "run")}${hosts}.${drivers}`),
    steps.length &&
      firstOf(
        steps,
        (rows) => table("", ["time", "hosts", "driver", "changes"], rows.map(stepRow)),
        20,
      ),
    older && [
      remark(`${plural(older, "earlier change")} did not fit in this page. This lists them:`),
      ulpmapCommand("history", "regressions"),
    ],
  ]);
}

function stepRow(changes) {
  const [{ time, hosts, previous_driver: before, driver }] = changes;
  const order = Object.keys(CHANGES);
  const sorted = changes.toSorted((a, b) => order.indexOf(a.verdict) - order.indexOf(b.verdict));
  // A run that was cut short loses inputs of every kernel, which would hide the other changes.
  const losses = sorted.filter((change) => change.verdict === "lost_coverage");
  const folded = losses.length > 6 ? losses : [];
  const summary = element(
    "summary",
    styled("span", "warn", `∅ ${plural(folded.length, "kernel")} lost inputs`),
  );
  return [
    unbroken(time),
    hosts.join(", "),
    before === driver ? driver : `${before ?? "not stated"} → ${driver ?? "not stated"}`,
    styled("div", "changes", [
      sorted.filter((change) => !folded.includes(change)).map(changeLink),
      folded.length && element("details", [summary, folded.map(changeLink)]),
    ]),
  ];
}

function changeLink(change) {
  const [sign, className, name] = CHANGES[change.verdict];
  const { max_ulp_before: was, max_ulp_after: now } = change;
  const counts = [
    change.worse && `${numberText(change.worse)} worse`,
    change.new_incomparable &&
      `${numberText(change.new_incomparable)} now a NaN against a number`,
    change.better && `${numberText(change.better)} better`,
    change.lost && `${numberText(change.lost)} lost`,
    was !== now &&
      was !== null &&
      now !== null &&
      `${change.new_incomparable ? "the others " : ""}${numberText(was)} → ${numberText(now)} ulp`,
  ];
  const kernel = changedKernel(change);
  const text = `${sign} ${kernel?.heading ?? change.kernel}${counts.some(Boolean) ? ": " : ""}${counts.filter(Boolean).join(", ")}`;
  if (!kernel) return styled("span", className, text);
  const address = {
    view: "kernel",
    kernel: kernel.heading,
    before: change.previous_run_id,
    after: change.run_id,
  };
  return link(text, address, { className, title: name });
}

/** A kernel that ulpmap does not know has changes, but no results. */
const changedKernel = (change) => resultOf(change.previous_run_id, change.kernel)?.kernel;

/** What the Kernel view says first when it shows a change. */
function changeDetails(kernel) {
  const change = data.histories
    .flatMap((entry) => entry.changes)
    .find(
      (each) =>
        each.kernel === kernel.name &&
        each.previous_run_id === state.before &&
        each.run_id === state.after,
    );
  const latest = link("Show the latest results of every device.", {
    before: "",
    after: "",
    only: "",
  });
  if (!change) return remark(latest);
  const [sign, style, name] = CHANGES[change.verdict];
  const counts =
    change.changed === null
      ? "The two sweeps are compared by their checksums and statistics."
      : `Of ${plural(change.common, "input")} that both runs have, ${numberText(change.changed)} changed: ` +
        `${numberText(change.worse)} for the worse and ${numberText(change.better)} for the better.`;
  const example =
    change.inputs &&
    table(
      "example",
      ["an input that changed", "before", "after"],
      [
        [
          operandLines(kernel, change.inputs),
          outputLines(kernel, change.outputs_before),
          outputLines(kernel, change.outputs_after),
        ],
      ],
    );
  return element(
    "div",
    [
      element("h2", styled("span", style, `${sign} A ${name} on ${change.timelines.join("; ")}`)),
      element("p", [
        counts,
        change.is_in_parts &&
          " These counts are of captures that came in several parts. The figures and verdicts " +
            "below are only of one part of each, and not of the whole capture.",
        change.lost && ` The later run lacks ${plural(change.lost, "input")}.`,
        " ",
        latest,
      ]),
      example,
      ulpmapCommand("diff", change.previous_run_id, change.run_id, "--kernel", kernel.name),
    ],
    { id: "change" },
  );
}
