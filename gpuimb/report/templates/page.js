// What the explorer and the report share: reading packed tables, writing numbers, and keeping charts drawn.

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// A row of buttons, of which one is pressed.
function onChoice(group, choose) {
  for (const button of all("button", group)) {
    button.onclick = () => {
      for (const other of all("button", group)) other.ariaPressed = other === button;
      choose(button.value);
    };
  }
}

// What the reader has chosen is kept in the address, so that a reload or a link brings it back.
const saved = () => new URLSearchParams(location.hash.slice(1));

// Each value is a text, a list of them, or null to forget it.
function remember(choices) {
  if (location.protocol === "about:") return; // A notebook's frame has no address.
  const state = saved();
  for (const [name, value] of Object.entries(choices)) {
    state.delete(name);
    for (const each of [value ?? []].flat()) state.append(name, each);
  }
  history.replaceState(null, "", `#${state}`);
}

function download(name, url) {
  Object.assign(document.createElement("a"), { download: name, href: url }).click();
}

// The inverse of `pack` in packing.py. Each table comes back as a list of rows.
async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const { tables, ...unpacked } = JSON.parse(await new Response(stream).text());
  for (const [name, columns] of Object.entries(tables)) {
    const rows = (unpacked[name] = []);
    for (const [column, { cells, scale }] of Object.entries(columns)) {
      let total = 0;
      cells.forEach((cell, i) => ((rows[i] ??= {})[column] = scale && cell !== null ? (total += cell) / scale : cell));
    }
  }
  return unpacked;
}

// Measures arrive rounded, so these only spell them.
const FORMS = Object.fromEntries(
  Object.entries({
    count: { maximumFractionDigits: 3 },
    rate: { style: "percent", minimumFractionDigits: 1, maximumFractionDigits: 8 },
    ratio: { maximumFractionDigits: 10 },
    index: { minimumFractionDigits: 3 },
    cost: { maximumFractionDigits: 2, maximumSignificantDigits: 3, roundingPriority: "morePrecision" },
  }).map(([form, options]) => [form, new Intl.NumberFormat("en", options)]),
);
const write = (value, form) => (value === null || Number.isNaN(value) ? "–" : FORMS[form].format(value));

const PADDING = { left: 54, top: 10, right: 15, bottom: 40 };
const PAPER = matchMedia("print");
const PAPER_WIDTH = 960; // What page.css leaves for a table, on A4 or Letter.
const EMBEDDING = { actions: false, renderer: "svg", mode: "vega-lite" };

// A Vega view that fills its element, and remembers its tables and parameters for when it is drawn anew.
class Chart {
  tables = {};
  parameters = {};

  constructor(element, specs) {
    const spec = specs[element.dataset.chart];
    Object.assign(this, { element, spec, padding: { ...PADDING, ...spec.usermeta?.padding } });
    new ResizeObserver(() => this.view && this.set()).observe(element);
    PAPER.addEventListener("change", () => this.set());
    element.after(this.saveButtons());
  }

  saveButtons() {
    const buttons = Object.assign(document.createElement("span"), { className: "save" });
    for (const format of ["png", "svg"]) {
      const button = buttons.appendChild(document.createElement("button"));
      button.textContent = format.toUpperCase();
      button.ariaLabel = `Save ${this.element.ariaLabel} as ${button.textContent}`;
      button.onclick = () => this.save(format);
    }
    return buttons;
  }

  // The specification, with the words and the tables of the moment.
  filled() {
    const spec = JSON.parse(JSON.stringify(this.spec).replace(/<<(\w+)>>/g, (_, key) => this.words[key]));
    return { ...spec, datasets: { ...spec.datasets, ...this.tables } };
  }

  async draw(words = {}) {
    this.words = words;
    const spec = { ...this.filled(), width: 1, height: 1, padding: this.padding, autosize: "none" };
    const { view } = await vegaEmbed(this.element, spec, EMBEDDING);
    this.view?.finalize();
    this.view = view;
    return this.set(this.parameters);
  }

  // An image for a slide: in light colours, with a title and any key that the page shows beside the chart.
  async save(format) {
    const spec = this.filled();
    const caption = one("figcaption", this.element.closest("figure"));
    const text = one("b", caption).textContent;
    const { dataset } = this.element;
    const subtitle = [this.subtitle ?? dataset.subtitle, one("span", caption)?.textContent, dataset.legend].filter(Boolean);
    Object.assign(spec, { width: 560, height: 360, padding: 16, background: "white", title: { text, subtitle } });
    spec.layer.push(...(this.key?.layer ?? []));
    Object.assign(spec.datasets, this.key?.datasets);
    for (const parameter of spec.params ?? []) parameter.value = this.parameters[parameter.name] ?? parameter.value;
    const { view } = await vegaEmbed(document.createElement("div"), spec, EMBEDDING);
    download(`${text}.${format}`, await view.toImageURL(format, format === "png" ? 2 : 1));
    view.finalize();
  }

  set(parameters = {}, tables = {}) {
    Object.assign(this.parameters, parameters);
    Object.assign(this.tables, tables);
    const { view, element, padding } = this;
    if (!view) return;
    const used = JSON.stringify(this.spec);
    for (const [name, value] of Object.entries(parameters)) view.signal(name, value);
    for (const [name, rows] of Object.entries(tables)) {
      if (used.includes(`{"name":"${name}"}`)) view.data(name, rows.map((row) => ({ ...row })));
    }
    view.signal("width", Math.max(element.clientWidth - padding.left - padding.right, 1));
    view.signal("height", Math.max(element.clientHeight - padding.top - padding.bottom, 1));
    return view.runAsync();
  }
}

// Those that hold their own rows, and that nothing on the page changes.
function drawStandingCharts() {
  const specs = JSON.parse(one("#specs").textContent);
  const elements = all(".chart").filter((element) => element.dataset.chart in specs);
  return Promise.all(elements.map((element) => new Chart(element, specs).draw()));
}

// Paper cannot be unfolded or scrolled, so a table that is too wide for it is printed smaller.
addEventListener("beforeprint", () => {
  for (const details of all("details")) details.open = true;
  for (const table of all(".scroll table")) {
    table.classList.add("narrowest");
    table.style.setProperty("--shrink", Math.min(1, PAPER_WIDTH / table.offsetWidth));
    table.classList.remove("narrowest");
  }
});
