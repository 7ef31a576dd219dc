// The Overview: a row for each timeline, and a column for each kernel.

/** The largest error that each shade of a cell stands for, and its text in the key. */
const SHADES = [
  [0.5, "correctly rounded"],
  [1, "≤ 1"],
  [2, "≤ 2"],
  [4, "≤ 4"],
  [16, "≤ 16"],
  [4096, "≤ 4,096"],
  [Infinity, "more"],
];
const [BY_NAME, BY_FAILURES] = ["device", "verdicts"];

function showOverview() {
  const profiles = [
    ...new Set(data.latest.flatMap((result) => result.verdicts.map((each) => each.profile))),
  ];
  const profile = chosen("profile-choice", [
    ["", "each run's own profile"],
    ...asOptions(profiles.sort()),
  ]);
  if (!data.latest.length) return noRuns();
  const results = data.latest.filter((result) => isShownTimeline(result.run.timeline));
  if (!results.length) return noDeviceMatches();
  const kernels = columnsFor(results);
  if (!kernels.length) return nothing(`No kernel matches “${state.kernels}”.`);

  const byTimeline = Map.groupBy(results, (result) => result.run.timeline);
  const rows = data.timelines
    .filter((label) => byTimeline.has(label))
    .map((label) => {
      const its = worstOfEach(byTimeline.get(label), (result) => result.kernel, profile);
      const failures = its.filter((result) => isFailure(verdictOf(result, profile))).length;
      return { label, failures, cells: new Map(its.map((result) => [result.kernel, result])) };
    });
  const shades = SHADES.map(([, name], shade) => styled("span", `s${shade}`, name));
  const signs = quiet(
    "! a NaN against a number · = all integers right · ≠ some wrong · ✗ did not run",
  );
  return [
    styled("p", "key", [
      "Largest error: ",
      shades,
      styled("span", "fails", "fails"),
      styled("span", "known", "known failure"),
      signs,
    ]),
    firstOf(sortedRows(rows), (shown) => grid(shown, kernels, profile)),
    remark(`Each cell comes from the latest capture that has that kernel, and is judged by ${profile || "its own run's profile"}. A sample may
      miss the largest error, but an exhaustive sweep finds it. An error is in gaps of the kernel's own format, which its
      heading names if it is not float32. Choose a heading to sort, or a cell to see it in full. The arrow keys move between cells.`),
  ];
}

function shadeOf(result) {
  const isOffScale = result.kernel.has_errors ? result.incomparable : wrongLanes(result);
  return isOffScale || result.failure
    ? SHADES.length - 1
    : SHADES.findIndex(([limit]) => (result.error ?? 0) <= limit);
}

/** The kernels of one format are together. Those that fail come first, and then the worst. */
function columnsFor(results) {
  const formats = Object.keys(data.formats);
  const columns = [...Map.groupBy(results, (result) => result.kernel)].map(([kernel, its]) => ({
    kernel,
    format: formats.indexOf(kernel.dtype),
    fails: its.some((result) => isFailure(verdictOf(result))),
    shades: its.reduce((sum, result) => sum + shadeOf(result), 0),
  }));
  return columns
    .sort((a, b) => a.format - b.format || b.fails - a.fails || b.shades - a.shades)
    .map(({ kernel }) => kernel)
    .filter((kernel) => matches(state.kernels, [kernel.heading, ...kernel.aliases].join(" ")));
}

function sortedRows(rows) {
  const sign = state.order === "reversed" ? -1 : 1;
  const kernel = data.kernels.find((each) => each.heading === state.sort);
  if (kernel) {
    // A device that lacks the kernel goes last in either direction.
    const [having, lacking] = [true, false].map((has) =>
      rows.filter((row) => row.cells.has(kernel) === has),
    );
    return [
      ...having.sort((a, b) => sign * worstFirst(a.cells.get(kernel), b.cells.get(kernel))),
      ...lacking,
    ];
  }
  if (state.sort === BY_NAME) return sign > 0 ? rows : rows.reverse();
  if (state.sort && state.sort !== BY_FAILURES)
    notify(`There is no column “${state.sort}” to sort by.`);
  const isTroubled = (row) => data.states.get(row.label) !== "ok";
  return rows.sort((a, b) => sign * (b.failures - a.failures || isTroubled(b) - isTroubled(a)));
}

function grid(rows, kernels, profile) {
  const headings = [
    sortingHeading(BY_NAME),
    sortingHeading(BY_FAILURES),
    kernels.map((kernel) =>
      Object.assign(sortingHeading(kernel.heading), {
        className: "kernel",
        title: kernel.definition,
      }),
    ),
  ];
  const body = rows.map((row) =>
    element("tr", [
      element(
        "th",
        [
          row.label,
          " ",
          [...new Set([...row.cells.values()].map((each) => each.coverage))].map(coverageTag),
        ],
        { scope: "row" },
      ),
      styled("td", "verdicts", [
        stateMark(row.label),
        verdictCounts([...row.cells.values()], profile),
      ]),
      kernels.map((kernel) => gridCell(row.cells.get(kernel), profile)),
    ]),
  );
  const node = element(
    "table",
    [element("thead", element("tr", headings)), element("tbody", body)],
    { id: "grid" },
  );
  // Tab stops once in the grid, and the arrow keys move inside it.
  for (const each of node.querySelectorAll("a")) each.tabIndex = -1;
  node.querySelector("a").tabIndex = 0;
  node.addEventListener("keydown", moveInGrid);
  node.addEventListener("focusin", ({ target }) => {
    node.querySelector("[tabindex='0']").tabIndex = -1;
    target.tabIndex = 0;
    if (target.closest("th, td").cellIndex)
      target.scrollIntoView({ block: "nearest", inline: "nearest" });
  });
  return element("div", node, { id: "grid-scroll", className: "scroll" });
}

const coverageTag = (coverage) =>
  styled("small", coverage === "sample" ? "tag" : "tag sweep", coverage);

function sortingHeading(name) {
  const isSorted = (state.sort || BY_FAILURES) === name;
  const isReversed = isSorted && state.order === "reversed";
  const order = isSorted && !isReversed ? "reversed" : "";
  const heading = element("th", link(name, { sort: name, order }, { id: `sort-${name}` }), {
    scope: "col",
  });
  if (isSorted) heading.ariaSort = isReversed === (name === BY_NAME) ? "descending" : "ascending";
  return heading;
}

function gridCell(result, profile) {
  if (!result) return element("td");
  const verdict = verdictOf(result, profile);
  const text = result.kernel.has_errors
    ? errorText(result.error) + (result.incomparable ? "!" : "")
    : wrongLanes(result)
      ? "≠"
      : "=";
  const judgement = verdict ? verdictText(verdict) : noVerdictText(profile);
  const title = `${result.kernel.heading}: ${resultText(result)}; ${judgement}`;
  const frame = isFailure(verdict) ? " fails" : verdict?.mark === "known_failure" ? " known" : "";
  return styled(
    "td",
    `cell s${shadeOf(result)}${frame}`,
    link(
      result.failure ? "✗" : text || "–",
      { ...resultAddress(result), limit: profile },
      { title },
    ),
  );
}

function moveInGrid(event) {
  const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[
    event.key
  ];
  if (!step || event.altKey) return;
  event.preventDefault();
  const [rows, from] = [event.currentTarget.rows, event.target.closest("th, td")];
  for (let distance = 1; ; distance++) {
    const cell =
      rows[from.parentNode.rowIndex + distance * step[0]]?.cells[
        from.cellIndex + distance * step[1]
      ];
    if (!cell) break;
    if (cell.querySelector("a")) return cell.querySelector("a").focus();
  }
  // Under the two headings at the left there may be no link, so go to the first cell.
  if (event.key === "ArrowDown" && !from.parentNode.rowIndex)
    event.currentTarget.querySelector(".cell a")?.focus();
}
