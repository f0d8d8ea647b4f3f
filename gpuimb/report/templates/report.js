// The report: one filter over the leaderboard, the curves and the grid of techniques.

const overview = JSON.parse(one("#overview-data").textContent);
const shownClass = () => one("#class [aria-pressed=true]")?.value ?? 0;
let tables = await unpack(overview.packed[shownClass()]);
const leaderboard = one("#leaderboard tbody");
const keyRows = all("#key tr");
const charts = all("#overview .chart").map((element) => new Chart(element, overview.charts));
const FOLDED_ROWS = 8;
let folded = true;

function passes(names) {
  return ["model", "technique"].every((kind) => {
    const chosen = all(`[data-filter=${kind}] [value][aria-pressed=true]`).map((chip) => chip.value);
    return names[kind] === undefined || !chosen.length || chosen.includes(names[kind]);
  });
}

function showRows() {
  for (const element of all("[data-model], [data-technique]")) element.hidden = !passes(element.dataset);
  const count = [...leaderboard.rows].filter((row) => !row.hidden).length;
  const more = one("#more");
  more.hidden = count <= FOLDED_ROWS;
  more.textContent = folded ? `Show all ${count} fits` : `Show the first ${FOLDED_ROWS}`;
  for (const { rows } of [leaderboard, ...all("#by-class tbody")]) {
    for (const row of [...rows].filter((row) => !row.hidden).slice(FOLDED_ROWS)) row.hidden = folded;
  }
}

// The same rule as `comparison_chart`: all the fits if the key has room, or else the best of each model.
function showCurves() {
  const shown = overview.fits.filter(passes);
  const leads = (fit) => shown.length <= keyRows.length || fit === shown.find(({ model }) => model === fit.model);
  const leaders = shown.filter(leads).slice(0, keyRows.length);
  const recalls = all(".key input").map((input) => Math.round(input.valueAsNumber) / 100);
  one("#faint").hidden = leaders.length === shown.length;
  keyRows.forEach((row, slot) => {
    row.hidden = slot >= leaders.length;
    if (row.hidden) return;
    const number = (row.dataset.fit = overview.fits.indexOf(leaders[slot]));
    one("span", row).textContent = leaders[slot].fit;
    all("td", row).forEach((cell, i) => {
      const reading = tables.readings.find(({ fit, level }) => fit === number && level === recalls[i]);
      cell.textContent = write(reading?.precision ?? null, "rate");
    });
  });
  const slots = overview.fits.map((fit) => (shown.includes(fit) ? leaders.indexOf(fit) : null));
  return Promise.all(charts.map((chart) => chart.set({ slots, recalls })));
}

async function showClass(number) {
  const opened = await unpack(overview.packed[number]);
  if (shownClass() !== number) return; // Another was chosen meanwhile.
  tables = opened;
  for (const chart of charts) chart.set({}, tables);
  await showCurves();
}

function sortBy(heading) {
  const turned = { ascending: "descending", descending: "ascending" };
  const order = turned[heading.ariaSort] ?? one("button", heading).dataset.first;
  for (const other of heading.parentElement.cells) other.ariaSort = other === heading ? order : null;
  const keyOf = (row) => {
    const cell = row.cells[heading.cellIndex];
    return cell && cell.dataset.key === undefined ? cell.textContent : parseFloat(cell?.dataset.key);
  };
  const rows = [...leaderboard.rows].sort((...pair) => {
    const [a, b] = pair.map(keyOf);
    if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) - Number.isNaN(b);
    return (typeof a === "string" ? a.localeCompare(b) : a - b) * (order === "ascending" ? 1 : -1);
  });
  leaderboard.append(...rows);
  showRows();
}

function choose(number) {
  if (number === undefined) return;
  openFit(Number(number));
  one("#explore").scrollIntoView();
  (one("#slider") ?? one("#fit")).focus({ preventScroll: true });
}

for (const group of all("[data-filter]")) {
  const [every, ...chips] = all("button", group);
  group.onclick = ({ target }) => {
    if (target === every) chips.forEach((chip) => (chip.ariaPressed = false));
    else if (chips.includes(target)) target.ariaPressed = target.ariaPressed !== "true";
    every.ariaPressed = chips.every((chip) => chip.ariaPressed !== "true");
    showRows();
    showCurves();
  };
}
for (const button of all("#leaderboard thead button")) button.onclick = () => sortBy(button.parentElement);
one("#more").onclick = () => ((folded = !folded), showRows());
if (one("#class")) onChoice(one("#class"), showClass);
one(".key").oninput = showCurves;
one("#overview").onclick = ({ target }) => {
  choose(target.closest("[data-fit]")?.dataset.fit ?? target.closest(".chart path")?.__data__?.datum?.fit);
};
showRows();
showCurves();
for (const chart of charts) chart.set({ names: overview.fits.map(({ fit }) => fit) }, tables);
await Promise.all(charts.map((chart) => chart.draw()));
