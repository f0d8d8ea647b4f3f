"""The 42 fits of a comparison, beside a plain loop over imbalanced-learn and scikit-learn on the same split."""

import gpuimb as gi
from benchmarks import inputs
from benchmarks.harness import header, once, row, seconds, wanted
from benchmarks.plain_loop import plain_loop
from gpuimb.comparison import DEFAULT_MODELS


def run(name, table):
    ours = once(lambda: gi.compare(table, "target", models=DEFAULT_MODELS, random_state=0))
    split = ours.result.predictions.sort_values("row")["split"].tolist()
    theirs = once(lambda: plain_loop(table, "target", split=split))
    precision = [ours.result.summary["average_precision"], theirs.result["average_precision"]]
    quality = (" / ".join(f"{getattr(column, which)():.3f}" for column in precision) for which in ("max", "mean"))
    row(name, seconds(ours.seconds), seconds(theirs.seconds), f"{theirs.seconds / ours.seconds:.1f}x", *quality)


def main():
    header("Table", "gpuimb", "Plain loop", "Ratio", "Best average precision, ours / its", "Mean, ours / its")
    for name in "mammography", "bank-full":
        if wanted(name) and (made := inputs.public(name)) is not None:
            run(name, made[0].assign(target=made[1]))
    if wanted("transactions"):
        table = gi.make_transactions(20_000, random_state=0).drop(columns=["transaction_id", "time"])
        run("Built-in transactions", table.rename(columns={"fraud": "target"}))
