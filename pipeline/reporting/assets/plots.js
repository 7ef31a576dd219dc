// The colours, layout and axes that all charts share.

// Okabe and Ito's colours, which readers of any colour vision can tell apart.
const COLOURS = [
  "#0072b2",
  "#d55e00",
  "#009e73",
  "#cc79a7",
  "#e69f00",
  "#56b4e9",
  "#7f7f7f",
  "#000000",
];
const SYMBOLS = [
  "circle",
  "square",
  "diamond",
  "triangle-up",
  "triangle-down",
  "pentagon",
  "hexagram",
];
const SYMBOL_SIGNS = ["●", "■", "◆", "▲", "▼", "⬟", "✶"];
const INK = "#1c2128";

const colour = (number) => COLOURS[number % COLOURS.length];
const symbol = (number) => SYMBOLS[number % SYMBOLS.length];
const legendEntry = (number, content) => [
  SYMBOL_SIGNS[number % SYMBOLS.length],
  colour(number),
  content,
];

/** Escape a label, since Plotly would interpret HTML tags and `%{...}` in it. */
const escaped = (text) => String(text).replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);

/** An element in which the chart is drawn once it is on the page, and so has a size. */
function chart(id, className, traces, { xaxis, yaxis, ...more }) {
  const axis = { gridcolor: "#eaeef2", linecolor: "#d8dee4", zeroline: false, automargin: true };
  const layout = {
    font: { family: "system-ui, sans-serif", size: 12, color: INK },
    margin: { t: 10, r: 10, b: 40, l: 50 },
    showlegend: false,
    hoverlabel: { namelength: -1 },
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ...yaxis },
    ...more,
  };
  const node = element("div", null, { id, className: `chart ${className}` });
  queueMicrotask(() =>
    Plotly.newPlot(node, traces, layout, { displayModeBar: false, responsive: true }),
  );
  return node;
}

/** Each entry is [sign, colour, content]. Plotly's own legend cannot wrap a long name. */
function legend(entries) {
  const item = ([sign, color, content]) => {
    const swatch = styled("span", "swatch", sign);
    swatch.style.color = color;
    return element("li", [swatch, content]);
  };
  return styled("ul", "legend", entries.map(item));
}

/** A logarithmic axis cannot show zero or infinity, so values are clamped to labelled ends. */
function clampedAxis(title, least, most, [leastText, mostText]) {
  const decades = Math.log10(most / least);
  const ticks = [];
  const steps = decades <= (innerWidth > 600 ? 4 : 2) ? [1, 2, 5] : [1];
  for (let power = Math.floor(Math.log10(least)); 10 ** power < most; power++) {
    ticks.push(...steps.map((step) => Number(`${step}e${power}`)));
  }
  const apart = 10 ** (decades / 25);
  const inner = ticks.filter((tick) => tick > least * apart && tick < most / apart);
  const text = (tick) => (tick >= 1e4 ? tick.toExponential().replace("+", "") : String(tick));
  return {
    title: { text: title },
    type: "log",
    range: [Math.log10(least) - decades / 30, Math.log10(most) + decades / 30],
    tickvals: [least, ...inner, most],
    ticktext: [leastText, ...inner.map(text), mostText],
  };
}
