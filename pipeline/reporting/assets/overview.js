// The Overview: sort and filter the table of devices and kernels, and mark its failures.

function showOverview() {
  const grid = byId("grid");
  if (!grid) return;
  const isShownKernel = matcher(byId("kernel-filter"));
  const hidden = [...grid.tHead.rows[0].cells].map(
    ({ dataset }) => "kernel" in dataset && !isShownKernel(`${dataset.kernel} ${dataset.aliases}`),
  );
  for (const row of grid.rows) {
    const profile = byId("profile-choice").value || row.dataset.profile;
    for (const cell of row.cells) {
      cell.hidden = hidden[cell.cellIndex];
      const fails = cell.dataset.fails?.split("|").includes(profile);
      cell.classList.toggle("fails", Boolean(profile && fails));
    }
  }
}

function sortGrid(heading) {
  const body = byId("grid").tBodies[0];
  const sign = heading.ariaSort === "descending" ? 1 : -1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  // A device that lacks the kernel goes last in either direction.
  const order = (row) => sign * Number(row.cells[heading.cellIndex].dataset.order ?? sign * 1e300);
  body.append(...[...body.rows].sort((a, b) => order(a) - order(b)));
}

function onGridClick({ target }) {
  const cell = target.closest("td, th");
  if (!cell) return;
  const heading = byId("grid").tHead.rows[0].cells[cell.cellIndex];
  if (cell === heading) sortGrid(heading);
  else if (heading.dataset.kernel) location.hash = `kernel/${heading.dataset.kernel}`;
}
