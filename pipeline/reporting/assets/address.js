// The address holds all that the reader has chosen: #view/kernel?name=value. Views only read it.

/** The address's `view` and `kernel`, and its parameters. */
let state = {};

/** These stay when the reader goes to another view. */
const LASTING = [
  "devices",
  "only",
  "kernels",
  "profile",
  "sort",
  "order",
  "limit",
  "left",
  "right",
  "key",
];

function readAddress() {
  const [, view, kernel = "", query] = location.hash.match(/^#?([^/?]*)(?:\/([^?]*))?\??(.*)$/s);
  const parameters = new URLSearchParams(`${query}&kernel=${kernel}`);
  state = { ...Object.fromEntries(parameters), view: view || "summary" };
}

function addressOf({ view, kernel, ...parameters }) {
  const path =
    view === "kernel" && kernel
      ? `kernel/${encodeURIComponent(kernel).replaceAll("%3A", ":")}`
      : view;
  const query = String(
    new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)),
  );
  return `#${path}${query && "?"}${query}`;
}

/** The address after some changes. Naming a `view` starts afresh, apart from the lasting choices. */
function changed(changes) {
  const kept = changes.view
    ? Object.fromEntries(LASTING.map((name) => [name, state[name]]))
    : state;
  return addressOf({ ...kept, ...changes });
}

const link = (content, changes, properties) =>
  element("a", content, { href: changed(changes), ...properties });

/** Change the address without adding to the browser's history. */
function replaceAddress(changes) {
  history.replaceState(null, "", changed(changes));
  readAddress();
}

const notify = (content) => byId("notices").append(element("p", content));

/**
 * Fill a <select> from [value, text] pairs, and return the value that the address has for it.
 * If that is not on offer, the reader is told, and the first is used.
 */
function chosen(id, options) {
  const select = byId(id);
  const asked = state[select.name];
  const found = options.find(([value]) => value === asked);
  const [value, text] = found ?? options[0] ?? [];
  if (asked && !found && options.length)
    notify(`“${asked}” is not among the choices here, so this shows ${text}.`);
  select.replaceChildren(
    ...options.map(([each, its]) => new Option(its, each, false, each === value)),
  );
  select.closest("label").hidden = !options.length;
  return value;
}

const asOptions = (names) => [...new Set(names)].map((name) => [name, name]);

/**
 * Commas separate alternatives. A name matches if it contains every word of one alternative.
 * A word that is a host's whole name must be whole there too, so that h1 does not bring h10.
 */
function matches(filter = "", name) {
  const alternatives = filter
    .toLowerCase()
    .split(",")
    .map((part) => part.match(/\S+/g))
    .filter(Boolean);
  const has = (word) =>
    (data.hosts.includes(word) ? name.toLowerCase().split(" ") : name.toLowerCase()).includes(word);
  return !alternatives.length || alternatives.some((words) => words.every(has));
}

/** A link to one timeline sets `only`, which is its whole name. */
const isShownTimeline = (label) =>
  (!state.only || state.only === label) && matches(state.devices, label);

function noDeviceMatches(what = "") {
  const filters = [state.only, state.devices]
    .filter(Boolean)
    .map((text) => `“${text}”`)
    .join(" and ");
  return nothing([
    `No device ${what && `${what} `}matches ${filters}. `,
    link("Show all devices.", { devices: "", only: "" }),
  ]);
}
