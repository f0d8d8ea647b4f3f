// The explorer. Every figure is looked up at the current stop; only what depends on the cost panel is worked out here.

const panel = one("#explorer");
const explorer = JSON.parse(one("#explorer-data").textContent);
const [slider, box, prices, level] = ["#slider", "#threshold", "#costs", "#level"].map((id) => one(id));
const plots = all(".chart", panel).map((element) => new Chart(element, explorer.charts));
const BY_ROW = -1; // The step of actions taken row by row. Where a fit has them, they are the last row of each table.
let fit, groups, points, intervals, step, costs, prevalence;

// The total cost of a confusion matrix, in a population of its size with the prevalence in use.
function costOf({ tp, fp, tn, fn }, price) {
  const rows = tp + fp + tn + fn;
  const up = price.prevalence === null ? 1 : (price.prevalence * rows) / (tp + fn);
  const down = price.prevalence === null ? 1 : ((1 - price.prevalence) * rows) / (fp + tn);
  return up * (price.tp * tp + price.fn * fn) + down * (price.fp * fp + price.tn * tn);
}

// By Bayes' rule, to three digits.
function precisionAt({ tp, fp, tn, fn }, prevalence) {
  const caught = (prevalence * tp) / (tp + fn);
  const alarms = ((1 - prevalence) * fp) / (fp + tn);
  return Number((caught / (caught + alarms)).toPrecision(3));
}

// The hull runs from the highest threshold down, and the highest wins a tie.
function leastCost(price) {
  const totals = fit.hull.map((corner) => costOf(groups[fit.chooser][corner], price));
  const least = Math.min(...totals);
  return fit.hull[totals.findIndex((total) => total <= least + 1e-14 * Math.abs(least))];
}

function objectionTo({ tp, fp, tn, fn, prevalence }) {
  if (prevalence !== null && !(prevalence > 0 && prevalence < 1)) return "The prevalence must lie between 0 and 100%.";
  return fp < tn && fn < tp ? "These costs favour both errors. Write a loss as a positive number." : "";
}

// Costs that differ by row come with the page, and then the panel is disabled.
function reprice() {
  const price = Object.fromEntries(all("input", prices).map((input) => [input.name, Number(input.value)]));
  price.prevalence = prices.elements.prevalence.value === "" ? null : price.prevalence / 100;
  prevalence = price.prevalence;
  const objection = (one("#refusal").textContent = prices.disabled ? "" : objectionTo(price));
  one("#totals").hidden = one("[data-chart=cost]").hidden = one("[data-criterion=cost]").disabled = objection !== "";
  costs = points.map((row) => ({ step: row.step, x: row.x, cost: row.cost ?? costOf(row, price) + (row.review_cost ?? 0) }));
  if (!prices.disabled) fit.best.cost = objection ? null : leastCost(price);
  const least = fit.best.cost ?? 0;
  for (const [id, at] of Object.entries({ least, nobody: Number(slider.max), everybody: 0 })) {
    one(`#${id}`).textContent = write(costs[at].cost, "cost");
  }
  return plots.find((plot) => plot.element.dataset.chart === "cost").set({ least }, { costs });
}

const groupOf = (element) => Number(element.closest("[data-group]")?.dataset.group ?? one("#group").value);

function moveTo(stop, typing = false) {
  step = stop;
  const isByRow = step === BY_ROW;
  const row = points.at(step);
  slider.value = isByRow ? slider.max : step;
  box.placeholder = isByRow ? "Row by row" : "Flag nobody";
  one("#by-row").hidden = !isByRow;
  if (!typing) box.value = row.threshold ?? "";
  slider.ariaValueText = row.threshold ?? box.placeholder;
  for (const cell of all("[data-value]", panel)) {
    cell.textContent = write(groups[groupOf(cell)].at(step)[cell.dataset.value], cell.dataset.form);
  }
  for (const cell of all("[data-interval]", panel)) {
    const ends = ["_low", "_high"].map((end) => intervals.at(step)[cell.dataset.interval + end]);
    cell.textContent = ends.includes(null) ? "" : ends.map((end) => write(end, cell.dataset.form)).join(" – ").replace("% ", " ");
  }
  one("#cost").textContent = write(costs.at(step).cost, "cost");
  one("#in-use").hidden = prevalence === null;
  one("#in-use b").textContent = write(precisionAt(row, prevalence), "rate");
  for (const button of all("[data-criterion]")) button.ariaPressed = fit.best[button.dataset.criterion] === step;
  return Promise.all(plots.map((plot) => plot.set({ step })));
}

async function showGroup(stop = step) {
  const group = groupOf(panel);
  points = groups[group];
  const block = group * level.length + Number(level.value);
  intervals = fit.intervals.filter((row) => row.block === block);
  one("#confidence").textContent = `With ${level.selectedOptions[0].text} intervals`;
  for (const cell of all("[data-fact]", panel)) {
    cell.textContent = fit.facts[groupOf(cell)][level.value][cell.dataset.fact] ?? cell.textContent;
  }
  const bins = fit.bins.filter((bin) => bin.group === group);
  await Promise.all([...plots.map((plot) => plot.set({ step: stop }, { points, bins })), reprice(), moveTo(stop)]);
}

async function openFit(number) {
  one("#fit").value = number;
  const opened = await unpack(explorer.fits[number]);
  if (Number(one("#fit").value) !== number) return; // Another was chosen meanwhile.
  fit = opened;
  groups = fit.facts.map((_, group) => fit.points.filter((row) => row.group === group));
  slider.max = groups[0].filter((row) => row.step !== BY_ROW).length - 1;
  one("#as-good").hidden = !fit.as_good;
  one("#as-good").textContent = `Any cutoff ${fit.as_good} may be as good as the one that this opens at.`;
  await showGroup(fit.best.start);
}

function relabel() {
  const words = explorer.words[one("#terminology").value];
  for (const label of all("[data-word]")) label.textContent = words[label.dataset.word];
  return Promise.all(plots.map((plot) => plot.draw(words)));
}

// A typed threshold goes up to the next stop, or under the strict rule down: where every score is a stop,
// that flags the same rows.
function takeTyped(typing) {
  if (box.value === "") return typing || moveTo(step);
  const typed = box.valueAsNumber;
  const next = points.findIndex((row) => row.threshold === null || row.threshold >= typed);
  return moveTo(explorer.strict && points[next].threshold !== typed ? Math.max(next - 1, 0) : next, typing);
}

function drag({ view, element, spec, padding }, event) {
  const frame = element.getBoundingClientRect();
  const pointer = [event.clientX - frame.left - padding.left, event.clientY - frame.top - padding.top];
  const scales = [view.scale("x"), view.scale("y")];
  const distance = (row) => Math.hypot(...spec.usermeta.drag.map((field, i) => scales[i](row[field] ?? 1) - pointer[i]));
  const distances = points.filter((row) => row.step !== BY_ROW).map(distance);
  moveTo(distances.lastIndexOf(Math.min(...distances)));
}

await openFit(0);
await relabel();
slider.oninput = () => moveTo(slider.valueAsNumber);
box.oninput = () => takeTyped(true);
box.onchange = () => takeTyped(false);
box.onkeydown = (event) => {
  const move = { ArrowUp: 1, ArrowDown: -1 }[event.key];
  if (!move) return;
  event.preventDefault();
  const next = slider.valueAsNumber + move;
  if (next >= 0 && next <= Number(slider.max)) moveTo(next);
};
prices.oninput = () => Promise.all([reprice(), moveTo(fit.best.cost ?? step)]);
one("#fit").onchange = (event) => openFit(Number(event.target.value));
one("#group").onchange = level.onchange = () => showGroup();
one("#terminology").onchange = relabel;
one("#rates").onchange = () => all(".tradeoff .chart").forEach((chart) => (chart.hidden = !chart.hidden));
for (const button of all("[data-criterion]")) button.onclick = () => moveTo(fit.best[button.dataset.criterion]);
for (const plot of plots) {
  // A finger may only be scrolling past, so it moves the threshold once it taps or slides sideways.
  plot.element.onpointerdown = (event) => {
    if (event.button !== 0) return;
    plot.element.setPointerCapture(event.pointerId);
    if (event.pointerType !== "touch") drag(plot, event);
  };
  plot.element.onpointermove = plot.element.onpointerup = (event) => {
    if (plot.element.hasPointerCapture(event.pointerId)) drag(plot, event);
  };
}
