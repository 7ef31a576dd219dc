// Helpers for every view. Names come from users' files, so they are set as text and never as HTML.
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, content, className) {
  const node = document.createElement(tag);
  node.append(...[content ?? ""].flat());
  if (className) node.className = className;
  return node;
}

/** A cell is a number, text or a node. */
function fillTable(id, headings, rows) {
  const isNumber = (column) => rows.some((row) => typeof row[column] === "number");
  const numeric = headings.map((_, column) => (isNumber(column) ? "number" : ""));
  const shown = (cell) => (typeof cell === "number" ? numberText(cell) : cell);
  const line = (tag, cells) =>
    element("tr", cells.map((cell, column) => element(tag, shown(cell), numeric[column])));
  byId(id).replaceChildren(
    element("thead", line("th", headings)),
    element("tbody", rows.map((row) => line("td", row))),
  );
}

function numberText(value) {
  if (Math.abs(value) >= 1e12) return value.toExponential(2);
  return value.toLocaleString("en", Number.isInteger(value) ? {} : { maximumSignificantDigits: 4 });
}

/** Replace the options of a <select>. Its selection is kept if it is among the new names. */
function setOptions(select, names, preferred) {
  const chosen = [select.value, preferred].find((name) => names.includes(name)) ?? names[0];
  select.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
}

/** Commas separate alternatives. A name matches if it contains every word of one alternative. */
function matcher(input) {
  const alternatives = input.value.toLowerCase().split(",").map((part) => part.match(/\S+/g));
  const wanted = alternatives.filter(Boolean);
  return (name) =>
    !wanted.length || wanted.some((words) => words.every((w) => name.toLowerCase().includes(w)));
}

const isShownDevice = (name) => matcher(byId("device-filter"))(name);

function verdictMark(verdict, text) {
  const [sign, style] = { pass: ["✓", "yes"], fail: ["✗", "no"] }[verdict] ?? ["–", "quiet"];
  return element("span", `${sign} ${text}`, style);
}
