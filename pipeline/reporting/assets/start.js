// Unpack the page's data, and show the view that the URL's fragment names.

async function unpacked(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), (sign) => sign.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

function show(data) {
  const [asked, kernel] = location.hash.slice(1).split("/");
  const sections = [...document.querySelectorAll("section")];
  const view = sections.some(({ id }) => id === asked) ? asked : "overview";
  for (const section of sections) section.hidden = section.id !== view;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  }
  for (const node of document.querySelectorAll("[data-device]")) {
    node.hidden = !isShownDevice(node.dataset.device);
  }
  const views = { overview: showOverview, kernel: showKernel, fixtures: showFixtures, tuning: showTuning };
  views[view]?.(data, kernel);
  scrollTo(0, 0);
}

async function start() {
  document.head.append(element("script", await unpacked("plotly")));
  const data = JSON.parse(await unpacked("data"));
  addEventListener("hashchange", () => show(data));
  addEventListener("input", ({ target }) => {
    if (target.id === "kernel-choice") location.hash = `kernel/${target.value}`;
    else show(data);
  });
  byId("grid")?.addEventListener("click", onGridClick);
  show(data);
  document.body.dataset.ready = "";
}

start();
