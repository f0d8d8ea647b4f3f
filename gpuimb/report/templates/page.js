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

// A Vega view that fills its element, and remembers its tables and parameters for when it is drawn anew.
class Chart {
  tables = {};
  parameters = {};

  constructor(element, specs) {
    const spec = specs[element.dataset.chart];
    Object.assign(this, { element, spec, padding: { ...PADDING, ...spec.usermeta?.padding } });
    new ResizeObserver(() => this.view && this.set()).observe(element);
  }

  async draw(words = {}) {
    const text = JSON.stringify(this.spec).replace(/<<(\w+)>>/g, (_, key) => words[key]);
    const spec = { ...JSON.parse(text), width: 1, height: 1, padding: this.padding, autosize: "none" };
    spec.datasets = { ...spec.datasets, ...this.tables };
    const { view } = await vegaEmbed(this.element, spec, { actions: false, renderer: "svg", mode: "vega-lite" });
    this.view?.finalize();
    this.view = view;
    return this.set(this.parameters);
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
