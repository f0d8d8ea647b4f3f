// Numbers as people type them. `read_number` in cli/numbers.py has the same rules.

// The number in a box, or null if it is empty or refused. With `percent`, the sign may be left out.
// The reason for a refusal is the box's `validationMessage`. `objection` gives one for a number that is out of range.
function readBox(input, { percent = false, objection = () => "" } = {}) {
  const text = input.value.trim().replace("−", "-");
  const digits = text.replace(/\s*%$/, "");
  let number = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i.test(digits) ? Number(digits.replace(",", ".")) : NaN;
  if (percent || digits !== text) number = Number((number / 100).toPrecision(15));
  let refusal = "";
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(text)) {
    refusal = `“${text}” can be read in two ways. Type ${text.replace(",", "")} or ${Number(text.replace(",", "."))}.`;
  } else if (text) {
    refusal = Number.isFinite(number) ? objection(number, text) : `“${text}” is not a number.`;
  }
  input.setCustomValidity(refusal);
  return text && !refusal ? number : null;
}

// A recall or a precision, in per cent. Whoever types 0.8 most likely means 80, so that is not taken for 0.8%.
const SHARE_BOX = {
  percent: true,
  objection(share, text) {
    if (share < 0 || share > 1) return `“${text}” must lie between 0 and 100%.`;
    const isUnclear = share > 0 && share < 0.01 && !text.endsWith("%");
    return isUnclear ? `“${text}” can be read in two ways. Type ${Number((1e4 * share).toPrecision(12))}% or ${text}%.` : "";
  },
};

const refusalIn = (root) => all("input", root).find((input) => input.validationMessage)?.validationMessage ?? "";
