"""Draw images/samplers/*.png: one small table before and after each sampler, or those named."""

import sys
from pathlib import Path

import altair as alt
import numpy as np
import pandas as pd

import gpuimb as gi
from gpuimb.sampling import SAMPLERS

KINDS = {  # Colour, shape and size, so that no kind is told by colour alone.
    "majority": ("#9aa5b1", "circle", 22),
    "minority": ("#b3420e", "triangle-up", 55),
    "new": ("#f0a63c", "diamond", 26),
    "removed": ("#1f2933", "M-1,-1L1,1M-1,1L1,-1", 16),
}
VARIANTS = {name: kind() for name, kind in SAMPLERS.items() if name != "none"} | {
    "smote_box": gi.SMOTE(interpolation="box"),
    "smote_percent": gi.SMOTE(over=200, under=200),
    "smotenc": gi.SMOTENC(["b"]),
    "borderline_2": gi.BorderlineSMOTE(kind="borderline-2"),
    "nearmiss_2": gi.NearMiss(version=2),
    "nearmiss_3": gi.NearMiss(version=3),
    "greedy": gi.GreedySelection(n_subsets=20),
    "hybrid": gi.HybridSMOTE(n_subsets=20),
}
CODED = {"smotenc": ["b"], "smoten": ["a", "b"]}
"""The columns that are cut into levels for a picture."""


def example():
    rng = np.random.default_rng(3)
    points = np.r_[rng.normal(0, 1, (220, 2)), rng.normal([1.9, 1.2], [0.75, 0.9], (26, 2))]
    return pd.DataFrame(points, columns=["a", "b"]), pd.Series(np.arange(246) >= 220, name="rare")


def panel(result, title, jitter):
    rows = result.annotated()
    weight, new = rows["resample_weight"], rows["resample_source"] == "synthetic"
    kind = np.select([weight == 0, new, rows["rare"]], ["removed", "new", "minority"], "majority")
    size = (
        pd.Series(kind).map({name: style[2] for name, style in KINDS.items()}) * np.where(weight > 0, weight, 1) ** 0.6
    )
    removed = kind == "removed"
    # Where most rows go, it is those that stay that must stand out.
    faint = removed & (removed.mean() > 0.5)
    points = rows[["a", "b"]] + np.random.default_rng(0).uniform(-jitter, jitter, (len(rows), 2))
    depth = np.select([faint, kind == "minority"], [-1, 1], 0)
    rows = points.assign(kind=kind, size=size, depth=depth, opacity=np.where(faint, 0.2, 0.85))
    colours, shapes, _ = zip(*KINDS.values(), strict=True)
    colour = alt.Scale(domain=list(KINDS), range=list(colours))
    hidden = {"axis": None, "scale": alt.Scale(domain=[-3.4, 4.2], nice=False)}
    return (
        alt.Chart(
            rows.sort_values("depth"), title=alt.Title(title, fontSize=12, fontWeight="normal"), width=190, height=190
        )
        .mark_point(strokeWidth=0.9)
        .encode(
            alt.X("a", **hidden),
            alt.Y("b", **hidden),
            alt.Fill("kind", scale=colour, title=None),
            alt.Stroke("kind", scale=colour, title=None),
            alt.Shape("kind", scale=alt.Scale(domain=list(KINDS), range=list(shapes)), title=None),
            alt.Size("size", scale=None),
            alt.Opacity("opacity", scale=None),
        )
    )


def main():
    folder = Path(__file__).with_name("images") / "samplers"
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or VARIANTS:
        X, y = example()
        for column in CODED.get(name, []):
            X[column] = (X[column] * 2).round() / 2
        sampler = VARIANTS[name]
        if "random_state" in sampler.get_params():
            sampler.set_params(random_state=0)
        jitter = 0.15 if name == "smoten" else 0
        before = panel(gi.NoResampling().resample(X, y), "Before: 220 and 26", jitter)
        result = sampler.resample(X, y)
        totals = np.bincount(result.y, result.sample_weight)
        after = panel(result, "After: {:.0f} and {:.0f}".format(*totals), jitter)
        (before | after).save(folder / f"{name}.png", ppi=90)


if __name__ == "__main__":
    main()
