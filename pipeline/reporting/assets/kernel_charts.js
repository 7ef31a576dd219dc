// The charts of the Kernel view: errors by binade beside the limits, and a histogram.

const MAX_CURVES = COLOURS.length;
const NAN_AGAINST_NUMBER = -1;
const MIN_ERROR = 0.1;
const MAX_ERROR = 1e9;
/** Plotly's name and the legend's sign for each style of line. They tell apart limits of one colour. */
const DASHES = [
  ["dash", "╍╍"],
  ["dot", "┈┈"],
  ["solid", "──"],
  ["dashdot", "╸·"],
];

/** The inverse of `_encoded` in curves.py. */
function decoded(number) {
  if (number < 0) return number === NAN_AGAINST_NUMBER ? number : null;
  return Number(`${number % 1000}e${Math.floor(number / 1000) - 2}`);
}

/** `entries` have a `name` and a `result`, worst first. With no `profile`, each gets its own limit. */
function kernelCharts(kernel, entries, profile) {
  if (!kernel.has_errors) return null;
  const charted = entries.filter(({ result }) => result.run.curves?.[kernel.name]);
  const lacking = entries.filter(({ result }) => !result.run.curves).length;
  const distinct = merged(kernel, charted);
  const curves = distinct.slice(0, MAX_CURVES);
  const limits = limitsOf(kernel, curves, profile);
  const hasNoLine = limits.filter((limit) => !limit.isDrawn).map((limit) => limit.name);
  const notes = [
    curves.length < distinct.length &&
      `The charts show the worst ${curves.length} of ${distinct.length} curves. Filter the devices to see the others.`,
    lacking &&
      `To stay under 10 MB, the page has no charts of ${plural(lacking, "run")}. A report of one run has them.`,
    hasNoLine.length &&
      `No line is drawn for ${hasNoLine.join(" or ")}, which sets no limit here, or none in ulp by the first operand alone.`,
  ]
    .filter(Boolean)
    .map(remark);
  if (!curves.length) return notes;
  return [
    element("h2", "Largest error in each binade"),
    legend([
      ...curves.map((curve, number) =>
        legendEntry(number, [curve.names.join("; "), " ", coverageTag(curve.coverage)]),
      ),
      ...limits
        .filter((limit) => limit.isDrawn)
        .map((limit) => [limit.dash[1], limit.colour, `limit of ${limit.name}`]),
      ...unjudgedRegions(limits).map((region) => [
        "██",
        region.colour,
        `not judged by ${region.name}`,
      ]),
    ]),
    curveChart(kernel, curves, limits),
    notes,
    element("h2", "Share of lanes by error"),
    histogramChart(curves),
  ];
}

/** Devices with the same errors would hide one another, so they share a curve. */
function merged(kernel, entries) {
  const groups = Map.groupBy(entries, ({ result }) =>
    JSON.stringify([result.coverage, result.incomparable, result.run.curves[kernel.name]]),
  );
  return [...groups.values()].map((alike) => {
    const { coverage, incomparable, run } = alike[0].result;
    const { errors, histogram } = run.curves[kernel.name];
    const [names, results] = [alike.map((entry) => entry.name), alike.map((entry) => entry.result)];
    return { names, results, coverage, incomparable, histogram, errors: errors.map(decoded) };
  });
}

/** Profiles that set the same limit share a line. If there are several, one for a single curve has its colour. */
function limitsOf(kernel, curves, profile) {
  const found = curves.flatMap(({ results }, number) =>
    results
      .flatMap((result) => standingVerdicts(result, profile))
      .filter((verdict) => kernel.limits[verdict.limit])
      .map((verdict) => ({
        number,
        profile: verdict.profile,
        limit: kernel.limits[verdict.limit],
      })),
  );
  const groups = [...Map.groupBy(found, ({ limit }) => JSON.stringify(limit)).values()];
  const colours = groups.map((alike) =>
    groups.length > 1 && alike.every(({ number }) => number === alike[0].number)
      ? colour(alike[0].number)
      : INK,
  );
  return groups.map((alike, place) => {
    const errors = alike[0].limit.errors.map(decoded);
    const earlier = colours.slice(0, place).filter((each) => each === colours[place]).length;
    return {
      name: [...new Set(alike.map((each) => each.profile))].join(", "),
      colour: colours[place],
      dash: DASHES[earlier % DASHES.length],
      errors,
      isDrawn: errors.some((error) => error !== null),
      unjudged: alike[0].limit.unjudged,
    };
  });
}

/** Limits that leave the same binades unjudged share one shading. */
function unjudgedRegions(limits) {
  const groups = Map.groupBy(
    limits.filter((limit) => limit.unjudged.includes(1)),
    (limit) => String(limit.unjudged),
  );
  return [...groups.values()].map((alike) => ({
    name: alike.map((limit) => limit.name).join(", "),
    colour: `${alike[0].colour}1f`,
    binades: alike[0].unjudged,
  }));
}

/** A sweep of only a few binades draws a very short line, so it gets large markers. */
function markerSize({ coverage, errors }) {
  if (errors.filter((error) => error !== null).length < 8) return 10;
  return coverage === "sample" ? 5 : 2;
}

const curveName = ({ names }) =>
  escaped(names[0] + (names.length > 1 ? ` and ${names.length - 1} more` : ""));

function curveChart(kernel, curves, limits) {
  const format = data.formats[kernel.operand_dtype];
  const slots = slotsOf(format);
  const names = slots.map((slot) => binadeName(slot, format));
  const errors = curves.flatMap((curve) => curve.errors);
  const lowestLimits = limits
    .filter((limit) => limit.isDrawn)
    .map((limit) => Math.min(...limit.errors.filter((e) => e !== null)));
  const top = Math.min(Math.max(2, ...errors, ...lowestLimits) * 1.5, MAX_ERROR);
  const nanLevel = top * (top / MIN_ERROR) ** 0.08;
  const place = (error) =>
    error === NAN_AGAINST_NUMBER ? nanLevel : Math.min(Math.max(error, MIN_ERROR), top);
  const points = (values, y) => ({
    y: slots.map((slot) => (values[slot] === null ? null : y(values[slot]))),
    text: slots.map(
      (slot, x) =>
        `from ${names[x]}: ${values[slot] === NAN_AGAINST_NUMBER ? "a NaN against a number" : values[slot]}`,
    ),
    hoverinfo: "text+name",
  });
  const traces = [
    // A sweep is drawn as a line, since it covers every input between its points. A sample does not.
    ...curves.map((curve, number) => ({
      ...points(curve.errors, place),
      name: curveName(curve),
      mode: curve.coverage === "sample" ? "markers" : "lines+markers",
      marker: {
        color: colour(number),
        symbol: symbol(number),
        size: markerSize(curve),
        opacity: 0.8,
      },
      line: { color: colour(number), width: 2, shape: "hvh" },
    })),
    ...limits
      .filter((limit) => limit.isDrawn)
      .map((limit) => ({
        ...points(limit.errors, (error) => error),
        name: `limit of ${escaped(limit.name)}`,
        mode: "lines",
        line: { color: limit.colour, width: 1.5, dash: limit.dash[0], shape: "hvh" },
      })),
  ];
  const shapes = unjudgedRegions(limits).flatMap((region) =>
    stretches(slots.map((slot) => region.binades[slot])).map(([first, last]) => ({
      type: "rect",
      layer: "below",
      x0: first - 0.5,
      x1: last + 0.5,
      yref: "paper",
      y0: 0,
      y1: 1,
      fillcolor: region.colour,
      line: { width: 0 },
    })),
  );

  const yaxis = clampedAxis("error", MIN_ERROR, top, ["≤ 0.1", top < MAX_ERROR ? "" : "≥ 1e9"]);
  if (errors.includes(NAN_AGAINST_NUMBER)) {
    yaxis.tickvals.push(nanLevel);
    yaxis.ticktext.push("NaN");
    yaxis.range[1] += Math.log10(nanLevel / top);
  }
  const used = [...slots.keys()].filter((x) =>
    curves.some((curve) => curve.errors[slots[x]] !== null),
  );
  const [first, last] = [used[0] - 2, used.at(-1) + 2];
  const mostTicks = Math.min(innerWidth / 70, 18);
  const every = 2 ** Math.max(Math.ceil(Math.log2((last - first) / mostTicks)), 0);
  const ticks = [...slots.keys()].filter(
    (x) => (exponentOf(slots[x], format) ?? NaN) % every === 0,
  );
  const xaxis = {
    title: { text: `${kernel.arity > 1 ? "first operand" : "operand"} (${format.name})` },
    range: [first, last],
    tickvals: [...ticks, (slots.length - 1) / 2],
    ticktext: [...ticks.map((x) => names[x]), "0"],
  };
  return chart("curve-chart", "tall", traces, { xaxis, yaxis, shapes });
}

/** The first and the last place of each stretch of true values. */
function stretches(flags) {
  const firsts = [...flags.keys()].filter((x) => flags[x] && !flags[x - 1]);
  const lasts = [...flags.keys()].filter((x) => flags[x] && !flags[x + 1]);
  return firsts.map((first, number) => [first, lasts[number]]);
}

function histogramChart(curves) {
  const power = (limit) => (limit < 2048 ? limit : `2<sup>${Math.log2(limit)}</sup>`);
  const names = [...data.bins.map((limit) => `≤ ${power(limit)}`), "more"];
  const last = Math.max(2, ...curves.map(({ histogram }) => histogram.findLastIndex(Boolean)));
  const hasNans = curves.some((curve) => curve.incomparable);
  const traces = curves.map((curve, number) => {
    const counts = [...curve.histogram.slice(0, last + 1), ...(hasNans ? [curve.incomparable] : [])];
    const total = counts.reduce((a, b) => a + b);
    return {
      type: "bar",
      name: curveName(curve),
      x: [...names.slice(0, last + 1), ...(hasNans ? ["NaN against a number"] : [])],
      y: counts.map((lanes) => lanes / total || null),
      hovertext: counts.map((lanes) => plural(lanes, "lane")),
      hoverinfo: "x+text+name",
      marker: { color: colour(number) },
    };
  });
  return chart("histogram", "", traces, {
    xaxis: { title: { text: "error" }, type: "category" },
    yaxis: { title: { text: "share of lanes" }, type: "log", dtick: 1, exponentformat: "power" },
  });
}
