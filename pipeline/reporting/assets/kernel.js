// The Kernel view: one kernel on each device, or on one device before and after a change.

function showKernel() {
  const kernel = chosenKernel();
  const entries = kernel ? shownEntries(kernel) : [];
  const profiles = entries.flatMap(({ result }) =>
    result.verdicts.map((verdict) => verdict.profile),
  );
  const profile = chosen(
    "limit-choice",
    entries.length ? [["", "each run's own profile"], ...asOptions(profiles.sort())] : [],
  );
  byId("definition").textContent = kernel ? `${kernel.dtype}: ${kernel.definition}` : "";
  if (!data.kernels.length) return noRuns();
  if (!kernel)
    return nothing(`This report has no kernel named “${state.kernel}”. Choose one above.`);
  if (!entries.length)
    return state.after
      ? nothing("This report does not have that change.")
      : noDeviceMatches(`with ${kernel.heading}`);
  const verdicts = [
    element("h2", "Verdicts"),
    firstOf(entries, (shown) => verdictTable(shown, profile)),
  ];
  // For a few devices, the verdicts are the answer. For many, the chart is.
  const parts = [verdicts, kernelCharts(kernel, entries, profile)];
  return [
    state.after && changeDetails(kernel),
    entries.length > 2 ? parts.reverse() : parts,
    entries.some(({ result }) => result.lanes.length) && [
      element("h2", "Worst lanes"),
      firstOf(entries, laneTable),
    ],
  ];
}

/** The address is made to name the kernel that is shown. */
function chosenKernel() {
  const named = (name) =>
    data.kernels.find((each) => each.heading === name) ??
    data.kernels.find((each) => [each.name, ...each.aliases].includes(name.toLowerCase()));
  const kernel = state.kernel ? named(state.kernel) : (named("sin") ?? data.kernels[0]);
  if (kernel) replaceAddress({ kernel: kernel.heading });
  const options = asOptions(data.kernels.map((each) => each.heading));
  chosen(
    "kernel-choice",
    kernel || !options.length ? options : [[state.kernel, "choose one"], ...options],
  );
  return kernel;
}

function shownEntries(kernel) {
  if (state.after) {
    const entry = (when) =>
      kernel.results
        .filter(({ run }) => run.id === state[when])
        .map((result) => ({
          result,
          name: `${when}: ${result.run.timeline}, ${runText(result.run)}`,
        }));
    return [...entry("before"), ...entry("after")];
  }
  const results = kernel.results.filter(
    (result) => result.is_latest && isShownTimeline(result.run.timeline),
  );
  const parts = Map.groupBy(results, (result) => result.run.timeline);
  return results.sort(failuresFirst()).map((result) => {
    const { timeline, id } = result.run;
    return {
      result,
      name: parts.get(timeline).length > 1 ? `${timeline}, run ${id.slice(0, 8)}` : timeline,
    };
  });
}

function verdictTable(entries, profile) {
  const rows = entries.map(({ name, result }) => {
    const own = standingVerdicts(result, profile);
    const others = result.verdicts.filter(
      (verdict) => !own.includes(verdict) && verdict.mark !== "unjudged",
    );
    const classes = data.classes.map(
      (each, number) => result.classes[number] && `${numberText(result.classes[number])} ${each}`,
    );
    return [
      [
        entries.length > 1 && !state.after ? resultLink(name, result) : name,
        " ",
        coverageTag(result.coverage),
        !state.after && lines([quiet(runText(result.run)), stateMark(result.run.timeline)]),
      ],
      resultText(result),
      [
        verdictLines(result, profile),
        lines([...new Set(own.map((verdict) => verdict.note))].map((note) => note && quiet(note))),
      ],
      styled("small", "", lines(others.map(verdictMark))),
      styled("small", "", lines(classes)),
    ];
  });
  return table(
    "verdicts",
    ["device", "largest error", "verdict", "other profiles", "lanes by class"],
    rows,
  );
}

function laneTable(entries) {
  const rows = entries.flatMap(({ name, result }) => {
    // One lane can be the worst in several ways.
    const lanes = [...Map.groupBy(result.lanes, ([, ...bits]) => String(bits)).values()];
    return lanes.map((roles, number) => {
      const [, inputs, output, reference] = roles[0];
      return [
        number ? "" : name,
        roles.map(([role]) => role).join("; "),
        operandLines(result.kernel, inputs),
        outputLines(result.kernel, [output]),
        outputLines(result.kernel, [reference]),
        replayCommand(result, inputs),
      ];
    });
  });
  return table(
    "worst",
    ["device", "lane", "operands", "output", "reference", "command to run it again"],
    rows,
  );
}

const operandFormat = (kernel, place) =>
  place < kernel.float_operands ? data.formats[kernel.operand_dtype] : null;
const isSigned = (kernel, place) => kernel.ends_with_integer && !operandFormat(kernel, place);

function replayCommand({ kernel, run }, inputs) {
  const words = inputs.map((bits, place) =>
    isSigned(kernel, place) ? bits | 0 : hex(bits, operandFormat(kernel, place)),
  );
  return [
    command(["ulpmap explain", kernel.name, ...words, run.replay.options].join(" ")),
    run.replay.note && remark(run.replay.note),
  ];
}

/** Bits that are not a float have no format. */
function bitsLine(bits, format, value = format && shortest(floatValue(bits, format))) {
  return styled("div", "unbroken", [
    value && `${value} `,
    styled("code", "quiet", hex(bits, format)),
  ]);
}

const operandLines = (kernel, inputs) =>
  inputs.map((bits, place) =>
    isSigned(kernel, place)
      ? bitsLine(bits, null, `${bits | 0}`)
      : bitsLine(bits, operandFormat(kernel, place)),
  );

const outputLines = (kernel, outputs) =>
  outputs
    .filter((bits) => bits !== null)
    .map((bits) => bitsLine(bits, kernel.gives_float ? data.formats[kernel.dtype] : null));
