// The Kernel view: one kernel's errors on each device.

const MAX_CURVES = COLOURS.length;
const NAN_AGAINST_NUMBER = -1;
const MIN_ERROR = 0.1;
const MAX_ERROR = 1e9;

function showKernel(data, name) {
  if (!Object.keys(data.kernels).length) return;
  setOptions(byId("kernel-choice"), Object.keys(data.kernels), "sin");
  if (Object.hasOwn(data.kernels, name)) byId("kernel-choice").value = name;
  name = byId("kernel-choice").value;
  const kernel = data.kernels[name];
  const entries = kernel.entries
    .map((entry) => ({ ...entry, label: data.labels[entry.series] }))
    .filter((entry) => isShownDevice(entry.label))
    .map((entry) => ({ ...entry, curve: entry.curve?.map(decoded) }))
    .sort((a, b) => b.max_error - a.max_error);
  const distinct = merged(entries.filter((entry) => entry.curve));
  const drawn = distinct.slice(0, MAX_CURVES);
  const profiles = entries.flatMap((entry) => entry.verdicts.map(([profile]) => profile));
  const limited = [...new Set(profiles)].filter((p) => limitsOf(kernel, entries, p).length);
  setOptions(byId("limit-choice"), limited.sort(), limited.includes("opencl-full") ? "opencl-full" : null);

  byId("definition").textContent = `${kernel.dtype}: ${kernel.definition}`;
  byId("kernel-note").textContent =
    drawn.length < distinct.length
      ? `The charts show the worst ${drawn.length} of ${distinct.length} curves. Use the device filter to see the others.`
      : "";
  byId("float-charts").hidden = !drawn.length;
  if (drawn.length) {
    drawCurves(kernel, data.formats[kernel.operandDtype], drawn, limitsOf(kernel, entries, byId("limit-choice").value));
    drawHistogram(data, drawn);
  }
  fillClasses(data, entries);
  fillWorst(data, kernel, entries);
}

/** The inverse of `_encoded` in charts.py. */
function decoded(code) {
  if (code < 0) return code === NAN_AGAINST_NUMBER ? code : null;
  return Number(`${code % 1000}e${Math.floor(code / 1000) - 2}`);
}

/** Devices with the same errors would hide one another, so they are drawn once. */
function merged(entries) {
  const groups = Map.groupBy(entries, (entry) => String([entry.coverage, entry.curve, entry.histogram]));
  return [...groups.values()].map(([first, ...alike]) => ({
    ...first,
    label: first.label + (alike.length ? `, and ${alike.length} more with the same errors` : ""),
  }));
}

/** A profile can have several limits, since build options can change what it allows. */
function limitsOf(kernel, entries, profile) {
  const verdicts = entries.flatMap((entry) => entry.verdicts).filter(([name]) => name === profile);
  const limits = verdicts.map(([, id]) => kernel.limits[id]?.map(decoded) ?? []);
  const distinct = new Map(limits.map((limit) => [String(limit), limit]));
  return [...distinct.values()].filter((limit) => limit.some((value) => value !== null));
}

const traceName = (entry) => escaped(`${entry.label} (${entry.coverage})`);

/** A sweep of only a few binades draws a very short line, so it gets large markers. */
function markerSize({ coverage, curve }) {
  if (coverage === "sample") return 5;
  return curve.filter((error) => error !== null).length < 8 ? 10 : 2;
}

function drawCurves(kernel, format, entries, limits) {
  const slots = slotsOf(format);
  const names = slots.map((slot) => binadeName(slot, format));
  const errors = entries.flatMap((entry) => entry.curve);
  const lowestLimit = Math.min(...limits.flat().filter((limit) => limit !== null), Infinity);
  const highest = Math.max(2, ...errors, lowestLimit < Infinity ? lowestLimit : 0);
  const top = Math.min(highest * 1.5, MAX_ERROR);
  const hasNans = errors.includes(NAN_AGAINST_NUMBER);
  const nanLevel = top * (top / MIN_ERROR) ** 0.08;
  const place = (error) =>
    error === NAN_AGAINST_NUMBER ? nanLevel : Math.min(Math.max(error, MIN_ERROR), top);
  const trace = (curve, y) => ({
    y: slots.map((slot) => (curve[slot] === null ? null : y(curve[slot]))),
    text: slots.map((slot, x) => {
      const error = curve[slot] === NAN_AGAINST_NUMBER ? "a NaN against a number" : curve[slot];
      return `from ${names[x]}: ${error}`;
    }),
    hoverinfo: "text+name",
  });
  // A sweep is drawn as a line, since it covers every input between its points. A sample does not.
  const traces = entries.map((entry, number) => ({
    ...trace(entry.curve, place),
    name: traceName(entry),
    mode: entry.coverage === "sample" ? "markers" : "lines+markers",
    marker: { color: colour(number), symbol: symbol(number), size: markerSize(entry), opacity: 0.8 },
    line: { color: colour(number), width: 2, shape: "hvh" },
  }));
  traces.push(
    ...limits.map((limit, number) => ({
      ...trace(limit, (error) => error),
      name: `limit: ${escaped(byId("limit-choice").value)}`,
      showlegend: !number,
      mode: "lines",
      line: { color: INK, width: 1.5, dash: "dash", shape: "hvh" },
    })),
  );

  const yaxis = clampedAxis("error", MIN_ERROR, top, ["≤ 0.1", top < MAX_ERROR ? "" : "≥ 1e9"]);
  if (hasNans) {
    yaxis.tickvals.push(nanLevel);
    yaxis.ticktext.push("NaN");
    yaxis.range[1] += Math.log10(nanLevel / top);
  }
  const used = [...slots.keys()].filter((x) => entries.some(({ curve }) => curve[slots[x]] !== null));
  const [first, last] = [used[0] - 2, used.at(-1) + 2];
  const every = 2 ** Math.max(Math.ceil(Math.log2((last - first) / 18)), 0);
  const ticks = [...slots.keys()].filter((x) => (exponentOf(slots[x], format) ?? NaN) % every === 0);
  const xaxis = {
    title: { text: `${kernel.arity > 1 ? "first operand" : "operand"} (${format.name})` },
    range: [first, last],
    tickvals: [...ticks, (slots.length - 1) / 2],
    ticktext: [...ticks.map((x) => names[x]), "0"],
  };
  plot("curves", traces, { xaxis, yaxis });
}

function drawHistogram(data, entries) {
  const power = (limit) => (limit < 2048 ? limit : `2<sup>${Math.log2(limit)}</sup>`);
  const names = [...data.bins.map((limit) => `≤ ${power(limit)}`), "more"];
  const last = Math.max(2, ...entries.map(({ histogram }) => histogram.findLastIndex(Boolean)));
  const traces = entries.map((entry, number) => {
    const counts = entry.histogram.slice(0, last + 1);
    const total = counts.reduce((a, b) => a + b);
    return {
      type: "bar",
      name: traceName(entry),
      x: names.slice(0, last + 1),
      y: counts.map((lanes) => lanes / total || null),
      hovertext: counts.map((lanes) => `${numberText(lanes)} lanes`),
      hoverinfo: "x+text+name",
      marker: { color: colour(number) },
    };
  });
  plot("histogram", traces, {
    showlegend: false,
    xaxis: { title: { text: "error" }, type: "category" },
    yaxis: { title: { text: "share of lanes" }, type: "log", dtick: 1, exponentformat: "power" },
  });
}

function fillClasses(data, entries) {
  const used = [...data.classes.keys()].filter((i) => entries.some(({ classes }) => classes[i]));
  const rows = entries.map((entry) => [
    entry.label,
    entry.coverage,
    entry.max_error >= 1e6 ? entry.max_error.toExponential(2).replace("+", "") : entry.max_error,
    ...used.map((i) => entry.classes[i] || null),
    entry.verdicts.filter(([, , v]) => v !== "unjudged").map(([profile, , verdict, isOlder]) =>
      isOlder ? verdictMark(null, `${profile}: ${verdict}, by older rules`) : verdictMark(verdict, profile)),
  ]);
  const classes = used.map((i) => data.classes[i]);
  fillTable("classes", ["device", "coverage", "largest error", ...classes, "verdicts"], rows);
}

function fillWorst(data, kernel, entries) {
  const [operandFormat, format] = [data.formats[kernel.operandDtype], data.formats[kernel.dtype]];
  const formatOf = (place) => (place < kernel.floatOperands ? operandFormat : null);
  const operandText = (bits, place) =>
    kernel.endsWithInteger && !formatOf(place) ? integerText(bits) : bitsText(bits, formatOf(place));
  const rows = entries.flatMap((entry) =>
    entry.worst.map(([role, inputs, output, reference], number) => {
      const words = inputs.map((bits, place) =>
        kernel.endsWithInteger && !formatOf(place) ? bits | 0 : hex(bits, formatOf(place)));
      const command = data.replay[entry.run_id]
        .replace("{meaning}", () => kernel.meaning)
        .replace("{inputs}", words.join(" "))
        .replace("{kernel}", kernel.name);
      return [
        number ? "" : entry.label,
        role,
        inputs.map(operandText),
        ...[output, reference].map((bits) => bitsText(bits, kernel.givesFloat ? format : null)),
        element("code", command),
      ];
    }),
  );
  fillTable("worst", ["device", "lane", "operands", "output", "reference", "command to run it again"], rows);
}

/** Bits that are not a float have no format. */
function bitsText(bits, format) {
  if (bits === null) return "";
  const value = format ? `${shortest(floatValue(bits, format))} ` : "";
  return element("div", [value, element("code", hex(bits, format), "quiet")]);
}

const integerText = (bits) => element("div", [`${bits | 0} `, element("code", hex(bits), "quiet")]);
