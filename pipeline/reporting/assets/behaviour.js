// The Behaviour view: the traits of two devices, with their differences first.

function showBehaviour() {
  const runs = Map.groupBy(
    data.runs.filter((run) => run.traits.length),
    (run) => run.timeline,
  );
  // `only` picks the first device. It cannot be the filter here, since a comparison needs two.
  const labels = data.timelines.filter((label) => runs.has(label) && matches(state.devices, label));
  const first = labels.includes(state.only) ? [state.only] : [];
  const left = chosen("left-choice", asOptions([...first, ...labels]));
  const right = chosen("right-choice", asOptions(labels.filter((label) => label !== left)));
  if (!runs.size)
    return nothing([
      "There are no float32 samples to infer behaviour from. ",
      code("ulpmap capture"),
      " stores one.",
    ]);
  if (!left) return noDeviceMatches("with a float32 sample");
  const [ours, theirs] = [left, right].map((label) => findingsOf(runs.get(label) ?? []));
  if (!right) {
    const determined = [...ours.values()].filter(isDetermined).map((finding) => [finding]);
    return [element("h2", left), traitTable("traits", ["finding"], determined)];
  }

  const pairs = [...ours]
    .filter(([key]) => theirs.has(key))
    .map(([key, finding]) => [finding, theirs.get(key)]);
  const { differing = [], alike = [], undecided = [] } = Object.groupBy(pairs, comparison);
  const names = [left, right];
  const newest = names.map((label) => runs.get(label)[0].id);
  const part = (id, heading, rows, sign) =>
    rows.length && [element("h2", heading), traitTable(id, names, rows, sign)];
  return [
    element(
      "p",
      `${plural(differing.length, "difference")}; ${plural(alike.length, "trait")} alike; ` +
        `${numberText(undecided.length)} determined on one side only.`,
      { id: "trait-counts" },
    ),
    !pairs.length && nothing("The two devices share no kernel that has traits."),
    part("differences", "Differences", differing, "≠"),
    part("alike", "Alike", alike),
    part("undecided", "Determined on one side only", undecided),
    remark("This shows the lanes behind the differences between the two latest runs:"),
    ulpmapCommand("behaviour", ...newest),
  ];
}

/** By trait and kernel. The newest run comes first, and its findings count. */
function findingsOf(runs) {
  const findings = runs
    .toReversed()
    .flatMap((run) => run.traits)
    .flatMap(([trait, finding, remaining, kernels]) =>
      kernels.map((kernel) => [`${trait} ${kernel}`, { trait, kernel, finding, remaining }]),
    );
  return new Map(findings);
}

const isDetermined = ({ finding }) => finding !== data.not_determined;

/** The rule of `compare` in analysis/behaviour/comparison.py. A test holds the two equal. */
function comparison([ours, theirs]) {
  const determined = isDetermined(ours) + isDetermined(theirs);
  const contradict =
    ours.remaining &&
    theirs.remaining &&
    !ours.remaining.some((answer) => theirs.remaining.includes(answer));
  if (ours.finding !== theirs.finding && (determined === 2 || contradict)) return "differing";
  return ["unknown", "undecided", "alike"][determined];
}

/** `rows` has a finding for each device. Kernels with the same findings share a line. */
function traitTable(id, names, rows, sign) {
  const groups = [
    ...Map.groupBy(rows, (row) =>
      JSON.stringify([row[0].trait, row.map((each) => each.finding)]),
    ).values(),
  ];
  groups.sort(
    (a, b) =>
      data.traits.indexOf(a[0][0].trait) - data.traits.indexOf(b[0][0].trait) ||
      b.length - a.length,
  );
  return table(
    id,
    ["trait", ...names, "kernels"],
    groups.map((alike) => {
      const trait = alike[0][0].trait.replaceAll("_", " ");
      return [
        sign ? styled("span", "no", `${sign} ${trait}`) : trait,
        ...alike[0].map((each) => (isDetermined(each) ? each.finding : quiet(each.finding))),
        styled(
          "small",
          "",
          alike
            .map(([each]) => each.kernel)
            .sort()
            .join(" "),
        ),
      ];
    }),
  );
}
