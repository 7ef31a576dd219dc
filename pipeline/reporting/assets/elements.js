// Building the page's elements. Names come from users' files, so they are set as text, never as HTML.
"use strict";

const MAX_ROWS = 100;

const byId = (id) => document.getElementById(id);

/** `content` is text, a node or a nested list of them. Anything false in it is left out. */
function element(tag, content, properties = {}) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...[content].flat(Infinity).filter(Boolean));
  return node;
}

const styled = (tag, className, content) => element(tag, content, { className });
const quiet = (content) => styled("span", "quiet", content);
const remark = (content) => styled("p", "quiet", content);
const nothing = (content) => styled("p", "empty", content);
const unbroken = (content) => styled("span", "unbroken", content);
const code = (text) => element("code", text);
const lines = (items) => items.filter(Boolean).map((item) => element("div", item));

function numberText(value) {
  if (value === null) return "";
  if (Math.abs(value) >= 1e12 && value < Infinity) return value.toExponential(2).replace("+", "");
  return value.toLocaleString("en", Number.isInteger(value) ? {} : { maximumSignificantDigits: 4 });
}

const plural = (count, unit) => `${numberText(count)} ${unit}${count === 1 ? "" : "s"}`;

/** A cell is a number or any content. On a narrow screen, each row becomes a list of labelled values. */
function table(id, headings, rows) {
  const isEmpty = (cell) =>
    cell !== 0 && ![cell].flat(Infinity).some((part) => part?.textContent ?? part);
  const columns = [...headings.keys()].filter(
    (column) => !rows.every((row) => isEmpty(row[column])),
  );
  const kinds = headings.map((_, column) =>
    rows.some((row) => typeof row[column] === "number") ? "number" : "",
  );
  const cell = (value, column) => {
    const text = typeof value === "number" ? numberText(value) : value;
    const node = styled("td", kinds[column], !isEmpty(value) && element("div", text));
    node.dataset.label = headings[column];
    return node;
  };
  const head = element(
    "tr",
    columns.map((column) => styled("th", kinds[column], headings[column])),
  );
  const body = rows.map((row) =>
    element(
      "tr",
      columns.map((column) => cell(row[column], column)),
    ),
  );
  return element("table", [element("thead", head), element("tbody", body)], {
    id,
    className: "rows",
  });
}

/** Draw the first items of a long list, with a link to all of them. */
function firstOf(items, draw, most = MAX_ROWS) {
  if (items.length <= most || state.rows === "all") return draw(items);
  const more = link(`Show all ${numberText(items.length)}.`, { rows: "all" });
  return [draw(items.slice(0, most)), remark([`These are the first ${most}. `, more])];
}

/** A command line, with a button that copies it. */
function command(text) {
  // A line may break between words, but not after the dashes of an option.
  const words = code(text.split(/(?<= )/).map((word) => element("span", word)));
  const button = element("button", "Copy", { type: "button" });
  button.onclick = () => {
    // Unlike the clipboard's own interface, this also works on a page that is served without TLS.
    getSelection().selectAllChildren(words);
    if (document.execCommand("copy")) button.textContent = "Copied";
  };
  button.onblur = () => (button.textContent = "Copy");
  const blanks = text.match(/YOUR_[A-Z]+(\.[a-z]+)?/g);
  const hint =
    blanks && remark(`Replace ${blanks.join(" and ")}, which the warehouse does not hold.`);
  return [styled("div", "command", [words, button]), hint];
}

/** `ulpmap` with words that need no quotes, and the options that find the report's warehouse. */
const ulpmapCommand = (...words) => command(["ulpmap", ...words, data.common_options].join(" "));
