// More than two classes: the measure in the table of classes, and the fit in the confusion matrix.

function showReported(number) {
  one("#fit").value = number;
  all("#confusion tbody").forEach((matrix, i) => (matrix.hidden = i !== number));
}

one("#fit").onchange = (event) => showReported(Number(event.target.value));
onChoice(one("#by-class .chips"), (measure) => {
  for (const rows of all("#by-class tbody")) rows.hidden = rows.dataset.measure !== measure;
});
