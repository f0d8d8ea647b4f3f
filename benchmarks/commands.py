"""The command line on a small file, where imports decide, beside the short script that a user would write instead."""

import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import gpuimb as gi
from benchmarks import inputs
from benchmarks.harness import race, race_header, wanted

ROWS = 2000
GOAL = 2

READ = """
import pandas as pd
table = pd.read_csv("payments.csv", parse_dates=["time"])
X = table.drop(columns=["transaction_id", "time", "fraud"])
X = X.astype(dict.fromkeys(["category", "channel", "device", "card_tier"], "category"))
"""
RESAMPLE = """
import pandas as pd
from imblearn.over_sampling import SMOTENC
table = pd.read_csv("mixed.csv")
X, y = SMOTENC(list(range(12, 20)), random_state=0).fit_resample(table.drop(columns="y"), table["y"])
X.assign(y=y).to_csv("peer.csv", index=False)
"""
FIT = f"""{READ}
import lightgbm
lightgbm.LGBMClassifier(verbose=-1).fit(X, table["fraud"]).booster_.save_model("booster.txt")
"""
SCORE = f"""{READ}
import lightgbm
table["probability"] = lightgbm.Booster(model_file="booster.txt").predict(X)
"""
PREDICT = f"""{SCORE}
table.to_csv("peer.csv", index=False)
"""
PLOT = """
from sklearn.metrics import PrecisionRecallDisplay
PrecisionRecallDisplay.from_predictions(table["fraud"], table["probability"]).figure_.savefig("peer.png")
"""
EXPLORE = f"""
import pandas as pd
table = pd.read_csv("scored.csv")
{PLOT}
"""
RESAMPLE_COMMAND = "resample mixed.csv --target y --method smote --out balanced.csv"
JOBS = {
    RESAMPLE_COMMAND: ("pandas and imbalanced-learn", RESAMPLE),
    "fit payments.csv --target fraud --model boosted_trees --out model.gpuimb": ("pandas and LightGBM", FIT),
    "predict model.gpuimb payments.csv --out scored.csv": ("pandas and LightGBM", PREDICT),
    "explore scored.csv --truth fraud --score probability --out page.html": ("one curve by scikit-learn", EXPLORE),
    "check model.gpuimb payments.csv --truth fraud --out page.html": ("LightGBM, and that curve", SCORE + PLOT),
}


def python(folder, *arguments):
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)


def main():
    """Later jobs read what earlier ones write, so --only takes or leaves them all."""
    if not wanted("gpuimb resample, fit, predict, explore and check"):
        return
    race_header()
    with tempfile.TemporaryDirectory() as folder:
        inputs.mixed(ROWS).assign(y=inputs.rare(ROWS)).to_csv(Path(folder, "mixed.csv"), index=False)
        gi.make_transactions(ROWS, random_state=0).to_csv(Path(folder, "payments.csv"), index=False)
        for command, (peer, script) in JOBS.items():
            if PLOT in script and not find_spec("matplotlib"):
                continue
            name = f"gpuimb {command.split()[0]}, {ROWS:,} rows"
            ours = partial(python, folder, "-m", "gpuimb", *command.split())
            ours()  # It may compile, which the harness cannot see in another process.
            race(name, ours, {peer: partial(python, folder, "-c", script)}, GOAL)
