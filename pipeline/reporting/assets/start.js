// Show the view that the address names, and write the reader's choices into the address.

/** Each function fills its view's controls, and returns the rest of the view. */
const VIEWS = {
  summary: showSummary,
  overview: showOverview,
  kernel: showKernel,
  history: showHistory,
  behaviour: showBehaviour,
  fixtures: showFixtures,
  tuning: showTuning,
};
const VIEWS_OF_TIMELINES = ["summary", "overview", "kernel", "history"];

function show() {
  const [previous, focused, scrolled] = [
    state,
    document.activeElement,
    byId("grid-scroll")?.scrollLeft,
  ];
  readAddress();
  byId("notices").replaceChildren();
  if (!Object.hasOwn(VIEWS, state.view)) {
    notify(`There is no view named “${state.view}”, so this is the summary.`);
    state.view = "summary";
  }
  if (state.only && !state.after && VIEWS_OF_TIMELINES.includes(state.view)) {
    notify([
      "Only ",
      element("b", state.only),
      " is shown. ",
      link("Show all devices.", { only: "" }),
    ]);
  }
  for (const input of document.querySelectorAll("input")) {
    if (input.value !== (state[input.name] ?? "")) input.value = state[input.name] ?? "";
  }
  for (const node of document.querySelectorAll(".js-plotly-plot")) Plotly.purge(node);
  for (const section of document.querySelectorAll("section")) {
    section.hidden = section.id !== state.view;
    section
      .querySelector(".drawn")
      .replaceChildren(element("div", !section.hidden && VIEWS[state.view]()));
  }
  document
    .querySelector("nav")
    .replaceChildren(
      ...Object.keys(VIEWS).map((view) =>
        link(
          view,
          { view },
          { id: `tab-${view}`, ariaCurrent: view === state.view ? "page" : null },
        ),
      ),
    );

  // What was drawn is new, so put the reader back where they were.
  if (
    previous.view !== state.view ||
    previous.kernel !== state.kernel ||
    previous.only !== state.only
  )
    scrollTo(0, 0);
  else byId("grid-scroll")?.scrollTo(scrolled, 0);
  if (!focused.isConnected)
    (byId(focused.id) ?? byId(`tab-${state.view}`)).focus({ preventScroll: true });
}

function onInput({ target }) {
  // Another kernel or another filter leaves a change behind. A new left side may have been the right.
  const dropped =
    { kernel: ["before", "after"], devices: ["before", "after", "left", "right", "key"] }[
      target.name
    ] ?? [];
  const changes = {
    ...Object.fromEntries(dropped.map((name) => [name, ""])),
    [target.name]: target.value,
  };
  if (target.name === "left")
    changes.right = byId("right-choice").value === target.value ? "" : byId("right-choice").value;
  if (target.name === "right") changes.left = byId("left-choice").value;
  if (target.tagName === "SELECT") location.hash = changed(changes);
  else {
    replaceAddress(changes);
    show();
  }
}

async function start() {
  document.head.append(element("script", await unpacked("plotly")));
  await loadData();
  addEventListener("hashchange", show);
  addEventListener("input", onInput);
  show();
  document.body.dataset.ready = "";
}

start();
