// The report: one filter over the leaderboard, the curves and the grid of techniques.

const overview = JSON.parse(one("#overview-data").textContent);
const savedClass = all("#class button").find(({ value }) => value === saved().get("class"));
if (savedClass) for (const button of all("#class button")) button.ariaPressed = button === savedClass;
const shownClass = () => one("#class [aria-pressed=true]")?.value ?? 0;
let tables = await unpack(overview.packed[shownClass()]);
const leaderboard = one("#leaderboard tbody");
const keyRows = all("#key tr");
const charts = all("#overview .chart").map((element) => new Chart(element, overview.charts));
const FOLDED_ROWS = 8;
let folded = !saved().has("all");
const pressed = (group) => all("[value][aria-pressed=true]", group).map((chip) => chip.value);

function passes(names) {
  return ["model", "technique"].every((kind) => {
    const chosen = pressed(one(`[data-filter=${kind}]`));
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
    [...rows].forEach((row) => row.classList.remove("folded"));
    for (const row of [...rows].filter((row) => !row.hidden).slice(FOLDED_ROWS)) {
      row.hidden = row.classList.toggle("folded", folded && !("featured" in row.dataset));
    }
  }
}

// The same rule as `emphasised` in comparison.py.
function emphasised(shown) {
  if (shown.length <= keyRows.length) return shown;
  const bests = shown.filter((fit) => fit === shown.find(({ model }) => model === fit.model));
  const wanted = [...new Set([...shown.filter((fit) => fit.featured), ...bests])].slice(0, keyRows.length);
  return shown.filter((fit) => wanted.includes(fit));
}

function showCurves() {
  const shown = overview.fits.filter(passes);
  const leaders = emphasised(shown);
  const isWhole = (share) => share >= 0.01 && Number(share.toFixed(2)) === share;
  const objection = (share, text) => SHARE_BOX.objection(share, text) || (isWhole(share) ? "" : "Type a whole percentage, from 1 to 100.");
  const recalls = all(".key input").map((input) => readBox(input, { percent: true, objection }) ?? NaN);
  one("#recall-refusal").textContent = refusalIn(one(".key"));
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
  const heading = `Precision at recall ${recalls.map((recall) => write(recall, "rate")).join(", ")}`;
  const lines = keyRows.slice(0, leaders.length).map((row) => all("span, td", row).map((cell) => cell.textContent));
  const labels = [heading, ...lines.map((line) => line.join("  ·  "))];
  const label = one("#class [aria-pressed=true]")?.textContent;
  for (const chart of charts) chart.subtitle = label ? `${overview.rows}, class ${label} against the rest` : overview.rows;
  return Promise.all(charts.map((chart) => chart.set({ slots, recalls, labels })));
}

async function showClass(number) {
  const opened = await unpack(overview.packed[number]);
  if (shownClass() !== number) return; // Another was chosen meanwhile.
  tables = opened;
  remember({ class: number });
  for (const chart of charts) chart.set({}, tables);
  await showCurves();
}

function sortBy(heading, order) {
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
  showReported(Number(number));
  one("#explore").scrollIntoView();
  (one("#slider") ?? one("#fit")).focus({ preventScroll: true });
}

for (const group of all("[data-filter]")) {
  const [every, ...chips] = all("button", group);
  const kind = group.dataset.filter;
  for (const chip of chips) chip.ariaPressed = saved().getAll(kind).includes(chip.value);
  every.ariaPressed = !pressed(group).length;
  group.onclick = ({ target }) => {
    if (target === every) chips.forEach((chip) => (chip.ariaPressed = false));
    else if (chips.includes(target)) target.ariaPressed = target.ariaPressed !== "true";
    every.ariaPressed = !pressed(group).length;
    remember({ [kind]: pressed(group) });
    showRows();
    showCurves();
  };
}
for (const button of all("#leaderboard thead button")) {
  const heading = button.parentElement;
  const [column, savedOrder] = saved().getAll("sort");
  if (column === String(heading.cellIndex)) sortBy(heading, savedOrder);
  button.onclick = () => {
    const order = { ascending: "descending", descending: "ascending" }[heading.ariaSort] ?? button.dataset.first;
    sortBy(heading, order);
    remember({ sort: [heading.cellIndex, order] });
  };
}
one("#more").onclick = () => {
  folded = !folded;
  remember({ all: folded ? null : "fits" });
  showRows();
};
if (one("#class")) onChoice(one("#class"), showClass);
one(".key").oninput = showCurves;
one("#overview").onclick = ({ target }) => {
  choose(target.closest("[data-fit]")?.dataset.fit ?? target.closest(".chart path")?.__data__?.datum?.fit);
};
// The filter stays on top, and grows as its buttons wrap. Focus must not scroll in under it.
new ResizeObserver(([{ target }]) => one("#overview").style.setProperty("--covered", `${target.offsetHeight + 12}px`)).observe(one(".filter"));
for (const chart of charts) if (chart.element.dataset.chart !== "scores") chart.key = overview.key;
showRows();
showCurves();
for (const chart of charts) chart.set({ names: overview.fits.map(({ fit }) => fit) }, tables);
await Promise.all(charts.map((chart) => chart.draw()));
