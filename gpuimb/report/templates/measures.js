// Measures of the four counts, as in evaluation/measures.py and proportions.py. The tests compare each with Python's.

const over = (top, bottom) => (bottom === 0 ? NaN : top / bottom);
const sumOf = (counts, cells) => cells.reduce((sum, cell) => sum + counts[cell], 0);
const CLASS_OF = { tp: "positives", fn: "positives", fp: "negatives", tn: "negatives" };
const ROUNDING = 1e-14;

// The cells that count for each proportion, and those that count against it.
const PROPORTIONS = {
  recall: [["tp"], ["fn"]],
  fnr: [["fn"], ["tp"]],
  specificity: [["tn"], ["fp"]],
  fpr: [["fp"], ["tn"]],
  precision: [["tp"], ["fp"]],
  npv: [["tn"], ["fn"]],
  accuracy: [["tp", "tn"], ["fp", "fn"]],
  error_rate: [["fp", "fn"], ["tp", "tn"]],
  share_flagged: [["tp", "fp"], ["tn", "fn"]],
  prevalence: [["tp", "fn"], ["fp", "tn"]],
};
const LIKELIHOOD_RATIOS = { lr_plus: ["recall", "fpr"], lr_minus: ["fnr", "specificity"] };
const MEASURES = {
  flagged: (c) => c.tp + c.fp,
  errors: (c) => c.fp + c.fn,
  youden: (c) => MEASURES.recall(c) - MEASURES.fpr(c),
  mcc(c) {
    const spread = over(c.tp + c.fp, c.positives) * over(c.tn + c.fn, c.negatives);
    return MEASURES.youden(c) / (spread > 0 ? Math.sqrt(spread) : 1);
  },
  f1: (c) => (2 * c.tp) / ((c.positives || NaN) + c.tp + c.fp),
  balanced_accuracy: (c) => (MEASURES.recall(c) + MEASURES.specificity(c)) / 2,
  cba: (c) => (over(c.tp, Math.max(c.positives, c.tp + c.fp)) + over(c.tn, Math.max(c.negatives, c.tn + c.fn))) / 2,
  g_mean: (c) => Math.sqrt(MEASURES.recall(c) * MEASURES.specificity(c)),
  top_left: (c) => Math.hypot(MEASURES.fpr(c), MEASURES.fnr(c)),
  lift: (c) => over(MEASURES.precision(c), MEASURES.prevalence(c)),
};
for (const [name, [hits, others]] of Object.entries(PROPORTIONS)) {
  MEASURES[name] = (c) => over(sumOf(c, hits), sumOf(c, hits) + sumOf(c, others));
}
for (const [name, [top, bottom]] of Object.entries(LIKELIHOOD_RATIOS)) {
  MEASURES[name] = (c) => over(MEASURES[top](c), MEASURES[bottom](c));
}

const countsOf = (tp, fp, { positives, negatives }) => ({ tp, fp, fn: positives - tp, tn: negatives - fp, positives, negatives });

// The same cutoff in a population of the same size with another share of positives, if one is given.
function inUse(c, prevalence) {
  if (prevalence === null) return c;
  const rows = c.positives + c.negatives;
  const up = over(prevalence * rows, c.positives);
  const down = over((1 - prevalence) * rows, c.negatives);
  return countsOf(up * c.tp, down * c.fp, { positives: up * c.positives, negatives: down * c.negatives });
}

function wilson(share, size, z) {
  const pull = over(z * z, size);
  const half = Math.sqrt(pull * Math.abs(share * (1 - share)) + (pull * pull) / 4);
  const [low, high] = [-half, half].map((reach) => (share + pull / 2 + reach) / (1 + pull));
  return [share === 0 ? 0 : low, share === 1 ? 1 : high];
}

// `squares` are the sums of squared weights. Without weights they are the counts themselves.
function intervalOf(name, counts, squares, z) {
  const classSize = (side) => over(counts[side] ** 2, squares[side]);
  const value = MEASURES[name](counts);
  if (name in LIKELIHOOD_RATIOS) {
    const [top, bottom] = LIKELIHOOD_RATIOS[name].map((part) => MEASURES[part](counts));
    const variance = over(1 - top, top * classSize("positives")) + over(1 - bottom, bottom * classSize("negatives"));
    return [-z, z].map((reach) => value * Math.exp(reach * Math.sqrt(variance)));
  }
  const [side, otherSide] = new Set(PROPORTIONS[name].flat().map((cell) => CLASS_OF[cell]));
  if (!otherSide) return wilson(value, classSize(side), z);
  const [hit, other] = PROPORTIONS[name].map((cells) => {
    const typical = Math.max(...cells.map((cell) => squares[CLASS_OF[cell]] / counts[CLASS_OF[cell]] || 1));
    const weight = (Math.abs(sumOf(squares, cells)) + typical ** 2) / (sumOf(counts, cells) + typical);
    return { weight, rows: sumOf(counts, cells) / weight };
  });
  const rows = hit.rows + other.rows;
  return wilson(over(hit.rows, rows), rows, z).map((end) => (end * hit.weight) / (end * hit.weight + (1 - end) * other.weight));
}

// Three decimals, or more where a small value needs them: one false alarm in a million is not "0.0%".
function rounded(value, form) {
  const magnitude = (number) => Math.floor(Math.log10(Math.abs(number) || 1));
  const decimals = {
    rate: Math.max(1 - magnitude(Math.min(value, 1 - value)), 3),
    ratio: Math.max(2 - magnitude(value), 0),
    index: 3,
  }[form];
  if (!Number.isFinite(value)) return null;
  return decimals === undefined ? value : Number(value.toFixed(Math.min(decimals, 10))) + 0; // No sign on a zero.
}

// Costs that differ by row come with the counts.
function costOf(counts, price) {
  const c = inUse(counts, price.prevalence);
  return counts.cost ?? price.tp * c.tp + price.fn * c.fn + price.fp * c.fp + price.tn * c.tn + (counts.review_cost ?? 0);
}

function isWithin(counts, { min_recall, min_precision, max_flagged }, prevalence) {
  const c = inUse(counts, prevalence);
  const reaches = (name, floor) => !floor || MEASURES[name](c) >= floor * (1 - ROUNDING);
  const isFew = max_flagged === null || MEASURES.flagged(c) <= max_flagged * (1 + ROUNDING);
  return reaches("recall", min_recall) && reaches("precision", min_precision) && isFew;
}

// What a cutoff is chosen for if limits are all there is.
const criterionOf = ({ min_precision, max_flagged }) => (min_precision === null && max_flagged === null ? "specificity" : "recall");

// As `Sweep.best`: the position of the best of some counts within the limits, or -1. The last wins a tie.
function bestOf(candidates, criterion, price, limits) {
  const direction = ["cost", "errors", "top_left"].includes(criterion) ? -1 : 1;
  const value = (c) => (criterion === "cost" ? costOf(c, price) : MEASURES[criterion](inUse(c, price.prevalence)));
  const merits = candidates.map((c) => (isWithin(c, limits, price.prevalence) ? direction * value(c) : NaN));
  const top = merits.reduce((most, merit) => (merit > most ? merit : most), -Infinity);
  const scale = Math.max(Math.abs(top), criterion === "cost" ? 0 : 1);
  return merits.findLastIndex((merit) => merit >= top - ROUNDING * scale);
}
