// The page's data, which content.py and page.py write.

let data;

async function unpacked(id) {
  const bytes = Uint8Array.from(atob(byId(id).textContent), (sign) => sign.charCodeAt(0));
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).text();
}

/** Give each result its kernel and its run, and each run its curves. */
async function loadData() {
  data = JSON.parse(await unpacked("data"));
  const curves = JSON.parse(await unpacked("curves"));
  for (const run of data.runs) run.curves = curves.sets[curves.of_runs[run.id]];
  const places = new Map(data.timelines.map((label, place) => [label, place]));
  for (const kernel of data.kernels) {
    for (const result of kernel.results) {
      Object.assign(result, {
        kernel,
        run: data.runs[result.run],
        verdicts: result.verdicts.map(unpackedVerdict),
      });
    }
    kernel.results.sort((a, b) => places.get(a.run.timeline) - places.get(b.run.timeline));
  }
  data.states = new Map(data.status.map((row) => [row.timeline, row.state]));
  data.latest = data.kernels.flatMap((kernel) =>
    kernel.results.filter((result) => result.is_latest),
  );
}

/** The result of one run for a kernel's name, whatever that name means in the run. */
function resultOf(runId, name) {
  const results = data.kernels
    .filter((kernel) => kernel.name === name)
    .flatMap((kernel) => kernel.results);
  return results.find((result) => result.run.id === runId);
}

/** The lanes of an integer kernel that are wrong. */
const wrongLanes = (result) => result.classes.slice(1).reduce((a, b) => a + b, 0);

/** What a result is ranked by. As in `stats`, one with no lane that has an error is the worst. */
function severity(result) {
  if (result.failure) return Number.MAX_VALUE;
  if (!result.kernel.has_errors) return wrongLanes(result);
  return result.error ?? (result.incomparable ? Number.MAX_VALUE : 0);
}

const worstFirst = (a, b) => severity(b) - severity(a) || b.incomparable - a.incomparable;

/** An error in about four characters. */
function errorText(error) {
  if (error === null) return "";
  if (error >= 999.5) return error.toExponential(0).replace("+", "");
  return error.toFixed(error > 0 && error < 9.995 ? 2 : 0);
}

/** The largest error, with any lanes that have none. */
function resultText(result) {
  if (result.failure) return "none";
  if (!result.kernel.has_errors)
    return wrongLanes(result) ? `${plural(wrongLanes(result), "lane")} wrong` : "all right";
  let error =
    result.error >= 1e6 ? result.error.toExponential(2).replace("+", "") : numberText(result.error);
  // An error that is just over a limit must not look equal to it.
  if (Number.isInteger(2 * error) && result.error > error && error < 1000)
    error = String(Number(result.error.toPrecision(8)));
  const nans =
    result.incomparable && `a NaN against a number on ${plural(result.incomparable, "lane")}`;
  return [error, nans].filter(Boolean).join(", and ");
}

const runText = ({ time, driver }) => (driver ? `${time}, driver ${driver}` : time);

const resultAddress = ({ kernel, run }) => ({
  view: "kernel",
  kernel: kernel.heading,
  only: run.timeline,
});
const resultLink = (content, result) => link(content, resultAddress(result));
