// The colours, layout and axes that all charts share.

// Okabe and Ito's colours, which readers of any colour vision can tell apart.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f7f7f", "#000"];
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "pentagon", "hexagram"];
const INK = "#1c2128";

const colour = (number) => COLOURS[number % COLOURS.length];
const symbol = (number) => SYMBOLS[number % SYMBOLS.length];

/** Escape a label, since Plotly would interpret HTML tags and `%{...}` in it. */
const escaped = (text) => String(text).replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);

function plot(id, traces, { xaxis, yaxis, ...more }) {
  const axis = { gridcolor: "#eaeef2", linecolor: "#d8dee4", zeroline: false, automargin: true };
  const layout = {
    font: { family: "system-ui, sans-serif", size: 12, color: INK },
    margin: { t: 10, r: 10, b: 40, l: 60 },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", itemsizing: "constant" },
    hoverlabel: { namelength: -1 },
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ...yaxis },
    ...more,
  };
  Plotly.react(byId(id), traces, layout, { displayModeBar: false, responsive: true });
}

/** A logarithmic axis cannot show zero or infinity, so values are clamped to labelled ends. */
function clampedAxis(title, least, most, [leastText, mostText]) {
  const decades = Math.log10(most / least);
  const ticks = [];
  const steps = decades <= 4 ? [1, 2, 5] : [1];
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
